//! One fjall database, and the two ways that a commit gets into it.
//!
//! A small commit goes through the journal. A large one is sorted and written as a table of its own, which
//! costs less for each key and leaves nothing to replay at the next start.

use std::{fs::File, panic, path::Path, sync::Arc, thread, time::Duration};

use arashi_model::Changes;
use fjall::{
    AbstractTree, CompressionType, Keyspace, KeyspaceCreateOptions, PersistMode, Slice,
    compaction::Leveled,
    config::{BloomConstructionPolicy, CompressionPolicy, FilterPolicy, FilterPolicyEntry, PartitioningPolicy},
};
use lsm_tree::Cache;

use super::{
    error::Error,
    history::{self, Doubt},
};
use crate::WriteBatch;

const KEYSPACE: &str = "state";
const OPEN_TABLES: usize = 128;
const TABLE_BYTES: u64 = 8 << 20;

/// What a change takes in the write buffer besides its key and value.
const CHANGE_BYTES: usize = 96;
/// About 9,000 short changes.
const LARGE_COMMIT_BYTES: usize = 1 << 20;
/// The write buffer becomes a table after this much at most, or this many commits.
const FLUSH_BYTES: usize = 16 << 20;
const FLUSH_COMMITS: u64 = history::RECEIPTS / 4;

/// New tables overlap, so a read asks each of them. This many start a merge, and twice as many hold up commits.
const NEW_TABLES: u8 = 8;
const MAX_BUFFERS_IN_FLUSH: usize = 2;
const STALL_POLL: Duration = Duration::from_millis(5);

pub struct Database {
    database: fjall::Database,
    keyspace: Keyspace,
    pub last_commit: u64,
    /// At least what has gone through the journal since the last flush.
    journaled_bytes: usize,
    /// The size of the write buffer before this one, which fjall keeps until the next flush.
    flushed_bytes: usize,
}

pub type Ingest<'a> = dyn FnMut(&[u8], &[u8]) -> Result<(), Error> + 'a;

/// The database as of one commit. It cannot be opened again while one of these lives.
pub struct Reader {
    pub keyspace: Keyspace,
    pub snapshot: fjall::Snapshot,
}

impl Database {
    pub fn create(path: &Path, cache: &Arc<Cache>) -> Result<Self, Error> {
        let database = open_fjall(path, cache)?;
        let keyspace = database.keyspace(KEYSPACE, options)?;
        File::open(path.join("keyspaces"))?.sync_all()?;
        Ok(Self { database, keyspace, last_commit: 0, journaled_bytes: 0, flushed_bytes: 0 })
    }

    /// Refuses a database that lacks any commit up to `head`.
    pub fn open(path: &Path, cache: &Arc<Cache>, head: u64, doubt: Doubt) -> Result<Self, Error> {
        history::check_files(path)?;
        // It holds nothing, and people delete lock files after a crash.
        File::options().create(true).append(true).open(path.join("lock"))?;
        // fjall asserts some of what it expects of its files.
        let unexpected = |_| Error::Damaged(format!("{} holds a corrupt or stray file", path.display()));
        let database =
            panic::catch_unwind(panic::AssertUnwindSafe(|| open_fjall(path, cache))).map_err(unexpected)??;
        let keyspace = database.keyspace(KEYSPACE, options)?;
        let last_commit = history::last_commit(&keyspace, head, doubt, path)?;
        let journaled_bytes = database.journal_disk_space()?.max(database.write_buffer_size()) as usize;
        Ok(Self { database, keyspace, last_commit, journaled_bytes, flushed_bytes: 0 })
    }

    /// Only between commits: a merge that ends during one would let a new snapshot see a part of it.
    pub fn reader(&self) -> Reader {
        Reader { keyspace: self.keyspace.clone(), snapshot: self.database.snapshot() }
    }

    /// Its tables, and the write buffers that will be tables. A journal only repeats those.
    pub fn stored_bytes(&self) -> u64 {
        let tree = &self.keyspace.tree;
        tree.disk_space() + tree.active_memtable().size() + (tree.sealed_memtable_count() * self.flushed_bytes) as u64
    }

    pub fn memory_bytes(&self) -> usize {
        let tree = &self.keyspace.tree;
        tree.active_memtable().size() as usize + tree.sealed_memtable_count().max(1) * self.flushed_bytes
    }

    pub fn is_busy(&self) -> bool {
        self.database.active_compactions() + self.keyspace.tree.sealed_memtable_count() > 0
    }

    /// After an error the database must be opened again, and may then have the commit or not.
    pub fn commit(&mut self, batch: &WriteBatch, buffer_bytes: usize) -> Result<(), Error> {
        self.wait_for_background(MAX_BUFFERS_IN_FLUSH)?;
        let number = self.last_commit + 1;
        let receipt = history::receipt(number);
        let parts: Vec<_> = batch.parts().chain([(&[][..], &receipt)]).collect();
        let bytes = weigh(batch);
        if is_large(bytes) {
            self.write_table(&parts)?;
        } else {
            // What a cache loses, its log still has.
            self.write_journal(
                &parts,
                if batch.stamp.is_empty() { PersistMode::SyncData } else { PersistMode::Buffer },
            )?;
            self.journaled_bytes += bytes;
            // Not left to fjall: it replaces a long journal only at its own flushes, and writing a table is not one.
            if self.journaled_bytes >= buffer_bytes.min(FLUSH_BYTES) || number.is_multiple_of(FLUSH_COMMITS) {
                self.start_flush()?;
            }
        }
        self.last_commit = number;
        Ok(())
    }

