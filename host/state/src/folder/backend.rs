//! One topology's backend in a data folder. Commits are written off the runtime's threads.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use arashi_model::Fault;
use async_trait::async_trait;
use parking_lot::{Condvar, Mutex};

use super::{disk::Disk, error::Error, stores::Tenant};
use crate::{Backend, Snapshot, WriteBatch};

pub struct DiskBackend {
    disk: Arc<Disk>,
    tenant: Arc<Tenant>,
}

/// Those of one database. A write goes on even if its caller stops waiting for it.
#[derive(Default)]
pub struct Writes {
    count: Mutex<usize>,
    ended: Condvar,
}

struct Writing(Arc<Disk>);

impl Writing {
    fn begin(disk: &Arc<Disk>) -> Self {
        *disk.writes.count.lock() += 1;
        Self(disk.clone())
    }
}

impl Drop for Writing {
    fn drop(&mut self) {
        *self.0.writes.count.lock() -= 1;
        self.0.writes.ended.notify_all();
    }
}

impl DiskBackend {
    pub fn new(disk: Arc<Disk>, tenant: Arc<Tenant>) -> Self {
        Self { disk, tenant }
    }
}

#[async_trait]
impl Backend for DiskBackend {
    fn snapshot(&self) -> Result<Arc<dyn Snapshot>, Fault> {
        Ok(self.disk.snapshot().map_err(|error| self.disk.place.fault(error))?)
    }

    async fn write(&self, batch: WriteBatch) -> Result<(), Fault> {
        let turn = self.disk.allowance.commits.clone().acquire_owned().await.expect("it is never closed");
        let (writing, tenant) = (Writing::begin(&self.disk), self.tenant.clone());
        let written = tokio::task::spawn_blocking(move || {
            let (_turn, Writing(disk)) = (turn, &writing);
            match disk.write(&batch, &tenant) {
                // A second try either gets past it or finds out the cause.
                Err(Error::Poisoned) => disk.write(&batch, &tenant),
                written => written,
            }
        });
        let written = written.await.unwrap_or_else(|error| Err(Error::Refused(format!("failed to commit: {error}"))));
        written.map_err(|error| self.disk.place.fault(error))
    }

    fn settle(&self) -> Result<(), Fault> {
        self.disk.writes.ended.wait_while(&mut self.disk.writes.count.lock(), |count| *count > 0);
        self.disk.settle().map_err(|error| self.disk.place.fault(error))
    }

    fn stored_bytes(&self) -> u64 {
        self.disk.stored_bytes.load(Relaxed)
    }
}
