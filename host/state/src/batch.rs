//! What a backend writes as one, and its form in a commit log. `docs/storage.md` describes that.

use std::sync::Arc;

use arashi_model::{Changes, Commit};

use crate::layout;

/// A commit, and the catalog entries that go with it.
#[derive(Clone, Debug, Default)]
pub struct WriteBatch {
    pub(crate) catalog: Changes,
    pub(crate) commit: Arc<Commit>,
    /// Only in a [`Cache`](crate::Cache).
    pub(crate) stamp: Changes,
}

impl WriteBatch {
    /// Each list of changes, after the bytes that go in front of its keys. No key appears twice.
    pub fn parts(&self) -> impl Iterator<Item = (&'static [u8], &Changes)> {
        let state = self.commit.state.iter().chain([&self.catalog, &self.stamp]).map(|changes| (&[][..], changes));
        state.chain([(layout::RECORDS, &self.commit.records)])
    }

    /// Whether it is the very same commit, offered again.
    pub fn repeats(&self, earlier: &Self) -> bool {
        Arc::ptr_eq(&self.commit, &earlier.commit) && self.catalog == earlier.catalog
    }

    pub(crate) fn stamped(&self, stamp: &[u8]) -> Self {
        let mut stamped = Self { stamp: Changes::default(), ..self.clone() };
        stamped.stamp.push(layout::STAMP, Some(stamp));
        stamped
    }

    pub fn encode(&self) -> Vec<u8> {
        let lists = || [&self.catalog, &self.commit.records].into_iter().chain(&self.commit.state);
        let mut encoded = Vec::with_capacity(lists().map(|changes| changes.bytes() + 2 * changes.len() + 8).sum());
        for changes in lists() {
            push_number(&mut encoded, changes.len());
            for (key, value) in changes.iter() {
                push_number(&mut encoded, key.len());
                push_number(&mut encoded, value.map_or(0, |value| value.len() + 1));
                encoded.extend_from_slice(key);
                encoded.extend_from_slice(value.unwrap_or_default());
            }
        }
        encoded
    }

    /// None unless [`WriteBatch::encode`] could have given it.
    pub fn decode(mut encoded: &[u8]) -> Option<Self> {
        let catalog = take_changes(&mut encoded)?;
        let mut commit = Commit { records: take_changes(&mut encoded)?, state: Vec::new() };
        while !encoded.is_empty() {
            commit.state.push(take_changes(&mut encoded)?);
        }
        Some(Self { catalog, commit: Arc::new(commit), stamp: Changes::default() })
    }
}

fn take_changes(encoded: &mut &[u8]) -> Option<Changes> {
    let mut changes = Changes::default();
    for _ in 0..take_number(encoded)? {
        let (key_length, value_length) = (take_number(encoded)?, take_number(encoded)?.checked_sub(1));
        let key = encoded.split_off(..key_length)?;
        let value = encoded.split_off(..value_length.unwrap_or(0))?;
        changes.push(key, value_length.map(|_| value));
    }
    Some(changes)
}

/// As unsigned LEB128.
#[inline]
fn push_number(encoded: &mut Vec<u8>, mut number: usize) {
    while number >= 0x80 {
        encoded.push(number as u8 | 0x80);
        number >>= 7;
    }
    encoded.push(number as u8);
}

#[inline]
fn take_number(encoded: &mut &[u8]) -> Option<usize> {
    let mut number = 0;
    for shift in (0..usize::BITS).step_by(7) {
        let byte = *encoded.split_off_first()?;
        number |= usize::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}
