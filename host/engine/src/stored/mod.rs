//! The engine's own records in the store. `docs/storage.md` lists them.

pub mod admin;
mod keys;
mod letters;
mod recovery;
mod soundness;
mod values;

use std::collections::BTreeMap;

use arashi_model::Changes;
pub use keys::{Key, Kind};
pub use letters::{Revival, scan_letters};
pub use recovery::{Recovered, RecoveredNode, RecoveredOutput, RecoveredRoots};
use serde::{Deserialize, Serialize};
pub use values::*;

/// Changes to records. With no value, the record is removed.
#[derive(Default, Serialize, Deserialize)]
pub struct Records(pub BTreeMap<Vec<u8>, Option<Vec<u8>>>);

impl Records {
    pub fn put(&mut self, key: Key, value: &impl Serialize) {
        self.put_bytes(key, postcard::to_stdvec(value).expect("records are plain data, and a Vec takes every write"));
    }

    pub fn put_bytes(&mut self, key: Key, value: Vec<u8>) {
        self.0.insert(key.0, Some(value));
    }

    pub fn into_changes(self) -> Changes {
        let mut changes = Changes::default();
        self.0.into_iter().for_each(|(key, value)| changes.push(&key, value.as_deref()));
        changes
    }

    /// Removes a dead letter, and any wish to replay it.
    pub fn remove_letter(&mut self, number: u64) {
        [Kind::DeadLetter, Kind::Revival].into_iter().for_each(|kind| self.remove(Key::numbered(kind, number)));
    }

    pub fn remove(&mut self, key: Key) {
        self.0.insert(key.0, None);
    }
}
