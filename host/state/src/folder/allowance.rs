//! What one tenant's databases share, so that having many takes no more from the others than having one.

use std::{sync::Arc, time::Instant};

use arashi_model::MemoryBudget;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::StorageBudget;

/// Each takes a thread while it is written.
const COMMITS_AT_ONCE: usize = 8;

const MAX_BUFFERS_BYTES: usize = 64 << 20;
/// Write buffers get this part of the memory quota, and as much again while they are being flushed.
const QUOTA_PER_BUFFER_BYTE: usize = 16;
const MIN_BUFFER_BYTES: usize = 64 << 10;

pub struct Allowance {
    pub memory: Arc<MemoryBudget>,
    pub storage: Arc<StorageBudget>,
    pub commits: Arc<Semaphore>,
    /// Each open database has a clone.
    pub open_databases: Arc<()>,
    /// Locked while the tenant's databases are being tidied.
    pub next_tidying: Mutex<Instant>,
}

impl Allowance {
    pub fn new(memory: Arc<MemoryBudget>, storage: Arc<StorageBudget>) -> Self {
        let commits = Arc::new(Semaphore::new(COMMITS_AT_ONCE));
        Self { memory, storage, commits, open_databases: Arc::default(), next_tidying: Mutex::new(Instant::now()) }
    }

    /// How much of later write buffers a slow reader of one commit may keep in memory.
    pub fn kept_buffer_bytes(&self) -> usize {
        self.memory.limit().map_or(usize::MAX, |limit| limit / 8).clamp(16 << 20, 256 << 20)
    }

    /// The size at which one database's write buffer becomes a table.
    pub fn buffer_bytes(&self) -> usize {
        let all = self.memory.limit().map_or(usize::MAX, |limit| limit / QUOTA_PER_BUFFER_BYTE).min(MAX_BUFFERS_BYTES);
        let open = Arc::strong_count(&self.open_databases) - 1;
        (all / open.max(1)).max(MIN_BUFFER_BYTES)
    }
}
