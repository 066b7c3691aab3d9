//! One tenant's memory, which everything that grows with its work is charged to.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use crate::Fault;

const UNLIMITED: usize = usize::MAX;

#[derive(Debug)]
pub struct MemoryBudget {
    limit: AtomicUsize,
    used: AtomicUsize,
}

impl Default for MemoryBudget {
    fn default() -> Self {
        Self { limit: AtomicUsize::new(UNLIMITED), used: AtomicUsize::new(0) }
    }
}

impl MemoryBudget {
    pub fn set_limit(&self, bytes: Option<usize>) {
        self.limit.store(bytes.unwrap_or(UNLIMITED), Relaxed);
    }

    pub fn limit(&self) -> Option<usize> {
        Some(self.limit.load(Relaxed)).filter(|&limit| limit != UNLIMITED)
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    /// The last eighth is kept for the work in flight, which needs room to finish. So from here on
    /// spouts pause and caches are given up.
    pub fn is_tight(&self) -> bool {
        self.limit().is_some_and(|limit| self.used() > limit - limit / 8)
    }

    pub fn has_room(&self, bytes: usize) -> bool {
        self.used().saturating_add(bytes) <= self.limit.load(Relaxed)
    }

    /// What to wait for when there is no room.
    pub fn full(&self) -> Fault {
        let mebibytes = self.limit.load(Relaxed) as f64 / f64::from(1 << 20);
        Fault::unavailable(format!(
            "the memory quota of {mebibytes:.0} MiB is full; use fewer tasks or smaller queues, or ask for more"
        ))
    }
}

/// Some bytes of a budget, until it is dropped.
#[derive(Debug)]
pub struct Charge {
    budget: Arc<MemoryBudget>,
    bytes: usize,
}

impl Charge {
    pub fn new(budget: Arc<MemoryBudget>) -> Self {
        Self { budget, bytes: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// For memory that is yet to be taken. It can always shrink.
    pub fn try_set(&mut self, bytes: usize) -> Result<(), Fault> {
        let Some(more) = bytes.checked_sub(self.bytes).filter(|&more| more > 0) else {
            self.set(bytes);
            return Ok(());
        };
        let grown = |used: usize| used.checked_add(more).filter(|&used| used <= self.budget.limit.load(Relaxed));
        self.budget.used.fetch_update(Relaxed, Relaxed, grown).map_err(|_| self.budget.full())?;
        self.bytes = bytes;
        Ok(())
    }

    /// For memory that is taken already.
    pub fn set(&mut self, bytes: usize) {
        if bytes != self.bytes {
            self.budget.used.fetch_add(bytes.wrapping_sub(self.bytes), Relaxed);
            self.bytes = bytes;
        }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.set(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn charges_share_one_limit_and_are_given_back() {
        let budget = Arc::new(MemoryBudget::default());
        budget.set_limit(Some(8 << 20));
        let (mut first, mut second) = (Charge::new(budget.clone()), Charge::new(budget.clone()));
        first.try_set(6 << 20).unwrap();
        assert!(second.try_set(3 << 20).unwrap_err().message.contains("memory quota of 8 MiB"));
        assert!(!budget.is_tight());
        second.set(3 << 20);
        assert!(budget.is_tight() && !budget.has_room(0));
        first.try_set(5 << 20).unwrap();
        drop(second);
        assert_eq!(budget.used(), 5 << 20);
    }
}
