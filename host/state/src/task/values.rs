//! The cache of value states: one slot for each key, with a cell for each state.
//!
//! A slot is *pinned* while it has a change that the store lacks. The others are evicted by a clock
//! hand, which spares those that were used since it last came by.

use std::{
    collections::BTreeMap,
    hash::BuildHasher,
    hint::black_box,
    mem,
    ops::{Bound, Range},
};

use arashi_model::{Changes, Fault, key};
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::filters::Filters;
use crate::{
    Blob, Snapshot,
    layout::{self, StateSpace},
};

/// A slot's share of the hash table and of the lists of slot numbers.
const INDEX_BYTES: usize = 16;

/// Keys are handled this many at a time: enough for their cache misses to overlap.
pub const KEYS_AT_ONCE: usize = 128;

pub struct Values {
    /// The node's value states. A *lane* is an index into these.
    spaces: Vec<StateSpace>,
    filters: Filters,
    hasher: RandomState,
    table: HashTable<u32>,
    slots: Vec<Slot>,
    /// Stored values, slot by slot and then lane by lane.
    cells: Vec<Option<Blob>>,
    is_cell_dirty: Vec<bool>,
    vacant: Vec<u32>,
    dirty: Vec<u32>,
    taken: Vec<u32>,
    /// The pinned slots by address. Only listing keys needs it, so it is caught up then.
    ordered: BTreeMap<Blob, u32>,
    /// How many of `taken` and then `dirty` are in `ordered`.
    ordered_count: usize,
    hand: usize,
    bytes: usize,
    pinned_bytes: usize,
    budget_bytes: usize,
}

#[derive(Default)]
struct Slot {
    key: Blob,
    group: u16,
    is_occupied: bool,
    was_used: bool,
    is_dirty: bool,
    is_taken: bool,
    /// The store has none of its values, and has not been given any.
    is_new: bool,
}

impl Slot {
    fn is_pinned(&self) -> bool {
        self.is_dirty | self.is_taken
    }
}

impl Values {
    pub fn new(spaces: Vec<StateSpace>, filters: Filters, budget_bytes: usize) -> Self {
        Self {
            spaces,
            filters,
            hasher: RandomState::default(),
            table: HashTable::new(),
            slots: Vec::new(),
            cells: Vec::new(),
            is_cell_dirty: Vec::new(),
            vacant: Vec::new(),
            dirty: Vec::new(),
            taken: Vec::new(),
            ordered: BTreeMap::new(),
            ordered_count: 0,
            hand: 0,
            bytes: 0,
            pinned_bytes: 0,
            budget_bytes,
        }
    }

    pub fn has_lanes(&self) -> bool {
        !self.spaces.is_empty()
    }

    pub fn pinned_bytes(&self) -> usize {
        self.pinned_bytes
    }

