//! What a node's state should be, with no cache, no layout and no tasks.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use arashi_model::{Column, Entries, StateSchema, Timer, Type, Writes, micros};

pub type Bytes = Vec<u8>;

pub const VALUES: [usize; 2] = [0, 2];
pub const MAPS: [usize; 2] = [1, 3];

pub fn states() -> [StateSchema; 4] {
    let expiring = |state| StateSchema { expiry: Some(Duration::from_micros(40)), ..state };
    [
        StateSchema::value("value", Type::Bytes),
        StateSchema::map("map", Type::Bytes, Type::Bytes),
        expiring(StateSchema::value("expiring-value", Type::Bytes)),
        expiring(StateSchema::map("expiring-map", Type::Bytes, Type::Bytes)),
    ]
}

#[derive(Clone, Default)]
pub struct Model {
    /// By state, key and sub-key, with a deadline. A value's sub-key is empty.
    cells: BTreeMap<(usize, Bytes, Bytes), (Bytes, i64)>,
    pub timers: BTreeSet<(Timer, Bytes)>,
    pub records: BTreeMap<Bytes, Bytes>,
}

impl Model {
    pub fn apply(&mut self, keys: &Column, writes: &Writes, now: i64) {
        let key = |row: u32| keys.raw(row as usize).to_vec();
        for writes in &writes.values {
            for (index, &row) in writes.keys.iter().enumerate() {
                self.set((writes.state, key(row), Vec::new()), writes.values.cell(index), now);
            }
        }
        for writes in &writes.maps {
            for &row in &writes.cleared {
                self.cells.retain(|(state, owner, _), _| *state != writes.state || *owner != key(row));
            }
            for (index, &row) in writes.keys.iter().enumerate() {
                self.set((writes.state, key(row), writes.sub_keys.raw(index).to_vec()), writes.values.cell(index), now);
            }
        }
        for write in &writes.timers {
            let timer = (write.timer, key(write.key));
            let _ = if write.set { self.timers.insert(timer) } else { self.timers.remove(&timer) };
        }
    }

    fn set(&mut self, at: (usize, Bytes, Bytes), value: Option<&[u8]>, now: i64) {
        let deadline = states()[at.0].expiry.map_or(i64::MAX, |expiry| now + micros(expiry));
        match value {
            Some(value) => self.cells.insert(at, (value.to_vec(), deadline)),
            None => self.cells.remove(&at),
        };
    }

    pub fn get(&self, state: usize, key: &[u8], sub_key: &[u8], now: i64) -> Option<&[u8]> {
        let (value, deadline) = self.cells.get(&(state, key.to_vec(), sub_key.to_vec()))?;
        (now < *deadline).then_some(value)
    }

    /// Each key, sub-key and value of a state, in order.
    pub fn rows(&self, state: usize, now: i64) -> impl Iterator<Item = (Bytes, Bytes, Bytes)> {
        let live = self.cells.iter().filter(move |(at, (_, deadline))| at.0 == state && now < *deadline);
        live.map(|((_, key, sub_key), (value, _))| (key.clone(), sub_key.clone(), value.clone()))
    }

    /// Checks a page of the entries of one map whose sub-keys are `wanted`.
    #[track_caller]
    pub fn check_page(
        &self,
        page: &Entries,
        at: (usize, &[u8]),
        wanted: impl Fn(&[u8]) -> bool,
        limit: usize,
        now: i64,
    ) {
        let rows = self.rows(at.0, now).filter(|(key, sub_key, _)| key == at.1 && wanted(sub_key));
        let expected: Vec<_> = rows.map(|(_, sub_key, value)| (sub_key, value)).collect();
        let found: Vec<_> = cells(&page.sub_keys).into_iter().zip(cells(&page.values)).collect();
        assert_eq!((&found[..], page.more), (&expected[..limit.min(expected.len())], expected.len() > limit));
    }
}

pub fn cells(column: &Column) -> Vec<Bytes> {
    (0..column.len()).map(|row| column.raw(row).to_vec()).collect()
}
