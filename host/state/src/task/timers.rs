//! A task's timers on one clock, of which only the earliest are in memory.
//!
//! The store orders timers by time within each key group. Each group has a *horizon*: its timers before
//! that are all in memory, and the rest are read, a page at a time, once the horizon is the earliest
//! thing left. Reading goes on from the horizon, so it never passes over timers that have fired.

use std::{
    collections::{BTreeMap, BTreeSet},
    iter,
    ops::{Bound, ControlFlow, Range},
};

use arashi_model::{Column, Fault, TimeDomain, Timer, Type};

use super::overlay::{Before, Overlay};
use crate::{
    Blob,
    layout::{self, TimerSpace},
    page::Room,
};

/// A position, in a tree whose nodes are about half full.
const ENTRY_BYTES: usize = 2 * size_of::<Position>();

/// Enough timers to pay for a seek in the store.
const REFILL_BYTES: usize = 16 << 10;

/// These sort in the order of firing, as their stored keys do within a group.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    at: i64,
    tag: u64,
    /// The start of the key. Many timers share a time, and this tells most of them apart.
    head: u64,
    key: Blob,
    group: u16,
}

impl Position {
    #[inline]
    fn new(Timer { at, tag, .. }: Timer, group: u16, key: &[u8]) -> Self {
        let head = key.first_chunk().copied().unwrap_or_else(|| std::array::from_fn(|at| *key.get(at).unwrap_or(&0)));
        Self { at, tag, head: u64::from_be_bytes(head), key: key.into(), group }
    }

    fn of_stored(stored: &[u8], domain: TimeDomain) -> Self {
        let (group, position) = TimerSpace::split(stored);
        let (timer, key) = layout::timer_at(position, domain);
        Self::new(timer, group, key)
    }

    fn timer(&self, domain: TimeDomain) -> Timer {
        Timer { domain, at: self.at, tag: self.tag }
    }

    fn weight(&self) -> usize {
        ENTRY_BYTES + self.key.heap_bytes()
    }
}

#[derive(Default)]
struct Positions {
    set: BTreeSet<Position>,
    bytes: usize,
}

impl Positions {
    fn insert(&mut self, position: Position) {
        let bytes = position.weight();
        self.bytes += if self.set.insert(position) { bytes } else { 0 };
    }

    fn remove(&mut self, position: &Position) -> bool {
        let removed = self.set.remove(position);
        self.bytes -= if removed { position.weight() } else { 0 };
        removed
    }
}

pub struct Timers {
    domain: TimeDomain,
    space: TimerSpace,
    /// Those before the horizons that the overlay or the store has.
    near: Positions,
    /// Those that neither has. Most timers fire or are cancelled before a commit, and never leave here.
    fresh: Positions,
    /// A group with no horizon has all of its timers in memory.
    horizons: BTreeMap<u16, Position>,
    horizons_in_order: BTreeSet<Position>,
    budget_bytes: usize,
}

impl Timers {
    /// Seeks once for each group that has timers.
    pub fn open(
        overlay: &Overlay,
        id: u16,
        domain: TimeDomain,
        mut groups: Range<u16>,
        budget_bytes: usize,
    ) -> Result<Self, Fault> {
        let space = TimerSpace::new(id, domain);
        let (near, fresh, horizons, horizons_in_order) = Default::default();
        let mut timers = Self { domain, space, near, fresh, horizons, horizons_in_order, budget_bytes };
        while !groups.is_empty() {
            let (start, end) = (space.key(groups.start, &[]), space.key(groups.end, &[]));
            groups.start = groups.end;
            overlay.scan(&start..&end, &mut |key, _| {
                let first = Position::of_stored(key, domain);
                groups.start = first.group + 1;
                timers.set_horizon(first.group, Some(first));
                ControlFlow::Break(())
            })?;
        }
        Ok(timers)
    }

    pub fn next(&mut self, overlay: &Overlay) -> Result<Option<i64>, Fault> {
        loop {
            let first = [&self.near, &self.fresh].into_iter().filter_map(|it| Some(it.set.first()?.at)).min();
            match self.horizons_in_order.first() {
                Some(horizon) if first.is_none_or(|first| horizon.at < first) => self.refill(overlay, horizon.group)?,
                _ => return Ok(first),
            }
        }
    }

