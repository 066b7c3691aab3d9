//! A model of the host's state, for one test's thread.

pub mod state {
    use std::{
        cell::RefCell,
        collections::BTreeMap,
        ops::{self, RangeBounds},
    };

    pub use crate::wit::bindings::arashi::plugin::state::{Bound, Entries};
    use crate::{
        tests::{column, rows, values},
        wit::types::{Batch, Column},
    };

    thread_local! {
        /// The one map state, for each key of the call.
        pub static MAPS: RefCell<Vec<BTreeMap<i64, i64>>> = const { RefCell::new(Vec::new()) };
    }

    pub fn get_entries(_: u32, keys: &[u32], sub_keys: &Column) -> Column {
        let entries = keys.iter().zip(values::<i64>(sub_keys, keys.len()));
        MAPS.with_borrow(|maps| column(entries.map(|(&key, sub_key)| maps[key as usize].get(&sub_key).copied())))
    }

    /// Its pages are tiny, so that every scan has seams.
    pub fn scan_entries(_: u32, key: u32, start: &Bound, end: &Bound, limit: u32) -> Entries {
        let range = (bound(start), bound(end));
        let map = MAPS.with_borrow(|maps| maps[key as usize].clone());
        let mut found = map.into_iter().filter(|(sub_key, _)| range.contains(sub_key));
        let (sub_keys, values): (Vec<_>, Vec<_>) = found.by_ref().take(limit.min(2) as usize).unzip();
        let rows = values.len() as u32;
        Entries { rows, sub_keys: column(sub_keys), values: column(values), more: found.next().is_some() }
    }

    fn bound(bound: &Bound) -> ops::Bound<i64> {
        match bound {
            Bound::Unbounded => ops::Bound::Unbounded,
            Bound::Included(sub_key) => ops::Bound::Included(values(sub_key, 1)[0]),
            Bound::Excluded(sub_key) => ops::Bound::Excluded(values(sub_key, 1)[0]),
        }
    }

    /// The value of a text is the number that it spells.
    pub fn lookup(_: u32, keys: &Batch) -> Column {
        column(rows::<&str>(keys).into_iter().map(|key| key.parse::<i64>().ok()))
    }
}
