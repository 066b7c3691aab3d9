//! A local copy of a store whose commits are kept elsewhere.

use std::{
    io::Read,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
};

use arashi_model::Fault;
use tokio::sync::Semaphore;

use crate::{Snapshot, WriteBatch};

/// It keeps a *stamp*, by which its user tells which commit it has. After a crash it may be at an earlier stamp,
/// or be damaged. Only the newest cache over one store can change it.
pub trait Cache: Send + Sync {
    /// Its calls block, and a commit should hold one of these meanwhile. None if it is in memory.
    fn turns(&self) -> Option<Arc<Semaphore>>;

    /// As [`Backend::snapshot`](crate::Backend::snapshot). It does not wait for a refill.
    fn snapshot(&self) -> Result<Arc<dyn Snapshot>, Fault>;

    /// None if it was never filled, or is damaged.
    fn stamp(&self) -> Result<Option<Vec<u8>>, Fault>;

    /// Whether a read or a write has met damage since the last refill.
    fn is_damaged(&self) -> bool;

    /// Refuses a batch that does not fit in the quota.
    fn admit(&self, batch: &WriteBatch) -> Result<(), Fault>;

    /// Writes the batch and the stamp as one, whatever the quota. After an error it may have both or neither.
    fn apply(&self, batch: &WriteBatch, stamp: &[u8]) -> Result<(), Fault>;

    /// Replaces all that it holds with an [`Export`](crate::Export), or with nothing, whatever the quota.
    /// After an error its stamp still tells what it holds.
    fn refill(&self, export: Option<&mut dyn Read>, stamp: &[u8]) -> Result<(), Fault>;

    fn stored_bytes(&self) -> u64;
}

/// Counts the caches that have been opened over one store.
#[derive(Default)]
pub(crate) struct Openings(AtomicU64);

impl Openings {
    pub fn next(&self) -> u64 {
        self.0.fetch_add(1, SeqCst) + 1
    }

    /// A write goes on after its caller has gone, and must not land on top of a successor's.
    pub fn expect_newest(&self, opening: u64) -> Result<(), Fault> {
        match self.0.load(SeqCst) == opening {
            true => Ok(()),
            false => Err(Fault::fatal("the topology's state has been opened again since")),
        }
    }
}
