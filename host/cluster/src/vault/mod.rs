//! All that a cluster keeps: records, blobs and commit logs. `docs/storage.md` describes the format.

mod blobs;
pub mod memory;
pub mod packing;
pub mod pages;
pub mod records;
pub mod stream;

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use arashi_model::Fault;
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::watch;

use self::{
    pages::Pager,
    records::{Change, Entry, MOURNING, Records, Swapped},
    stream::{Patient, Stream},
};

/// Keys and names are paths of any text, with `/` between the parts. Calls wait out an election before they fail.
/// Reads come from the stream's leader, so they are stale only if it has been deposed and does not know yet.
#[derive(Clone)]
pub struct Vault {
    records: Records,
    pub(crate) fences: Records,
    pub(crate) logs: Patient,
    pub(crate) pager: Pager,
    changed: watch::Receiver<()>,
    last_mirrored: Arc<Mutex<SystemTime>>,
}

/// The first and the last keep one message for each subject.
pub struct Streams {
    pub records: Arc<dyn Stream>,
    pub logs: Arc<dyn Stream>,
    pub blobs: Arc<dyn Stream>,
}

impl Vault {
    pub(crate) fn new(streams: Streams, page_bytes: usize, changed: watch::Receiver<()>) -> Self {
        Self {
            records: Records { stream: Patient(streams.records.clone()), root: "records.common" },
            fences: Records { stream: Patient(streams.records), root: "fences" },
            logs: Patient(streams.logs),
            pager: Pager { stream: Patient(streams.blobs), page_bytes },
            changed,
            last_mirrored: Arc::new(Mutex::new(SystemTime::now())),
        }
    }

    /// With records of its own, whose frequent changes wake nobody who mirrors the others.
    pub(crate) fn for_leases(&self, changed: watch::Receiver<()>) -> Self {
        let records = Records { root: "records.leases", ..self.records.clone() };
        Self { records, changed, last_mirrored: Arc::new(Mutex::new(SystemTime::now())), ..self.clone() }
    }

    pub fn max_value_bytes(&self) -> usize {
        self.pager.page_bytes
    }

    pub async fn get(&self, key: &str) -> Result<Option<Entry>, Fault> {
        self.records.get(key).await
    }

    /// All under a path, in order of key.
    pub async fn list(&self, prefix: &str) -> Result<Vec<Entry>, Fault> {
        let changes = self.records.since(prefix, 0).await?;
        let latest: BTreeMap<_, _> = changes.into_iter().map(|change| (change.key.clone(), change)).collect();
        Ok(latest.into_values().filter_map(Change::into_entry).collect())
    }

    /// Sets or removes a key, if it has the expected revision or is absent as expected. After an error it may have
    /// done so, or may yet.
    pub async fn swap(&self, key: &str, expected: Option<u64>, value: Option<Bytes>) -> Result<Swapped, Fault> {
        let (bytes, limit) = (value.as_ref().map_or(0, Bytes::len), self.max_value_bytes());
        if bytes > limit {
            return Err(Fault::invalid(format!("`{key}` would take {bytes} bytes, and a cluster's limit is {limit}")));
        }
        self.records.swap(key, expected, value.as_deref(), value.is_none().then_some(MOURNING)).await
    }

    /// What has changed since a revision, in order, and the revision to go on from. Start at 0.
    pub async fn changes(&self, after: u64) -> Result<(Vec<Change>, u64), Fault> {
        let changes = self.records.since("", after).await?;
        let mut last_mirrored = self.last_mirrored.lock();
        if after > 0 && last_mirrored.elapsed().unwrap_or(Duration::ZERO) > MOURNING / 2 {
            return Err(Fault::fatal("this node was away too long to learn what has been removed; restart it"));
        }
        *last_mirrored = SystemTime::now();
        let position = changes.last().map_or(after, |change| change.revision);
        Ok((changes, position))
    }

    /// Hears of most changes to records at once. It misses some, as when the connection breaks.
    pub fn changed(&self) -> watch::Receiver<()> {
        self.changed.clone()
    }
}
