//! Changes to map entries and timers that the store does not have yet, and reads that see through them.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    ops::{Bound, ControlFlow, Range},
    sync::Arc,
};

use arashi_model::{Changes, Fault};

use super::recent::Recent;
use crate::{Backend, Blob, Visitor, layout};

/// A key and its change, in a tree whose nodes are about half full.
const ENTRY_BYTES: usize = 2 * size_of::<(Blob, Change)>();

pub struct Overlay {
    pub backend: Arc<dyn Backend>,
    pub recent: Recent,
    changes: BTreeMap<Blob, Change>,
    bytes: usize,
}

struct Change {
    value: Option<Blob>,
    /// It is in the commit that is being written.
    taken: bool,
    /// The store has never had the key, so a removal need not reach it.
    is_new: bool,
}

/// What the writer of a key knows of it beforehand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Before {
    Absent,
    Unknown,
}

impl Overlay {
    pub fn new(backend: Arc<dyn Backend>, recent_bytes: usize) -> Self {
        Self { backend, recent: Recent::new(recent_bytes), changes: BTreeMap::new(), bytes: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn contains(&self, key: &[u8]) -> bool {
        self.changes.contains_key(key)
    }

    pub fn get(&mut self, key: Blob) -> Result<Option<Blob>, Fault> {
        if let Some(change) = self.changes.get(&key) {
            return Ok(change.value.clone());
        } else if let Some(value) = self.recent.get(&key) {
            return Ok(Some(value.clone()));
        }
        let value = self.backend.snapshot()?.get(&key)?;
        self.recent.set(key, value.clone());
        Ok(value)
    }

    pub fn scan(&self, range: Range<&[u8]>, visit: &mut Visitor<'_>) -> Result<(), Fault> {
        if range.is_empty() {
            return Ok(());
        }
        let changes = self.changes_in(range.clone()).map(|(key, value)| (key.clone(), value));
        scan_through(&*self.backend, changes, range, visit)
    }

    /// The range must not end before it starts.
    pub fn changes_in(&self, range: Range<&[u8]>) -> impl Iterator<Item = (&Blob, Option<&[u8]>)> {
        let changes = self.changes.range::<[u8], _>((Bound::Included(range.start), Bound::Excluded(range.end)));
        changes.map(|(key, change)| (key, change.value.as_deref()))
    }

    /// With no value, the key is removed.
    pub fn set(&mut self, key: Blob, value: Option<Blob>, before: Before) {
        match self.changes.entry(key) {
            Entry::Vacant(_) if value.is_none() && before == Before::Absent => {}
            Entry::Vacant(entry) => {
                self.bytes += weigh(entry.key(), &value);
                entry.insert(Change { value, taken: false, is_new: before == Before::Absent });
            }
            Entry::Occupied(mut entry) => {
                self.bytes -= weigh(entry.key(), &entry.get().value);
                let is_new = entry.get().is_new;
                if value.is_none() && is_new {
                    entry.remove();
                } else {
                    self.bytes += weigh(entry.key(), &value);
                    entry.insert(Change { value, taken: false, is_new });
                }
            }
        }
    }

    pub fn take_changes(&mut self, changes: &mut Changes) {
        for (key, change) in &mut self.changes {
            changes.push(key, change.value.as_deref());
            (change.taken, change.is_new) = (true, false);
        }
    }

    pub fn on_committed(&mut self) {
        // Building a tree from sorted entries is far quicker than removing most of them one by one.
        let mut left = Vec::new();
        for (key, change) in std::mem::take(&mut self.changes) {
            if !change.taken {
                left.push((key, change));
            } else if !layout::is_timer(&key) {
                self.recent.set(key, change.value);
            }
        }
        self.changes = left.into_iter().collect();
        self.bytes = self.changes.iter().map(|(key, change)| weigh(key, &change.value)).sum();
    }
}

pub fn weigh(key: &Blob, value: &Option<Blob>) -> usize {
    ENTRY_BYTES + key.heap_bytes() + value.as_ref().map_or(0, Blob::heap_bytes)
}

/// Visits a range of the store as it would be after `changes`, which are in order and within the range.
pub fn scan_through<'a>(
    backend: &dyn Backend,
    changes: impl Iterator<Item = (Blob, Option<&'a [u8]>)>,
    range: Range<&[u8]>,
    visit: &mut Visitor<'_>,
) -> Result<(), Fault> {
    let mut changes = changes.peekable();
    let mut offer =
        |key: &[u8], value: Option<&[u8]>| value.map_or(ControlFlow::Continue(()), |value| visit(key, value));
    let mut merge = |key: &[u8], stored: &[u8]| {
        while let Some((changed, value)) = changes.next_if(|(changed, _)| **changed < *key) {
            offer(&changed, value)?;
        }
        offer(key, changes.next_if(|(changed, _)| **changed == *key).map_or(Some(stored), |(_, value)| value))
    };
    let mut flow = ControlFlow::Continue(());
    backend.snapshot()?.scan(range, &mut |key, stored| {
        flow = merge(key, stored);
        flow
    })?;
    if flow.is_continue() {
        let _ = changes.try_for_each(|(key, value)| offer(&key, value));
    }
    Ok(())
}
