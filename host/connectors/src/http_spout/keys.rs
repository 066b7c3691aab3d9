//! The latest idempotency keys. They are stored as a ring of positions, so a commit rewrites only
//! the page that has grown, and a key is in the same commit as its request's records.

use arashi_model::{Chunk, Fault, Positions};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::position;

const PAGE_KEYS: usize = 125;
/// All but the one that is being filled are full, which makes 100,000 keys.
const PAGES: usize = 801;
const PREFIX: &str = "keys/";

/// In a page and in the index.
const KEY_BYTES: usize = 96;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// The key's and the body's xxh3 hashes.
    pub key: [u8; 16],
    pub body: [u8; 8],
    pub request: u64,
    pub accepted: u32,
    pub rejected: u32,
}

pub struct Keys {
    pages: Vec<Vec<Entry>>,
    /// Each key's page.
    index: HashMap<[u8; 16], u16>,
    current: usize,
    changed: Vec<usize>,
}

impl Keys {
    pub fn load(positions: &Positions) -> Result<Self, Fault> {
        let load = |page| positions.get(&format!("{PREFIX}{page}")).map_or(Ok(Vec::new()), |it| position::decode(it));
        let pages: Vec<Vec<Entry>> = (0..PAGES).map(load).collect::<Result<_, _>>()?;
        let index = (0..).zip(&pages).flat_map(|(page, entries)| entries.iter().map(move |entry| (entry.key, page)));
        let current = (0..PAGES).rev().max_by_key(|&page| pages[page].last().map(|entry| entry.request)).unwrap_or(0);
        Ok(Self { index: index.collect(), pages, current, changed: Vec::new() })
    }

    pub fn find(&self, key: &[u8; 16]) -> Option<Entry> {
        self.pages[usize::from(*self.index.get(key)?)].iter().find(|entry| entry.key == *key).copied()
    }

    pub fn add(&mut self, entry: Entry) {
        if self.pages[self.current].len() >= PAGE_KEYS {
            self.current = (self.current + 1) % PAGES;
            for forgotten in self.pages[self.current].drain(..) {
                self.index.remove(&forgotten.key);
            }
        }
        self.pages[self.current].push(entry);
        self.index.insert(entry.key, self.current as u16);
        if self.changed.last() != Some(&self.current) {
            self.changed.push(self.current);
        }
    }

    /// The pages that have changed since the last time.
    pub fn take_changes(&mut self) -> impl Iterator<Item = Chunk> {
        self.changed.drain(..).map(|page| Chunk {
            partition: format!("{PREFIX}{page}"),
            position: Some(position::encode(&self.pages[page])),
            ..Chunk::default()
        })
    }

    pub fn bytes(&self) -> usize {
        self.index.len() * KEY_BYTES
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_hundred_thousand_outlast_any_restarts_and_no_more_pile_up() {
        let key = |request: u64| u128::from(request).to_le_bytes();
        let (mut stored, mut random) = (Positions::new(), fastrand::Rng::with_seed(1));
        let mut last = 0u64;
        while last < 250_000 {
            let mut keys = Keys::load(&stored).unwrap();
            assert!((last.saturating_sub(99_999).max(1)..=last).all(|it| keys.find(&key(it)).unwrap().request == it));
            assert!(keys.index.len() <= 100_000 + PAGE_KEYS);
            for _ in 0..random.usize(..40_000) {
                last += 1;
                keys.add(Entry { key: key(last), body: [0; 8], request: last, accepted: 1, rejected: 0 });
            }
            stored.extend(keys.take_changes().map(|chunk| (chunk.partition, chunk.position.unwrap())));
        }
        assert_eq!((stored.len(), Keys::load(&stored).unwrap().find(&key(1))), (PAGES, None));
    }
}
