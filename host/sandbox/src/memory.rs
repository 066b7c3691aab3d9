//! The memory limit, which covers all of an instance's memories and tables together.

use wasmtime::ResourceLimiter;

/// Wasmtime's bookkeeping for these is not counted. A Python plugin has a few dozen core instances.
const MAX_CORE_INSTANCES: usize = 256;
const MAX_TABLES: usize = 64;
/// Each reserves 4 GiB of address space.
const MAX_MEMORIES: usize = 8;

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
}

impl MemoryLimit {
    pub fn new(limit: usize) -> Self {
        Self { limit, used: 0 }
    }

    /// A refusal traps at once. Left to the plugin, it would end as a trap that gives no reason.
    fn charge(&mut self, current: usize, bytes: usize, can_grow: bool) -> wasmtime::Result<bool> {
        if bytes > self.limit - self.used {
            let error = if current == 0 { OutOfMemory::AtStart } else { OutOfMemory::Later };
            return Err(error(self.limit).into());
        }
        if can_grow {
            self.used += bytes;
        }
        Ok(can_grow)
    }
}

impl ResourceLimiter for MemoryLimit {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        self.charge(current, desired.saturating_sub(current), maximum.is_none_or(|maximum| desired <= maximum))
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        let bytes = desired.saturating_sub(current).saturating_mul(size_of::<usize>());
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
        let mut limit = MemoryLimit::new(32 << 20);
        assert!(limit.memory_growing(0, 16 << 20, None).unwrap());
        assert!(!limit.memory_growing(0, 8 << 20, Some(1 << 20)).unwrap());
        assert!(limit.memory_growing(0, 8 << 20, None).unwrap());
        assert!(limit.table_growing(0, 1 << 20, None).unwrap());
        let error = limit.table_growing(1 << 20, (1 << 20) + 1, None).unwrap_err();
        assert!(error.to_string().contains("memory limit of 32 MiB"), "{error}");
    }
}
