//! A task's timers on one clock, of which only the earliest are in memory.
//!
//! The store orders timers by time within each key group. Each group has a *horizon*: its timers before
//! that are all in `near`, and the rest are read, a page at a time, once the horizon is the earliest
//! thing left. Reading goes on from the horizon, so it never passes over timers that have fired.

use std::{
    collections::BTreeMap,
    ops::{Bound, ControlFlow, Range},
};

use arashi_model::{Column, Fault, TimeDomain, Timer, Type};

use super::overlay::{Before, Overlay};
use crate::{
    Blob,
    layout::{self, TimerSpace},
    page::Room,
};

/// A position and its group, in a tree whose nodes are about half full.
const ENTRY_BYTES: usize = 2 * (size_of::<Blob>() + size_of::<u16>());

/// Enough timers to pay for a seek in the store.
const REFILL_BYTES: usize = 16 << 10;

pub struct Timers {
    domain: TimeDomain,
    space: TimerSpace,
    /// Positions, and their groups.
    near: BTreeMap<Blob, u16>,
    /// A group with no horizon has all of its timers in `near`.
    horizons: BTreeMap<u16, Blob>,
    horizons_in_order: BTreeMap<Blob, u16>,
    /// The answer of [`Timers::next`], until a timer changes.
    next: Option<Option<i64>>,
    bytes: usize,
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
        let (near, horizons, horizons_in_order) = Default::default();
        let mut timers = Self { domain, space, near, horizons, horizons_in_order, next: None, bytes: 0, budget_bytes };
        while !groups.is_empty() {
            let (start, end) = (space.key(groups.start, &[]), space.key(groups.end, &[]));
            groups.start = groups.end;
            overlay.scan(&start..&end, &mut |key, _| {
                let (group, position) = TimerSpace::split(key);
                timers.set_horizon(group, Some(position.into()));
                groups.start = group + 1;
                ControlFlow::Break(())
            })?;
        }
        Ok(timers)
    }

    #[inline]
    pub fn next(&mut self, overlay: &Overlay) -> Result<Option<i64>, Fault> {
        if self.next.is_none() {
            let first = self.first_after(overlay, &[])?;
            self.next = Some(first.map(|position| layout::timer_at(&position, self.domain).0.at));
        }
        Ok(self.next.flatten())
    }

    pub fn due(&mut self, overlay: &Overlay, through: i64, limit: usize) -> Result<(Column, Vec<Timer>), Fault> {
        let (mut keys, mut timers) = (Column::new(Type::Bytes), Vec::new());
        let (mut room, mut last) = (Room::new(limit), Blob::default());
        while let Some(position) = self.first_after(overlay, &last)? {
            let (timer, key) = layout::timer_at(&position, self.domain);
            if timer.at > through || room.take(position.len()).is_break() {
                break;
            }
            keys.push_cell(Some(key));
            timers.push(timer);
            last = position;
        }
        Ok((keys, timers))
    }

    pub fn write(&mut self, overlay: &mut Overlay, group: u16, key: &[u8], timer: Timer, set: bool) {
        let position = layout::position(timer, key);
        let mut before = Before::Unknown;
        if self.horizons.get(&group).is_none_or(|horizon| position < *horizon) {
            let changed = if set { self.add_near(position.clone(), group) } else { self.remove_near(&position) };
            if !changed {
                return;
            }
            before = if set { Before::Absent } else { Before::Unknown };
        }
        overlay.set(self.space.key(group, &position), set.then(Blob::default), before);
        self.next = None;
        self.keep_within(self.budget_bytes);
    }

    pub fn memory_bytes(&self) -> usize {
        self.bytes + 2 * self.horizons.len() * ENTRY_BYTES
    }

    pub fn shed(&mut self) {
        // The timers that are next stay, since they would be read again at once.
        self.keep_within(REFILL_BYTES);
    }

    fn keep_within(&mut self, bytes: usize) {
        while self.bytes > bytes
            && let Some((latest, group)) = self.near.pop_last()
        {
            self.bytes -= weigh(&latest);
            self.set_horizon(group, Some(latest));
        }
    }

    /// The position of the first timer after `last`, which is before every horizon.
    fn first_after(&mut self, overlay: &Overlay, last: &[u8]) -> Result<Option<Blob>, Fault> {
        loop {
            let mut later = self.near.range::<[u8], _>((Bound::Excluded(last), Bound::Unbounded));
            let first = later.next().map(|(position, _)| position);
            match self.horizons_in_order.first_key_value() {
                Some((horizon, &group)) if first.is_none_or(|first| horizon < first) => self.refill(overlay, group)?,
                _ => return Ok(first.cloned()),
            }
        }
    }

    fn refill(&mut self, overlay: &Overlay, group: u16) -> Result<(), Fault> {
        let (start, end) = (self.space.key(group, &self.horizons[&group]), self.space.key(group + 1, &[]));
        let share = REFILL_BYTES.min(self.budget_bytes / 2 / self.horizons.len());
        let (mut page, mut bytes, mut horizon) = (Vec::new(), 0, None);
        overlay.scan(&start..&end, &mut |key, _| {
            let position = Blob::from(TimerSpace::split(key).1);
            if bytes > share {
                horizon = Some(position);
                return ControlFlow::Break(());
            }
            bytes += weigh(&position);
            page.push(position);
            ControlFlow::Continue(())
        })?;
        for position in page {
            self.add_near(position, group);
        }
        self.set_horizon(group, horizon);
        Ok(())
    }

    fn set_horizon(&mut self, group: u16, horizon: Option<Blob>) {
        if let Some(previous) = self.horizons.remove(&group) {
            self.horizons_in_order.remove(&previous);
        }
        if let Some(horizon) = horizon {
            self.horizons_in_order.insert(horizon.clone(), group);
            self.horizons.insert(group, horizon);
        }
    }

    fn add_near(&mut self, position: Blob, group: u16) -> bool {
        let bytes = weigh(&position);
        let added = self.near.insert(position, group).is_none();
        self.bytes += if added { bytes } else { 0 };
        added
    }

    fn remove_near(&mut self, position: &Blob) -> bool {
        let removed = self.near.remove(position).is_some();
        self.bytes -= if removed { weigh(position) } else { 0 };
        removed
    }
}

fn weigh(position: &Blob) -> usize {
    ENTRY_BYTES + position.heap_bytes()
}