    /// Gives the slot, if there is one, of each of up to [`KEYS_AT_ONCE`] keys. Each loop meets one cache miss a key
    /// at most, and waits for none of them.
    pub fn find_all<'a>(
        &mut self,
        keys: impl ExactSizeIterator<Item = &'a [u8]> + Clone,
        found: &mut Vec<Option<u32>>,
    ) {
        let mut hashes = [0; KEYS_AT_ONCE];
        hashes.iter_mut().zip(keys.clone()).for_each(|(hash, key)| *hash = self.hasher.hash_one(key));
        found.clear();
        found.extend(hashes[..keys.len()].iter().map(|&hash| self.table.find(hash, |_| true).copied()));
        found.iter().flatten().for_each(|&slot| self.slots[slot as usize].was_used = true);
        for (guess, key) in found.iter_mut().zip(keys) {
            if guess.is_some_and(|slot| *self.slots[slot as usize].key != *key) {
                *guess = self.peek(key).inspect(|&slot| self.slots[slot as usize].was_used = true);
            }
        }
    }

    /// Brings some slots into the processor's cache. Their misses overlap in a loop this short, where a loop that
    /// does the real work would wait for each in turn.
    pub fn warm(&self, slots: impl Iterator<Item = u32> + Clone) {
        black_box(slots.clone().filter(|&slot| self.slots[slot as usize].is_dirty).count());
        self.warm_cells(slots);
    }

    pub fn warm_cells(&self, slots: impl Iterator<Item = u32>) {
        black_box(slots.filter(|&slot| self.cells[self.cells_of(slot).start].is_some()).count());
    }

    #[inline]
    fn peek(&self, key: &[u8]) -> Option<u32> {
        self.table.find(self.hasher.hash_one(key), |&slot| *self.slots[slot as usize].key == *key).copied()
    }

    /// Reads a key that has no slot into a new one.
    pub fn fetch(&mut self, key: &[u8], snapshot: &dyn Snapshot) -> Result<u32, Fault> {
        let group = key::group(key);
        let slot = self.vacant_slot();
        if self.filters.may_be_stored(group, key) {
            self.read_cells(slot, group, key, snapshot).inspect_err(|_| self.vacate(slot))?;
        }
        self.occupy(slot, group, key);
        self.slots[slot as usize].is_new = self.is_blank(slot);
        Ok(slot)
    }

    /// Caches all the values that a scan found for a key, by lane, if there is room before the next eviction.
    pub fn offer(&mut self, group: u16, key: &[u8], values: impl Iterator<Item = (usize, Blob)>) {
        if self.has_lanes() && self.bytes < self.budget_bytes + self.budget_bytes / 4 && self.peek(key).is_none() {
            let slot = self.vacant_slot();
            let cells = self.cells_of(slot);
            values.for_each(|(lane, stored)| self.cells[cells.start + lane] = Some(stored));
            self.occupy(slot, group, key);
            self.slots[slot as usize].was_used = true;
        }
    }

    fn occupy(&mut self, slot: u32, group: u16, key: &[u8]) {
        self.slots[slot as usize] = Slot { key: key.into(), group, is_occupied: true, ..Slot::default() };
        let hash = |slot: &u32| self.hasher.hash_one(&*self.slots[*slot as usize].key);
        self.table.insert_unique(hash(&slot), slot, hash);
        self.bytes += self.weigh(slot);
    }

    fn read_cells(&mut self, slot: u32, group: u16, key: &[u8], snapshot: &dyn Snapshot) -> Result<(), Fault> {
        for (cell, space) in self.cells_of(slot).zip(&self.spaces) {
            self.cells[cell] = snapshot.get(&space.key_in(group, key))?;
        }
        if self.is_blank(slot) {
            self.filters.on_vain_search(group, &self.spaces, snapshot)?;
        }
        Ok(())
    }

    fn is_blank(&self, slot: u32) -> bool {
        self.cells[self.cells_of(slot)].iter().all(Option::is_none)
    }

    #[inline]
    pub fn group(&self, slot: u32) -> u16 {
        self.slots[slot as usize].group
    }

    #[inline]
    pub fn stored(&self, slot: u32, lane: usize) -> Option<&[u8]> {
        self.cells[self.cells_of(slot).start + lane].as_deref()
    }

    #[inline]
    pub fn set(&mut self, slot: u32, lane: usize, stored: Option<Blob>) {
        let cell = self.cells_of(slot).start + lane;
        if stored.is_none() && self.cells[cell].is_none() {
            return;
        }
        if !self.slots[slot as usize].is_dirty {
            if !self.slots[slot as usize].is_taken {
                self.pinned_bytes += self.weigh(slot);
            }
            self.slots[slot as usize].is_dirty = true;
            self.dirty.push(slot);
        }
        let [added, freed] = [&stored, &self.cells[cell]].map(|cell| cell.as_ref().map_or(0, Blob::heap_bytes));
        self.bytes = self.bytes + added - freed;
        self.pinned_bytes = self.pinned_bytes + added - freed;
        self.cells[cell] = stored;
        self.is_cell_dirty[cell] = true;
    }

    pub fn is_dirty(&self, key: &[u8], lane: usize) -> bool {
        self.peek(key).is_some_and(|slot| self.is_cell_dirty[self.cells_of(slot).start + lane])
    }

    /// One lane of the pinned slots in a range of addresses, in order, under their stored keys.
    pub fn pinned_in(&mut self, lane: usize, addresses: Range<&[u8]>) -> impl Iterator<Item = (Blob, Option<&[u8]>)> {
        for &slot in self.taken.iter().chain(&self.dirty).skip(self.ordered_count) {
            let Slot { key, group, .. } = &self.slots[slot as usize];
            self.ordered.insert(layout::address(*group, key), slot);
        }
        self.ordered_count = self.taken.len() + self.dirty.len();
        let this = &*self;
        let pinned = this.ordered.range::<[u8], _>((Bound::Included(addresses.start), Bound::Excluded(addresses.end)));
        pinned.map(move |(address, &slot)| (this.spaces[lane].at(address), this.stored(slot, lane)))
    }

    pub fn take_changes(&mut self, changes: &mut Changes) {
        for slot in mem::take(&mut self.dirty) {
            let cells = self.cells_of(slot);
            // A key that came and went between two commits is nothing to the store.
            if self.slots[slot as usize].is_new && self.is_blank(slot) {
                self.is_cell_dirty[cells].fill(false);
                self.slots[slot as usize].is_dirty = false;
                self.pinned_bytes -= self.weigh(slot);
                continue;
            }
            let entry = &mut self.slots[slot as usize];
            for (cell, space) in cells.zip(&self.spaces) {
                if mem::take(&mut self.is_cell_dirty[cell]) {
                    changes.push(&space.key_in(entry.group, &entry.key), self.cells[cell].as_deref());
                }
            }
            (entry.is_dirty, entry.is_taken, entry.is_new) = (false, true, false);
            self.taken.push(slot);
        }
        (self.ordered, self.ordered_count) = Default::default();
    }

    pub fn on_committed(&mut self) {
        for slot in mem::take(&mut self.taken) {
            let entry = &mut self.slots[slot as usize];
            self.filters.on_stored(entry.group, &entry.key);
            if mem::take(&mut entry.is_taken) && !entry.is_dirty {
                self.pinned_bytes -= self.weigh(slot);
            }
        }
        self.ordered.clear();
        self.ordered_count = 0;
    }

    /// Brings the cache within its budget. Slot numbers from before mean nothing afterwards.
    pub fn evict(&mut self) {
        // Some clean slots always stay, or the hand would pass many pinned ones for each that it frees.
        let target = self.budget_bytes.max(self.pinned_bytes + self.pinned_bytes / 8);
        while self.bytes > target {
            self.hand = (self.hand + 1) % self.slots.len();
            let (slot, entry) = (self.hand as u32, &mut self.slots[self.hand]);
            if !entry.is_occupied || entry.is_pinned() || mem::take(&mut entry.was_used) {
                continue;
            }
            if let Ok(found) = self.table.find_entry(self.hasher.hash_one(&*entry.key), |&other| other == slot) {
                found.remove();
            }
            self.bytes -= self.weigh(slot);
            self.vacate(slot);
        }
    }

    pub fn memory_bytes(&self) -> usize {
        let vacant_slot = INDEX_BYTES + size_of::<Slot>() + self.spaces.len() * (size_of::<Option<Blob>>() + 1);
        self.bytes + self.vacant.len() * vacant_slot + self.filters.memory_bytes()
    }

    /// Keeps only the pinned slots, in new buffers of their size. Slot numbers from before mean nothing afterwards.
    pub fn shed(&mut self) {
        self.filters.shed();
        if self.bytes == self.pinned_bytes && self.vacant.is_empty() {
            return;
        }
        let fresh = Self::new(self.spaces.clone(), self.filters.clone(), self.budget_bytes);
        let mut old = mem::replace(self, fresh);
        for (index, entry) in mem::take(&mut old.slots).into_iter().enumerate().filter(|(_, it)| it.is_pinned()) {
            let slot = self.vacant_slot();
            for (to, from) in self.cells_of(slot).zip(old.cells_of(index as u32)) {
                (self.cells[to], self.is_cell_dirty[to]) = (old.cells[from].take(), old.is_cell_dirty[from]);
            }
            self.occupy(slot, entry.group, &entry.key);
            self.dirty.extend(entry.is_dirty.then_some(slot));
            self.taken.extend(entry.is_taken.then_some(slot));
            self.slots[slot as usize] = entry;
        }
        self.pinned_bytes = self.bytes;
    }

    fn vacant_slot(&mut self) -> u32 {
        if let Some(slot) = self.vacant.pop() {
            return slot;
        }
        self.slots.push(Slot::default());
        self.cells.resize(self.slots.len() * self.spaces.len(), None);
        self.is_cell_dirty.resize(self.cells.len(), false);
        self.slots.len() as u32 - 1
    }

    fn vacate(&mut self, slot: u32) {
        let cells = self.cells_of(slot);
        self.cells[cells].fill(None);
        self.slots[slot as usize] = Slot::default();
        self.vacant.push(slot);
    }

    #[inline]
    fn cells_of(&self, slot: u32) -> Range<usize> {
        let start = slot as usize * self.spaces.len();
        start..start + self.spaces.len()
    }

    fn weigh(&self, slot: u32) -> usize {
        let weigh_cell = |cell: &Option<Blob>| size_of_val(cell) + 1 + cell.as_ref().map_or(0, Blob::heap_bytes);
        let cells: usize = self.cells[self.cells_of(slot)].iter().map(weigh_cell).sum();
        INDEX_BYTES + size_of::<Slot>() + self.slots[slot as usize].key.heap_bytes() + cells
    }
}
