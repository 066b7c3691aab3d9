//! All that a store needs of what lies under it: ordered keys, snapshots and atomic writes.

use std::{
    ops::{ControlFlow, Range},
    sync::Arc,
};

use arashi_model::Fault;
use async_trait::async_trait;

use crate::{Blob, WriteBatch};

/// One topology's keys and values.
#[async_trait]
pub trait Backend: Send + Sync {
    /// The last write, which later writes do not disturb. It is cheap enough to take for each read.
    fn snapshot(&self) -> Result<Arc<dyn Snapshot>, Fault>;

    /// Writes all of it or none, and returns once that is durable.
    /// The keys of a state that it marks as dropped are removed then or later.
    async fn write(&self, batch: WriteBatch) -> Result<(), Fault>;

    /// Returns once every write that was begun either shows in new snapshots or never will.
    fn settle(&self) -> Result<(), Fault>;

    fn stored_bytes(&self) -> u64;
}

/// Is given a key and its value, and says whether to go on.
pub type Visitor<'a> = dyn FnMut(&[u8], &[u8]) -> ControlFlow<()> + 'a;

pub trait Snapshot: Send + Sync {
    fn get(&self, key: &[u8]) -> Result<Option<Blob>, Fault>;

    /// Visits a range in order. One that ends before it starts is empty.
    fn scan(&self, range: Range<&[u8]>, visit: &mut Visitor<'_>) -> Result<(), Fault>;

    /// All keys before `end`. Unlike the snapshot, it may be kept for a long time.
    fn cursor(&self, end: &[u8]) -> Result<Box<dyn Cursor>, Fault>;
}

pub trait Cursor: Send {
    /// Visits keys in order, from the one after the last that it visited.
    fn advance(&mut self, visit: &mut Visitor<'_>) -> Result<(), Fault>;
}