    /// Takes rising keys, straight into tables.
    pub fn ingest(&self, fill: impl FnOnce(&mut Ingest<'_>) -> Result<(), Error>) -> Result<(), Error> {
        let mut tables = self.keyspace.start_ingestion()?;
        fill(&mut |key, value| Ok(tables.write(key, value)?))?;
        Ok(tables.finish()?)
    }

    fn start_flush(&mut self) -> Result<(), Error> {
        self.flushed_bytes = self.keyspace.tree.active_memtable().size() as usize;
        self.journaled_bytes = 0;
        Ok(self.keyspace.rotate_memtable().map(drop)?)
    }

    /// Returns once every commit is in a table.
    pub fn flush(&mut self) -> Result<(), Error> {
        self.start_flush()?;
        self.wait_for_background(1)
    }

    pub fn merge_all(&self) -> Result<(), Error> {
        Ok(self.keyspace.tree.major_compact(TABLE_BYTES, self.oldest_read())?)
    }

    fn oldest_read(&self) -> fjall::SeqNo {
        self.database.supervisor.snapshot_tracker.get_seqno_safe_to_gc()
    }

    /// Stays clear of fjall's own stalls, which never end once its worker has met a full disk.
    fn wait_for_background(&self, too_many_buffers: usize) -> Result<(), Error> {
        let tree = &self.keyspace.tree;
        loop {
            // With nothing buffered, this only asks whether the worker has failed.
            self.database.persist(PersistMode::Buffer)?;
            if tree.l0_run_count() >= usize::from(2 * NEW_TABLES) {
                // The worker does one merge for each new table, which may not be enough.
                tree.compact(Arc::new(merging()), self.oldest_read())?;
            } else if tree.sealed_memtable_count() < too_many_buffers {
                return Ok(());
            }
            thread::sleep(STALL_POLL);
        }
    }

    fn write_journal(&self, parts: &[(&[u8], &Changes)], mode: PersistMode) -> Result<(), Error> {
        let mut batch = self.database.batch().durability(Some(mode));
        for (key, value) in changes(parts) {
            match value {
                Some(value) => batch.insert(&self.keyspace, key, value),
                None => batch.remove(&self.keyspace, key),
            }
        }
        Ok(batch.commit()?)
    }

    fn write_table(&self, parts: &[(&[u8], &Changes)]) -> Result<(), Error> {
        let mut sorted = Vec::with_capacity(parts.iter().map(|(_, changes)| changes.len()).sum());
        sorted.extend(changes(parts).zip(0_u32..).map(|((key, value), order)| (leading_bits(&key), key, order, value)));
        // Of two changes to one key the later counts, as in the journal.
        sorted.sort_unstable_by(|a, b| (a.0, &a.1, b.2).cmp(&(b.0, &b.1, a.2)));
        sorted.dedup_by(|a, b| a.1 == b.1);
        let mut table = self.keyspace.start_ingestion()?;
        for (_, key, _, value) in sorted {
            match value {
                Some(value) => table.write(key, value)?,
                None => table.write_tombstone(key)?,
            }
        }
        Ok(table.finish()?)
    }
}

pub fn is_large(weight: usize) -> bool {
    weight >= LARGE_COMMIT_BYTES
}

pub fn weigh(batch: &WriteBatch) -> usize {
    batch.parts().map(|(_, changes)| changes.bytes() + changes.len() * CHANGE_BYTES).sum()
}

fn changes<'a>(parts: &'a [(&[u8], &Changes)]) -> impl Iterator<Item = (Slice, Option<&'a [u8]>)> {
    parts.iter().flat_map(|&(prefix, changes)| {
        changes.iter().map(move |(key, value)| match prefix {
            [] => (key.into(), value),
            _ => ([prefix, key].concat().into(), value),
        })
    })
}

/// Orders most keys with no look at the rest of them.
fn leading_bits(key: &[u8]) -> u64 {
    let mut bytes = [0; 8];
    let length = key.len().min(bytes.len());
    bytes[..length].copy_from_slice(&key[..length]);
    u64::from_be_bytes(bytes)
}

fn open_fjall(path: &Path, cache: &Arc<Cache>) -> fjall::Result<fjall::Database> {
    // With more workers, the first spins for as long as a merge is queued and the others are busy.
    let mut config = fjall::Database::builder(path).worker_threads(1).max_cached_files(Some(OPEN_TABLES)).into_config();
    config.cache = cache.clone();
    fjall::Database::open(config)
}

fn merging() -> Leveled {
    Leveled::default().with_l0_threshold(NEW_TABLES).with_table_target_size(TABLE_BYTES)
}

fn options() -> KeyspaceCreateOptions {
    let filter = FilterPolicyEntry::Bloom(BloomConstructionPolicy::BitsPerKey(10.0));
    let compression = [CompressionType::None, CompressionType::None, CompressionType::Lz4];
    KeyspaceCreateOptions::default()
        .compaction_strategy(Arc::new(merging()))
        .filter_policy(FilterPolicy::all(filter))
        .data_block_compression_policy(CompressionPolicy::new(compression))
        // In small blocks, filters and indexes stay within the cache and opening a table reads little.
        .filter_block_partitioning_policy(PartitioningPolicy::all(true))
        .index_block_partitioning_policy(PartitioningPolicy::all(true))
}