    pub fn due(&mut self, overlay: &Overlay, through: i64, limit: usize) -> Result<(Column, Vec<Timer>), Fault> {
        let (mut keys, mut timers, mut room) = (Column::new(Type::Bytes), Vec::new(), Room::new(limit));
        let mut from = Bound::Unbounded;
        loop {
            let horizon = self.horizons_in_order.first().filter(|horizon| horizon.at <= through);
            for position in self.in_memory(from.as_ref()).take_while(|it| horizon.is_none_or(|horizon| *it < horizon)) {
                if position.at > through || room.take(size_of::<Timer>() + position.key.len()).is_break() {
                    return Ok((keys, timers));
                }
                keys.push_cell(Some(&position.key));
                timers.push(position.timer(self.domain));
            }
            let Some(horizon) = horizon.filter(|_| !room.is_full()).cloned() else { return Ok((keys, timers)) };
            self.refill(overlay, horizon.group)?;
            from = Bound::Included(horizon);
        }
    }

    fn in_memory(&self, from: Bound<&Position>) -> impl Iterator<Item = &Position> {
        let [mut near, mut fresh] =
            [&self.near, &self.fresh].map(|it| it.set.range((from, Bound::Unbounded)).peekable());
        iter::from_fn(move || {
            near.next_if(|near| fresh.peek().is_none_or(|fresh| near < fresh)).or_else(|| fresh.next())
        })
    }

    pub fn write(&mut self, overlay: &mut Overlay, group: u16, key: &[u8], timer: Timer, set: bool) {
        let position = Position::new(timer, group, key);
        let is_near = self.horizons.get(&group).is_none_or(|horizon| position < *horizon);
        let reaches_store = match (set, is_near) {
            (true, true) if !self.near.set.contains(&position) => return self.fresh.insert(position),
            (true, _) => !is_near && !self.fresh.set.contains(&position),
            (false, _) => !self.fresh.remove(&position) && (!is_near || self.near.remove(&position)),
        };
        if reaches_store {
            overlay.set(self.stored_key(&position), set.then(Blob::default), Before::Unknown);
            self.keep_within(self.budget_bytes);
        }
    }

    /// Puts the fresh timers in the overlay, for a commit.
    pub fn flush(&mut self, overlay: &mut Overlay) {
        for position in std::mem::take(&mut self.fresh).set {
            overlay.set(self.stored_key(&position), Some(Blob::default()), Before::Absent);
            if self.horizons.get(&position.group).is_none_or(|horizon| position < *horizon) {
                self.near.insert(position);
            }
            // As it goes, or a flood of timers would be in memory twice.
            self.keep_within(self.budget_bytes);
        }
    }

    fn stored_key(&self, position: &Position) -> Blob {
        self.space.key(position.group, &layout::position(position.timer(self.domain), &position.key))
    }

    pub fn fresh_bytes(&self) -> usize {
        self.fresh.bytes
    }

    pub fn memory_bytes(&self) -> usize {
        self.near.bytes + self.fresh.bytes + 2 * self.horizons.len() * ENTRY_BYTES
    }

    pub fn shed(&mut self) {
        // The timers that are next stay, since they would be read again at once.
        self.keep_within(REFILL_BYTES);
    }

    fn keep_within(&mut self, bytes: usize) {
        while self.near.bytes > bytes
            && let Some(latest) = self.near.set.pop_last()
        {
            self.near.bytes -= latest.weight();
            self.set_horizon(latest.group, Some(latest));
        }
    }

    fn refill(&mut self, overlay: &Overlay, group: u16) -> Result<(), Fault> {
        let (start, end) = (self.stored_key(&self.horizons[&group]), self.space.key(group + 1, &[]));
        let share = REFILL_BYTES.min(self.budget_bytes / 2 / self.horizons.len());
        let (mut page, mut bytes, mut horizon) = (Vec::new(), 0, None);
        overlay.scan(&start..&end, &mut |key, _| {
            let position = Position::of_stored(key, self.domain);
            if bytes > share {
                horizon = Some(position);
                return ControlFlow::Break(());
            }
            bytes += position.weight();
            page.push(position);
            ControlFlow::Continue(())
        })?;
        page.into_iter().for_each(|position| self.near.insert(position));
        self.set_horizon(group, horizon);
        Ok(())
    }

    fn set_horizon(&mut self, group: u16, horizon: Option<Position>) {
        if let Some(previous) = self.horizons.remove(&group) {
            self.horizons_in_order.remove(&previous);
        }
        if let Some(horizon) = horizon {
            self.horizons_in_order.insert(horizon.clone());
            self.horizons.insert(group, horizon);
        }
    }
}
