//! A tenant's stored bytes: metered, and held to a limit.

use std::sync::Arc;

use arashi_model::Fault;
use bytesize::ByteSize;
use parking_lot::Mutex;

/// The sum of some [`StorageCharge`]s. By default it has no limit.
#[derive(Debug, Default)]
pub struct StorageBudget(Mutex<Meter>);

#[derive(Debug, Default)]
struct Meter {
    used: u64,
    limit: Option<u64>,
}

impl StorageBudget {
    /// A limit below what is used takes nothing away. It only refuses growth.
    pub fn set_limit(&self, limit: Option<u64>) {
        self.0.lock().limit = limit;
    }

    pub fn limit(&self) -> Option<u64> {
        self.0.lock().limit
    }

    pub fn used(&self) -> u64 {
        self.0.lock().used
    }

    pub(crate) fn is_exceeded(&self) -> bool {
        let meter = self.0.lock();
        meter.limit.is_some_and(|limit| meter.used > limit)
    }
}

/// What one holder has stored. It counts until it is dropped.
#[derive(Debug)]
pub struct StorageCharge {
    budget: Arc<StorageBudget>,
    bytes: u64,
}

impl StorageCharge {
    pub fn new(budget: Arc<StorageBudget>) -> Self {
        Self { budget, bytes: 0 }
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Refuses to grow past the limit, as `Unavailable`. It can always shrink.
    pub fn try_set(&mut self, bytes: u64) -> Result<(), Fault> {
        let mut meter = self.budget.0.lock();
        let used = (meter.used - self.bytes).saturating_add(bytes);
        if let Some(limit) = meter.limit.filter(|&limit| bytes > self.bytes && used > limit) {
            return Err(Fault::unavailable(format!(
                "the stored-bytes quota of {} is full: {} is stored, and {} more is needed; \
                 remove state or topologies, or ask for a larger quota",
                ByteSize(limit),
                ByteSize(meter.used),
                ByteSize(bytes - self.bytes)
            )));
        }
        (meter.used, self.bytes) = (used, bytes);
        Ok(())
    }

    /// For what is stored already, whatever the limit.
    pub fn set(&mut self, bytes: u64) {
        let mut meter = self.budget.0.lock();
        meter.used = meter.used - self.bytes + bytes;
        self.bytes = bytes;
    }
}

impl Drop for StorageCharge {
    fn drop(&mut self) {
        self.set(0);
    }
}
