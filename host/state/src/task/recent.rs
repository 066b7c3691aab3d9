//! Map entries that the store has and that were lately written or read, so that a commit does not make them slow.

use hashbrown::HashMap;

use crate::Blob;

/// A key and its value, in a table that is about half full.
const ENTRY_BYTES: usize = 2 * size_of::<(Blob, Blob)>();

pub struct Recent {
    entries: HashMap<Blob, Blob>,
    bytes: usize,
    budget_bytes: usize,
}

impl Recent {
    pub fn new(budget_bytes: usize) -> Self {
        Self { entries: HashMap::new(), bytes: 0, budget_bytes }
    }

    pub fn get(&self, key: &[u8]) -> Option<&Blob> {
        self.entries.get(key)
    }

    /// Notes what the store now has under a key. When it is full, it starts afresh.
    pub fn set(&mut self, key: Blob, value: Option<Blob>) {
        let weigh = |value: &Blob| ENTRY_BYTES + key.heap_bytes() + value.heap_bytes();
        self.bytes -= self.entries.remove(&key).as_ref().map_or(0, weigh);
        let Some(value) = value.filter(|value| weigh(value) <= self.budget_bytes) else { return };
        if self.bytes + weigh(&value) > self.budget_bytes {
            self.entries.clear();
            self.bytes = 0;
        }
        self.bytes += weigh(&value);
        self.entries.insert(key, value);
    }

    pub fn memory_bytes(&self) -> usize {
        self.bytes
    }

    pub fn shed(&mut self) {
        *self = Self::new(self.budget_bytes);
    }
}
