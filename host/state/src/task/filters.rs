//! Spares most new keys a search of the store, which asks every table before it can say no.
//!
//! Each key group may have a Bloom filter of its stored keys, built by scanning it. Searches that find nothing
//! pay for the scans, so a group gets a filter, and later a larger one, only as fast as it needs them.

use std::{
    mem,
    ops::{ControlFlow, Range},
};

use arashi_model::{
    Fault,
    key::{self, KEY_GROUPS},
};

use crate::{
    Snapshot,
    layout::{self, StateSpace},
};

/// Scanning this many bytes takes about as long as one search.
const BYTES_PER_SEARCH: usize = 1024;
/// What an entry counts for besides its key and value.
const ENTRY_BYTES: usize = 48;
/// Starting a scan takes about as long as this many searches.
const SEARCHES_PER_SCAN: usize = 16;
/// A scan also passes over removed keys, which it cannot count. So each waits twice as long as the last, up to this.
const MAX_BACK_OFF: usize = 4096;

/// In a new filter, so that it has room to grow.
const KEYS_PER_WORD: usize = 3;
/// A filter that is fuller than this rules out too little to be worth a scan.
const MAX_KEYS_PER_WORD: usize = 24;

#[derive(Clone)]
pub struct Filters {
    numbers: Range<u16>,
    /// Empty until a search finds nothing, so that an idle task has none.
    groups: Vec<Group>,
    max_words: usize,
    words: usize,
}

#[derive(Clone, Default)]
struct Group {
    /// A key sets a few bits of one word. With no words, any key may be stored.
    words: Box<[u64]>,
    /// Since the last scan.
    vain_searches: usize,
    /// How many more of them the next scan takes than the first did.
    patience: usize,
}

impl Filters {
    pub fn new(groups: Range<u16>, budget_bytes: usize) -> Self {
        let max_words = (budget_bytes / size_of::<u64>() / groups.len().max(1)).max(1);
        Self { numbers: groups, groups: Vec::new(), max_words, words: 0 }
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(&*self.groups) + self.words * size_of::<u64>()
    }

    pub fn shed(&mut self) {
        (self.groups, self.words) = (Vec::new(), 0);
    }

    fn group(&mut self, group: u16) -> Option<&mut Group> {
        self.groups.get_mut(usize::from(group.checked_sub(self.numbers.start)?))
    }

    pub fn may_be_stored(&mut self, group: u16, key: &[u8]) -> bool {
        let word = self.group(group).and_then(|group| group.word_and_bits(key::hash(key)));
        word.is_none_or(|(word, bits)| *word & bits == bits)
    }

    /// Must be told of each key that reaches the store, before the cache lets go of it.
    pub fn on_stored(&mut self, group: u16, key: &[u8]) {
        if let Some(group) = self.group(group) {
            group.insert(key::hash(key));
        }
    }

    pub fn on_vain_search(&mut self, number: u16, spaces: &[StateSpace], store: &dyn Snapshot) -> Result<(), Fault> {
        let max_words = self.max_words;
        self.groups.resize(self.numbers.len(), Group::default());
        let Some(group) = self.group(number) else { return Ok(()) };
        group.vain_searches += 1;
        if group.vain_searches < SEARCHES_PER_SCAN + group.patience {
            return Ok(());
        }
        // The group has grown since it was last scanned, or was not scanned to its end.
        let max_bytes = 4 * group.vain_searches * BYTES_PER_SEARCH;
        let (mut hashes, mut bytes, mut is_whole) = (Vec::new(), 0, true);
        for space in spaces {
            store.scan(&space.group(number)..&space.group(number + 1), &mut |key, stored| {
                hashes.push(key::hash(layout::key_at(StateSpace::split(key).0)));
                bytes += ENTRY_BYTES + key.len() + stored.len();
                is_whole &= bytes <= max_bytes && hashes.len() <= max_words * MAX_KEYS_PER_WORD;
                if is_whole { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })?;
        }
        let searches = mem::take(&mut group.vain_searches);
        // A group that has outgrown its share is tried ever more seldom, in case it shrinks.
        let cost = if is_whole { bytes } else { max_bytes } / BYTES_PER_SEARCH;
        group.patience = cost.max(MAX_BACK_OFF.min(2 * searches));
        if is_whole {
            let words = ((hashes.len() + searches) / KEYS_PER_WORD).min(max_words);
            let replaced = mem::replace(&mut group.words, vec![0; words].into());
            hashes.into_iter().for_each(|hash| group.insert(hash));
            self.words = self.words + words - replaced.len();
        }
        Ok(())
    }
}

impl Group {
    fn insert(&mut self, hash: u64) {
        if let Some((word, bits)) = self.word_and_bits(hash) {
            *word |= bits;
        }
    }

    fn word_and_bits(&mut self, hash: u64) -> Option<(&mut u64, u64)> {
        // Its lowest bits are the same throughout a group.
        let hash = hash / KEY_GROUPS as u64;
        let bits = [0, 6, 12].into_iter().fold(0, |bits, shift| bits | 1 << ((hash >> shift) % 64));
        let index = ((hash >> 18) as usize).checked_rem(self.words.len())?;
        Some((&mut self.words[index], bits))
    }
}
