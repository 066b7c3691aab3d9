//! An instance's memory: its own limit, which covers all of its memories and tables together, and
//! its part of its tenant's quota.

use std::{
    fs,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use arashi_model::{Charge, Fault, MemoryBudget};
use wasmtime::ResourceLimiter;

/// A Python plugin has a few dozen.
pub const MAX_CORE_INSTANCES: usize = 256;
const MAX_TABLES: usize = 64;
/// Each reserves 4 GiB of address space.
const MAX_MEMORIES: usize = 8;

/// The store, the WASI context, page tables, and as much of the stack as a plugin usually touches.
const INSTANCE_BYTES: usize = 128 << 10;
/// However small, a memory takes address space and mappings, which a quota must also run out of.
const LEAST_BYTES_PER_MEMORY: usize = 1 << 20;
/// A table grows by doubling on the heap, where its old copy stays for a while.
const TABLE_ENTRY_BYTES: usize = 3 * size_of::<usize>();
/// With the stack of its instance.
const MAPPINGS_PER_MEMORY: usize = 8;
const USUAL_MAX_MAPPINGS: usize = 65_530;

static LIVE_MEMORIES: AtomicUsize = AtomicUsize::new(0);
/// A process that runs out of mappings cannot allocate, and aborts.
static MAX_LIVE_MEMORIES: LazyLock<usize> = LazyLock::new(|| {
    let setting = fs::read_to_string("/proc/sys/vm/max_map_count").ok().and_then(|text| text.trim().parse().ok());
    setting.unwrap_or(USUAL_MAX_MAPPINGS) / MAPPINGS_PER_MEMORY
});

#[derive(Debug, thiserror::Error)]
pub enum OutOfMemory {
    #[error("cannot start within its memory limit of {}; raise `limits.memory`", size(*.0))]
    AtStart(usize),
    #[error("went over its memory limit of {}; look for a leak, or raise `limits.memory`", size(*.0))]
    Later(usize),
}

pub struct MemoryLimit {
    limit: usize,
    used: usize,
    memories: usize,
    fixed_bytes: usize,
    charge: Charge,
}

impl MemoryLimit {
    pub fn new(limit: usize, bookkeeping_bytes: usize, budget: Arc<MemoryBudget>) -> Result<Self, Fault> {
        let (fixed_bytes, mut charge) = (INSTANCE_BYTES.saturating_add(bookkeeping_bytes), Charge::new(budget));
        charge.try_set(fixed_bytes)?;
        Ok(Self { limit, used: 0, memories: 0, fixed_bytes, charge })
    }

    pub fn used(&self) -> usize {
        self.used
    }

    /// A refusal traps at once. Left to the plugin, it would end as a trap that gives no reason.
    fn charge(&mut self, current: usize, bytes: usize, can_grow: bool) -> wasmtime::Result<bool> {
        if bytes > self.limit - self.used {
            let error = if current == 0 { OutOfMemory::AtStart } else { OutOfMemory::Later };
            return Err(error(self.limit).into());
        }
        if can_grow {
            let counted = (self.used + bytes).max(self.memories * LEAST_BYTES_PER_MEMORY);
            self.charge.try_set(self.fixed_bytes.saturating_add(counted))?;
            self.used += bytes;
        }
        Ok(can_grow)
    }

    fn add_memory(&mut self) -> Result<(), Fault> {
        let most = *MAX_LIVE_MEMORIES;
        LIVE_MEMORIES.fetch_update(Relaxed, Relaxed, |live| (live < most).then_some(live + 1)).map_err(|_| {
            Fault::unavailable(format!(
                "this machine has no room for more than {most} instances of plugins; use fewer tasks, or have \
                 vm.max_map_count raised"
            ))
        })?;
        self.memories += 1;
        Ok(())
    }
}

impl Drop for MemoryLimit {
    fn drop(&mut self) {
        LIVE_MEMORIES.fetch_sub(self.memories, Relaxed);
    }
}

impl ResourceLimiter for MemoryLimit {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        let can_grow = maximum.is_none_or(|maximum| desired <= maximum);
        // One that starts empty is counted again when it first grows.
        if current == 0 && can_grow && self.memories < MAX_MEMORIES {
            self.add_memory()?;
        }
        self.charge(current, desired.saturating_sub(current), can_grow)
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        let bytes = desired.saturating_sub(current).saturating_mul(TABLE_ENTRY_BYTES);
        self.charge(current, bytes, maximum.is_none_or(|maximum| desired <= maximum))
    }

    fn instances(&self) -> usize {
        MAX_CORE_INSTANCES
    }

    fn tables(&self) -> usize {
        MAX_TABLES
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES
    }
}

/// A size in the largest unit that keeps it exact.
fn size(bytes: usize) -> String {
    let exact = [(30, "GiB"), (20, "MiB"), (10, "KiB")].into_iter().find(|(bits, _)| bytes.trailing_zeros() >= *bits);
    let (bits, unit) = exact.unwrap_or((0, "bytes"));
    format!("{} {unit}", bytes >> bits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memories_and_tables_share_one_limit() {
        let mut limit = MemoryLimit::new(32 << 20, 0, Arc::default()).unwrap();
        assert!(limit.memory_growing(0, 16 << 20, None).unwrap());
        assert!(!limit.memory_growing(0, 8 << 20, Some(1 << 20)).unwrap());
        assert!(limit.memory_growing(0, 8 << 20, None).unwrap());
        let entries = (8 << 20) / TABLE_ENTRY_BYTES;
        assert!(limit.table_growing(0, entries, None).unwrap());
        let error = limit.table_growing(entries, entries + 1, None).unwrap_err();
        assert!(error.to_string().contains("memory limit of 32 MiB"), "{error}");
    }

    #[test]
    fn a_full_quota_is_unavailable_and_all_is_given_back() {
        let budget = Arc::new(MemoryBudget::default());
        budget.set_limit(Some(8 << 20));
        let mut limit = MemoryLimit::new(32 << 20, 1000, budget.clone()).unwrap();
        assert!(limit.memory_growing(0, 1 << 16, None).unwrap());
        assert_eq!(budget.used(), INSTANCE_BYTES + 1000 + LEAST_BYTES_PER_MEMORY);
        let error = limit.table_growing(0, 1 << 20, None).unwrap_err();
        assert_eq!(error.downcast_ref(), Some(&budget.full()));
        drop(limit);
        assert_eq!(budget.used(), 0);
    }
}
