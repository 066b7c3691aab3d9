//! The engine's own records in the store. `docs/storage.md` lists them.

mod keys;
mod recovery;
mod values;

use std::collections::BTreeMap;

pub use keys::{Key, Kind};
pub use recovery::{Recovered, RecoveredNode, RecoveredOutput, RecoveredRoots, scan};
use serde::Serialize;
pub use values::*;

/// Changes to records. With no value, the record is removed.
#[derive(Default)]
pub struct Records(pub BTreeMap<Vec<u8>, Option<Vec<u8>>>);

impl Records {
    pub fn put(&mut self, key: Key, value: &impl Serialize) {
        self.put_bytes(key, postcard::to_stdvec(value).expect("records are plain data, and a Vec takes every write"));
    }

    pub fn put_bytes(&mut self, key: Key, value: Vec<u8>) {
        self.0.insert(key.0, Some(value));
    }

    pub fn remove(&mut self, key: Key) {
        self.0.insert(key.0, None);
    }
}
