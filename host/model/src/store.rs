//! Where a topology's state lives, and how a task reads and changes its share.

use std::{
    ops::{Bound, Range},
    sync::Arc,
};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{Clock, Column, Fault, KeyedSchema, TimeDomain, Timer, Writes};

/// The longest value that state can hold.
pub const MAX_VALUE_BYTES: usize = 16 << 20;

/// A key and its value.
pub type Record = (Vec<u8>, Vec<u8>);

/// Everything that one topology keeps. Its faults are `Unavailable` where waiting may help, as
/// with a full disk, and otherwise `Fatal`.
#[async_trait]
pub trait Store: Send + Sync {
    /// Announces the keyed nodes of a run, by name, before anything else. Refuses a state that is
    /// stored with another key, type or version. New ones are recorded with the next commit.
    fn declare(&self, nodes: &[(&str, &KeyedSchema)], clock: Arc<dyn Clock>) -> Result<(), Fault>;

    /// The state and timers of some key groups of a declared node, as last committed.
    fn task_state(&self, node: &str, groups: Range<u16>, cache_bytes: usize) -> Result<Arc<dyn TaskState>, Fault>;

    /// The last commit, which later commits do not disturb.
    fn committed(&self) -> Result<Arc<dyn Committed>, Fault>;

    /// Up to `limit` of the engine's own records with this prefix, in order, after the key `after`.
    fn records(&self, prefix: &[u8], after: Option<&[u8]>, limit: usize) -> Result<Vec<Record>, Fault>;

    /// Writes all of it or none, and returns once that is durable. After `Unavailable` the same
    /// commit is offered again, and reads go on working meanwhile. There is one at a time.
    async fn commit(&self, commit: Arc<Commit>) -> Result<(), Fault>;
}

/// One atomic step of a topology's history.
#[derive(Debug, Default)]
pub struct Commit {
    /// From [`TaskState::take_changes`].
    pub state: Vec<Changes>,
    /// The engine's own records: positions, watermarks, open roots, pending output, dead letters.
    /// No key appears twice.
    pub records: Changes,
}

/// Puts and removals of raw keys, packed into two buffers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Changes {
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
    /// Where each change's key and value end, and whether it is a put.
    ends: Vec<(usize, usize, bool)>,
}

impl Changes {
    /// With no value, the key is removed.
    pub fn push(&mut self, key: &[u8], value: Option<&[u8]>) {
        self.bytes.extend_from_slice(key);
        let key_end = self.bytes.len();
        self.bytes.extend_from_slice(value.unwrap_or_default());
        self.ends.push((key_end, self.bytes.len(), value.is_some()));
    }

    pub fn get(&self, index: usize) -> (&[u8], Option<&[u8]>) {
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous].1);
        let (key_end, end, is_put) = self.ends[index];
        (&self.bytes[start..key_end], is_put.then(|| &self.bytes[key_end..end]))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
        (0..self.len()).map(|index| self.get(index))
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }
}

/// The keys that a call touches, and their values.
#[derive(Clone, Debug)]
pub struct Keys {
    /// Canonical bytes, one row for each distinct key.
    pub distinct: Column,
    /// For each item, its row in `distinct`.
    pub indices: Vec<u32>,
    /// For each state of the node, its value for every distinct key. A map's column is empty.
    pub values: Vec<Column>,
}

/// A page of one key's map.
#[derive(Clone, Debug)]
pub struct Entries {
    /// Canonical bytes, rising.
    pub sub_keys: Column,
    pub values: Column,
    /// Whether entries may remain after these. If so, the page is not empty.
    pub more: bool,
}

/// One task's state, including what is not yet committed. Only that task uses it.
/// Pages are bounded in bytes as well as by their `limit`.
pub trait TaskState: Send + Sync {
    /// Loads the values for one key an item, as [`crate::key::encode`] gives them. It may cover only
    /// the first items (at least one) if their values are large. A key that is too long is `Invalid`.
    fn load(&self, keys: &Column) -> Result<Keys, Fault>;

    /// Applies all of a call's writes, or none. `keys` is what the latest `load` returned.
    /// A sub-key or value that is too long is `Invalid`.
    fn apply(&self, keys: &Keys, writes: &Writes) -> Result<(), Fault>;

    fn entry(&self, state: usize, key: &[u8], sub_key: &[u8]) -> Result<Option<Vec<u8>>, Fault>;

    fn entries(
        &self,
        state: usize,
        key: &[u8],
        range: (Bound<&[u8]>, Bound<&[u8]>),
        limit: usize,
    ) -> Result<Entries, Fault>;

    /// The keys of one key group that have a value or an entry in any state, in a fixed order,
    /// starting after the key `after`. An empty page is the end.
    fn keys(&self, group: u16, after: Option<&[u8]>, limit: usize) -> Result<Column, Fault>;

    /// When the earliest timer is due.
    fn next_timer(&self, domain: TimeDomain) -> Result<Option<i64>, Fault>;

    /// The earliest timers that are due at or before `through`, in order of time, with their keys.
    /// They stay until they are cancelled.
    fn due_timers(&self, domain: TimeDomain, through: i64, limit: usize) -> Result<(Column, Vec<Timer>), Fault>;

    /// Hands over all that changed since the last time. The task goes on seeing those changes,
    /// and calls [`TaskState::on_committed`] before it takes more.
    fn take_changes(&self) -> Result<Changes, Fault>;

    /// What was last taken is now in the store.
    fn on_committed(&self);

    /// The memory that only a commit can free. The engine keeps it under half of the task's cache.
    fn uncommitted_bytes(&self) -> usize;

    /// All the memory that it holds.
    fn memory_bytes(&self) -> usize {
        self.uncommitted_bytes()
    }

    /// Lets go of what it could read again. It is never called between a `load` and its `apply`.
    fn shed(&self) {}
}

/// Any state of the topology, as of one commit. States go by their topology-wide names.
pub trait Committed: Send + Sync {
    /// A value state's value, or null, for each key that [`crate::key::encode`] gave.
    fn get(&self, state: &str, keys: &Column) -> Result<Column, Fault>;

    /// A page of a whole state, value or map, in a fixed order. Start with no cursor.
    fn scan(&self, state: &str, cursor: Option<&[u8]>, limit: usize) -> Result<Scanned, Fault>;

    /// A page of one key's map.
    fn entries(&self, state: &str, key: &[u8], after: Option<&[u8]>, limit: usize) -> Result<Entries, Fault>;
}

#[derive(Clone, Debug)]
pub struct Scanned {
    /// Canonical bytes.
    pub keys: Column,
    /// Canonical bytes, for a map.
    pub sub_keys: Option<Column>,
    pub values: Column,
    /// Where the next page starts, if there may be one.
    pub cursor: Option<Vec<u8>>,
}
