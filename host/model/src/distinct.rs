//! Finds the distinct keys of a batch. This is the inner loop of keyed calls and of combiners.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;

use crate::Column;

/// A key of up to this many bytes fits in its slot, so that comparing it follows no pointer.
const INLINE: usize = 12;
const EMPTY: u32 = u32::MAX;
const MIN_SLOTS: usize = 64;

/// Rows, grouped by equal keys. Groups are numbered in the order that they first appear.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Groups {
    /// Each row's group.
    pub indices: Vec<u32>,
    /// Each group's first row.
    pub first_rows: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Slot {
    head: u64,
    /// The rest of a short key, or part of a long key's hash.
    tail: u32,
    /// The group, or [`EMPTY`].
    group: u32,
}

const VACANT: Slot = Slot { head: 0, tail: 0, group: EMPTY };

/// A hash table to reuse from batch to batch. Its hash has a secret seed, so keys cannot be chosen to collide.
pub struct Distinct {
    hasher: RandomState,
    seeds: [u64; 2],
    slots: Vec<Slot>,
    expected_groups: usize,
}

impl Default for Distinct {
    fn default() -> Self {
        let hasher = RandomState::default();
        Self { seeds: [hasher.hash_one(1), hasher.hash_one(2)], hasher, slots: Vec::new(), expected_groups: 0 }
    }
}

impl Distinct {
    /// Groups the rows of a column made by [`crate::key::encode`].
    pub fn group(&mut self, keys: &Column) -> Groups {
        self.slots.clear();
        self.slots.resize((self.expected_groups.min(keys.len()) * 3).next_power_of_two().max(MIN_SLOTS), VACANT);
        let mut groups = Groups { indices: vec![0; keys.len()], first_rows: Vec::new() };
        let data = keys.data();
        for (row, (index, span)) in groups.indices.iter_mut().zip(keys.offsets().windows(2)).enumerate() {
            let (start, length) = (span[0] as usize, (span[1] - span[0]) as usize);
            let (head, tail) = self.digest(&data[start..], length);
            let mask = self.slots.len() - 1;
            let mut at = self.spread(head, tail) & mask;
            *index = loop {
                let slot = self.slots[at];
                if slot.group == EMPTY {
                    let group = groups.first_rows.len() as u32;
                    groups.first_rows.push(row as u32);
                    self.insert(at, Slot { head, tail, group });
                    break group;
                }
                let is_same = |first_row: u32| keys.raw(first_row as usize) == keys.raw(row);
                if (slot.head == head) & (slot.tail == tail)
                    && (length < INLINE || is_same(groups.first_rows[slot.group as usize]))
                {
                    break slot.group;
                }
                at = (at + 1) & mask;
            };
        }
        self.expected_groups = groups.first_rows.len();
        groups
    }

    /// Twelve bytes that stand for the key at the start of `data`. A short key is itself, then its
    /// length in the last byte; a long key is its hash, with a last byte that no short key has.
    #[inline]
    fn digest(&self, data: &[u8], length: usize) -> (u64, u32) {
        if length >= INLINE {
            return (self.hasher.hash_one(&data[..length]), u32::MAX);
        }
        let block = data.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; 16];
            padded[..length].copy_from_slice(&data[..length]);
            padded
        });
        let bytes = u128::from_le_bytes(block) & ((1 << (length * 8)) - 1);
        (bytes as u64, (bytes >> 64) as u32 | (length as u32) << 24)
    }

    #[inline]
    fn spread(&self, head: u64, tail: u32) -> usize {
        let product = u128::from(head ^ self.seeds[0]) * u128::from(u64::from(tail) ^ self.seeds[1]);
        let folded = product as u64 ^ (product >> 64) as u64;
        (folded.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as usize
    }

    #[inline]
    fn insert(&mut self, at: usize, slot: Slot) {
        self.slots[at] = slot;
        if slot.group as usize * 2 >= self.slots.len() {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        let mut slots = vec![VACANT; self.slots.len() * 4];
        let mask = slots.len() - 1;
        for slot in self.slots.iter().filter(|slot| slot.group != EMPTY) {
            let mut at = self.spread(slot.head, slot.tail) & mask;
            while slots[at].group != EMPTY {
                at = (at + 1) & mask;
            }
            slots[at] = *slot;
        }
        self.slots = slots;
    }
}
