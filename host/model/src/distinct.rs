//! Finds the distinct keys of a batch. This is the inner loop of keyed calls and of combiners.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;

use crate::Column;

/// A key of fewer bytes fits in its digest, so that comparing it follows no pointer.
const INLINE: usize = 12;
/// For each such length, the bits of its bytes. Shifting 128 bits by a variable is slower than looking it up.
const MASKS: [u128; INLINE] = {
    let (mut masks, mut length) = ([0; INLINE], 0);
    while length < INLINE {
        masks[length] = (1 << (length * 8)) - 1;
        length += 1;
    }
    masks
};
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

/// Twelve bytes that stand for a key. A short key is itself, then its length in the last byte; a long key is its
/// hash, with a last byte that no short key has.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(Rust, packed(4))]
struct Digest {
    head: u64,
    tail: u32,
}

/// A hash table to reuse from batch to batch. Its hash has a secret seed, so keys cannot be chosen to collide.
///
/// Its time goes to cache misses. So the slots, which are mostly empty, are small, and the digests lie in order of
/// first appearance, which puts those of the common keys together.
pub struct Distinct {
    hasher: RandomState,
    seeds: [u64; 2],
    /// A group, or [`EMPTY`].
    slots: Vec<u32>,
    /// By group.
    digests: Vec<Digest>,
}

impl Default for Distinct {
    fn default() -> Self {
        let hasher = RandomState::default();
        Self { seeds: [hasher.hash_one(1), hasher.hash_one(2)], hasher, slots: Vec::new(), digests: Vec::new() }
    }
}

impl Distinct {
    /// Groups the rows of a column made by [`crate::key::encode`].
    pub fn group(&mut self, keys: &Column) -> Groups {
        let expected_groups = self.digests.len().min(keys.len());
        self.digests.clear();
        self.resize((expected_groups * 3).next_power_of_two().max(MIN_SLOTS));
        let mut groups = Groups { indices: vec![0; keys.len()], first_rows: Vec::with_capacity(expected_groups) };
        let data = keys.data();
        for (row, (index, span)) in groups.indices.iter_mut().zip(keys.offsets().windows(2)).enumerate() {
            let (start, length) = (span[0] as usize, (span[1] - span[0]) as usize);
            let digest = self.digest(&data[start..], length);
            let mask = self.slots.len() - 1;
            let mut at = self.spread(digest) & mask;
            *index = loop {
                let group = self.slots[at];
                let Some(&known) = self.digests.get(group as usize) else {
                    groups.first_rows.push(row as u32);
                    break self.insert(at, digest);
                };
                let is_same = |first_row: u32| keys.raw(first_row as usize) == keys.raw(row);
                if known == digest && (length < INLINE || is_same(groups.first_rows[group as usize])) {
                    break group;
                }
                at = (at + 1) & mask;
            };
        }
        groups
    }

    /// Of the key at the start of `data`.
    #[inline]
    fn digest(&self, data: &[u8], length: usize) -> Digest {
        if length >= INLINE {
            return Digest { head: self.hasher.hash_one(&data[..length]), tail: u32::MAX };
        }
        let block = data.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; 16];
            padded[..length].copy_from_slice(&data[..length]);
            padded
        });
        let bytes = u128::from_le_bytes(block) & MASKS[length];
        Digest { head: bytes as u64, tail: (bytes >> 64) as u32 | (length as u32) << 24 }
    }

    #[inline]
    fn spread(&self, Digest { head, tail }: Digest) -> usize {
        let product = u128::from(head ^ self.seeds[0]) * u128::from(u64::from(tail) ^ self.seeds[1]);
        let folded = product as u64 ^ (product >> 64) as u64;
        (folded.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as usize
    }

    /// Gives the new group.
    #[inline]
    fn insert(&mut self, at: usize, digest: Digest) -> u32 {
        let group = self.digests.len() as u32;
        self.slots[at] = group;
        self.digests.push(digest);
        if self.digests.len() * 2 > self.slots.len() {
            self.resize(self.slots.len() * 4);
        }
        group
    }

    #[cold]
    fn resize(&mut self, slots: usize) {
        self.slots.clear();
        self.slots.resize(slots, EMPTY);
        for (group, &digest) in (0..).zip(&self.digests) {
            let mut at = self.spread(digest) & (slots - 1);
            while self.slots[at] != EMPTY {
                at = (at + 1) & (slots - 1);
            }
            self.slots[at] = group;
        }
    }
}
