//! A backend in memory. Its map shares structure between versions, so a snapshot copies nothing.

use std::{
    io::Read,
    ops::{Bound, Range},
    sync::Arc,
};

use arashi_model::Fault;
use async_trait::async_trait;
use bytesize::ByteSize;
use imbl::OrdMap;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::{
    Backend, Blob, Cache, Cursor, Snapshot, Visitor, WriteBatch, archive::Import, cache::Openings, catalog::dropped,
    layout::STAMP,
};

const DEFAULT_LIMIT_BYTES: usize = 2 << 30;

/// A key and a value in a tree whose nodes are about half full.
const ENTRY_BYTES: usize = 4 * size_of::<Blob>();

/// It uses no threads and no clock, so that a simulation over it is deterministic.
pub struct MemoryBackend {
    latest: Mutex<Arc<Version>>,
    /// Held through a write, so that readers wait only for the swap at its end.
    writing: Mutex<()>,
    limit_bytes: usize,
    openings: Openings,
}

#[derive(Clone, Default)]
struct Version {
    entries: OrdMap<Blob, Blob>,
    bytes: usize,
}

impl MemoryBackend {
    pub fn with_limit(limit_bytes: usize) -> Self {
        Self { latest: Mutex::default(), writing: Mutex::default(), limit_bytes, openings: Openings::default() }
    }

    pub fn cache(self: Arc<Self>) -> Arc<dyn Cache> {
        Arc::new(MemoryCache { opening: self.openings.next(), backend: self })
    }

    fn apply(&self, batch: &WriteBatch) -> Result<(), Fault> {
        let _writing = self.writing.lock();
        let previous = self.latest.lock().clone();
        let mut next = Version::clone(&previous);
        for (prefix, changes) in batch.parts() {
            changes.iter().for_each(|(key, value)| next.set(Blob::concat(prefix, key), value.map(Blob::from)));
        }
        while let Some((removals, _)) = dropped::next_removals(&next)? {
            removals.iter().for_each(|(key, value)| next.set(key.into(), value.map(Blob::from)));
        }
        if next.bytes > self.limit_bytes {
            return Err(Fault::fatal(format!(
                "the topology's state has outgrown the {} that is kept in memory; run it with --data-dir",
                ByteSize(self.limit_bytes as u64)
            )));
        }
        *self.latest.lock() = Arc::new(next);
        Ok(())
    }
}

impl Default for MemoryBackend {
    fn default() -> Self {
        Self::with_limit(DEFAULT_LIMIT_BYTES)
    }
}

#[async_trait]
impl Backend for MemoryBackend {
    fn snapshot(&self) -> Result<Arc<dyn Snapshot>, Fault> {
        Ok(self.latest.lock().clone())
    }

    async fn write(&self, batch: WriteBatch) -> Result<(), Fault> {
        self.apply(&batch)
    }

    fn settle(&self) -> Result<(), Fault> {
        Ok(())
    }

    fn stored_bytes(&self) -> u64 {
        self.latest.lock().bytes as u64
    }
}

struct MemoryCache {
    backend: Arc<MemoryBackend>,
    opening: u64,
}

impl Cache for MemoryCache {
    fn turns(&self) -> Option<Arc<Semaphore>> {
        None
    }

    fn snapshot(&self) -> Result<Arc<dyn Snapshot>, Fault> {
        self.backend.snapshot()
    }

    fn stamp(&self) -> Result<Option<Vec<u8>>, Fault> {
        Ok(self.snapshot()?.get(STAMP)?.as_deref().map(<[u8]>::to_vec))
    }

    fn is_damaged(&self) -> bool {
        false
    }

    fn admit(&self, _: &WriteBatch) -> Result<(), Fault> {
        Ok(())
    }

    fn apply(&self, batch: &WriteBatch, stamp: &[u8]) -> Result<(), Fault> {
        self.backend.openings.expect_newest(self.opening)?;
        self.backend.apply(&batch.stamped(stamp))
    }

    fn refill(&self, export: Option<&mut dyn Read>, stamp: &[u8]) -> Result<(), Fault> {
        self.backend.openings.expect_newest(self.opening)?;
        let mut version = Version::default();
        if let Some(mut import) = export.map(|export| Import::new(export, Arc::default())).transpose()? {
            while let Some((key, value)) = import.next_entry()? {
                version.set(key[..].into(), Some(value[..].into()));
            }
        }
        version.set(STAMP.into(), Some(stamp.into()));
        *self.backend.latest.lock() = Arc::new(version);
        Ok(())
    }

    fn stored_bytes(&self) -> u64 {
        self.backend.stored_bytes()
    }
}

impl Version {
    fn set(&mut self, key: Blob, value: Option<Blob>) {
        let key_bytes = ENTRY_BYTES + key.heap_bytes();
        let weigh = |value: &Blob| key_bytes + value.heap_bytes();
        self.bytes += value.as_ref().map_or(0, weigh);
        let previous = match value {
            Some(value) => self.entries.insert(key, value),
            None => self.entries.remove(&key),
        };
        self.bytes -= previous.as_ref().map_or(0, weigh);
    }
}

impl Snapshot for Version {
    fn get(&self, key: &[u8]) -> Result<Option<Blob>, Fault> {
        Ok(self.entries.get(key).cloned())
    }

    fn scan(&self, range: Range<&[u8]>, visit: &mut Visitor<'_>) -> Result<(), Fault> {
        if !range.is_empty() {
            let mut entries = self.entries.range::<_, [u8]>((Bound::Included(range.start), Bound::Excluded(range.end)));
            let _ = entries.try_for_each(|(key, value)| visit(key, value));
        }
        Ok(())
    }

    fn cursor(&self, end: &[u8]) -> Result<Box<dyn Cursor>, Fault> {
        Ok(Box::new(VersionCursor { version: self.clone(), start: Blob::default(), end: end.into() }))
    }
}

struct VersionCursor {
    version: Version,
    start: Blob,
    end: Blob,
}

impl Cursor for VersionCursor {
    fn advance(&mut self, visit: &mut Visitor<'_>) -> Result<(), Fault> {
        self.version.scan(&self.start.clone()..&self.end, &mut |key, value| {
            self.start = Blob::after(key);
            visit(key, value)
        })
    }
}
