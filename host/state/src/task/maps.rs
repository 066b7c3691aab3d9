//! Map states. Their entries live in the overlay and the store; this remembers where.
//!
//! A map that is used as a queue leaves a trail of removals in both. So each scan narrows the map's
//! *span*, the sub-keys outside which it is known to be empty, and the next scan skips the trail.

use std::ops::{Bound, ControlFlow};

use arashi_model::Fault;
use hashbrown::HashMap;

use super::overlay::{Before, Overlay};
use crate::{Blob, Visitor, layout};

/// A map and its span, in a table that is about half full.
const ENTRY_BYTES: usize = 2 * size_of::<(Blob, Span)>();

/// Sub-keys from `start` up to, but not including, `end`.
#[derive(Clone, Default)]
pub struct Span {
    start: Blob,
    end: End,
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
enum End {
    Before(Blob),
    #[default]
    Open,
}

impl Span {
    pub fn between((start, end): (Bound<&[u8]>, Bound<&[u8]>)) -> Self {
        let start = match start {
            Bound::Included(start) => start.into(),
            Bound::Excluded(start) => Blob::after(start),
            Bound::Unbounded => Blob::default(),
        };
        let end = match end {
            Bound::Included(end) => End::Before(Blob::after(end)),
            Bound::Excluded(end) => End::Before(end.into()),
            Bound::Unbounded => End::Open,
        };
        Self { start, end }
    }

    fn empty() -> Self {
        Self { start: Blob::default(), end: End::Before(Blob::default()) }
    }

    fn is_empty(&self) -> bool {
        !self.ends_after(&self.start)
    }

    fn ends_after(&self, sub_key: &[u8]) -> bool {
        match &self.end {
            End::Before(end) => sub_key < &**end,
            End::Open => true,
        }
    }

    fn contains(&self, sub_key: &[u8]) -> bool {
        *self.start <= *sub_key && self.ends_after(sub_key)
    }

    fn include(&mut self, sub_key: &[u8]) {
        let was_empty = self.is_empty();
        if was_empty || *sub_key < *self.start {
            self.start = sub_key.into();
        }
        if was_empty || !self.ends_after(sub_key) {
            self.end = End::Before(Blob::after(sub_key));
        }
    }

    /// The stored keys at which it starts and ends.
    fn within(&self, map: &[u8]) -> (Blob, Blob) {
        let end = match &self.end {
            End::Before(end) => Blob::concat(map, end),
            End::Open => layout::prefix_end(map),
        };
        (Blob::concat(map, &self.start), end)
    }

    fn heap_bytes(&self) -> usize {
        self.start.heap_bytes() + if let End::Before(end) = &self.end { end.heap_bytes() } else { 0 }
    }
}

/// A map goes by the stored key that its entries start with.
pub struct Maps {
    spans: HashMap<Blob, Span>,
    bytes: usize,
    budget_bytes: usize,
}

impl Maps {
    pub fn new(budget_bytes: usize) -> Self {
        Self { spans: HashMap::new(), bytes: 0, budget_bytes }
    }

    /// An entry as it is stored.
    pub fn get(&self, overlay: &mut Overlay, map: &[u8], sub_key: &[u8]) -> Result<Option<Blob>, Fault> {
        match self.spans.get(map) {
            Some(span) if !span.contains(sub_key) => Ok(None),
            _ => overlay.get(Blob::concat(map, sub_key)),
        }
    }

    /// Visits the sub-key and value of each entry in `wanted` that has not expired.
    pub fn scan(
        &mut self,
        overlay: &Overlay,
        map: &Blob,
        wanted: Span,
        now: i64,
        visit: &mut Visitor<'_>,
    ) -> Result<(), Fault> {
        let known = self.spans.get(map).cloned().unwrap_or_default();
        let scanned = Span { start: wanted.start.max(known.start.clone()), end: wanted.end.min(known.end.clone()) };
        if scanned.is_empty() {
            return Ok(());
        }
        let (mut first, mut last, mut flow) = (None, Vec::new(), ControlFlow::Continue(()));
        let (start, end) = scanned.within(map);
        overlay.scan(&start..&end, &mut |key, stored| {
            if let Some(cell) = layout::live(stored, now) {
                let sub_key = &key[map.len()..];
                first.get_or_insert_with(|| Blob::from(sub_key));
                sub_key.clone_into(&mut last);
                flow = visit(sub_key, cell);
            }
            flow
        })?;
        let saw_start = scanned.start == known.start;
        let saw_end = scanned.end == known.end && flow.is_continue();
        let narrowed = match (first, scanned.end) {
            (Some(first), _) => Span {
                start: if saw_start { first } else { known.start },
                end: if saw_end { End::Before(Blob::after(&last)) } else { known.end },
            },
            (None, End::Before(end)) if saw_start => Span { start: end, end: known.end },
            (None, _) if saw_end => Span { start: known.start, end: End::Before(scanned.start) },
            (None, _) => known,
        };
        self.remember(map, narrowed);
        Ok(())
    }

    /// With no value, the entry is removed.
    pub fn set(&mut self, overlay: &mut Overlay, map: &[u8], sub_key: &[u8], stored: Option<Blob>) {
        let mut before = Before::Unknown;
        if let Some(span) = self.spans.get_mut(map).filter(|span| !span.contains(sub_key)) {
            before = Before::Absent;
            if stored.is_some() {
                self.bytes -= span.heap_bytes();
                span.include(sub_key);
                self.bytes += span.heap_bytes();
            }
        }
        overlay.set(Blob::concat(map, sub_key), stored, before);
        self.keep_within_budget();
    }

    /// Empties a map, given the stored keys that an earlier scan found. Later writes are in the overlay.
    pub fn clear(&mut self, overlay: &mut Overlay, map: &Blob, mut keys: Vec<Blob>) {
        let span = self.spans.get(map).cloned().unwrap_or_default();
        if span.is_empty() {
            return;
        }
        let (start, end) = span.within(map);
        keys.extend(overlay.changes_in(&start..&end).filter(|(_, value)| value.is_some()).map(|(key, _)| key.clone()));
        keys.sort();
        keys.dedup();
        keys.into_iter().for_each(|key| overlay.set(key, None, Before::Unknown));
        self.remember(map, Span::empty());
    }

    fn remember(&mut self, map: &Blob, span: Span) {
        let weigh = |span: &Span| ENTRY_BYTES + map.heap_bytes() + span.heap_bytes();
        self.bytes += weigh(&span);
        self.bytes -= self.spans.insert(map.clone(), span).as_ref().map_or(0, weigh);
        self.keep_within_budget();
    }

    pub fn memory_bytes(&self) -> usize {
        self.bytes
    }

    pub fn shed(&mut self) {
        *self = Self::new(self.budget_bytes);
    }

    /// Spans only save time, so they can all be forgotten at once.
    fn keep_within_budget(&mut self) {
        if self.bytes > self.budget_bytes {
            self.spans.clear();
            self.bytes = 0;
        }
    }
}
