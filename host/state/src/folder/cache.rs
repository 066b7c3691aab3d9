//! One topology's database as a [`Cache`].

use std::{
    io::Read,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use arashi_model::Fault;
use parking_lot::RwLock;
use tokio::sync::Semaphore;

use super::{
    disk::{Disk, Writer},
    error::Error,
    stores::Tenant,
};
use crate::{Cache, Snapshot, WriteBatch, archive::Import, layout::STAMP};

pub struct DiskCache {
    disk: Arc<Disk>,
    tenant: Arc<Tenant>,
    opening: u64,
    /// A refill has the writer for as long as its input takes to arrive, which no read should wait for.
    refilling: RwLock<()>,
}

impl DiskCache {
    pub fn new(disk: Arc<Disk>, tenant: Arc<Tenant>) -> Self {
        Self { opening: disk.openings.next(), disk, tenant, refilling: RwLock::default() }
    }

    fn writing<T>(&self, work: impl Fn(&mut Writer) -> Result<T, Error>) -> Result<T, Fault> {
        let writer = &mut *self.disk.writer.lock();
        self.disk.openings.expect_newest(self.opening)?;
        let worked = match work(writer) {
            // A second try either gets past it or finds out the cause.
            Err(Error::Poisoned) => work(writer),
            worked => worked,
        };
        worked.map_err(|error| self.disk.place.fault(error))
    }

    /// A dropped state's number is free once its keys are gone, and all copies must give a new state the same one.
    fn finish_drops(&self, writer: &mut Writer) -> Result<(), Error> {
        while self.disk.remove_dropped_page(writer)?.is_some() {}
        Ok(())
    }
}

impl Cache for DiskCache {
    fn turns(&self) -> Option<Arc<Semaphore>> {
        Some(self.disk.allowance.commits.clone())
    }

    fn snapshot(&self) -> Result<Arc<dyn Snapshot>, Fault> {
        let refilling = || Fault::unavailable("the topology's state is being fetched; try again");
        let _whole = self.refilling.try_read().ok_or_else(refilling)?;
        Ok(self.disk.snapshot().map_err(|error| self.disk.place.fault(error))?)
    }

    fn stamp(&self) -> Result<Option<Vec<u8>>, Fault> {
        let stamp = self.writing(|writer| {
            self.disk.open(writer)?;
            self.finish_drops(writer)?;
            Ok(self.disk.snapshot()?.get(STAMP)?.as_deref().map(<[u8]>::to_vec))
        });
        if self.is_damaged() { Ok(None) } else { stamp }
    }

    fn is_damaged(&self) -> bool {
        self.disk.place.is_damaged.load(Relaxed)
    }

    fn admit(&self, batch: &WriteBatch) -> Result<(), Fault> {
        self.writing(|writer| {
            // A batch that was admitted may never have come.
            writer.stored.set(self.disk.stored_bytes.load(Relaxed));
            self.disk.admit(writer, batch, &self.tenant)
        })
    }

    fn apply(&self, batch: &WriteBatch, stamp: &[u8]) -> Result<(), Fault> {
        let batch = batch.stamped(stamp);
        self.writing(|writer| {
            self.disk.write_admitted(writer, &batch)?;
            if batch.catalog.is_empty() { Ok(()) } else { self.finish_drops(writer) }
        })
    }

    fn refill(&self, export: Option<&mut dyn Read>, stamp: &[u8]) -> Result<(), Fault> {
        let import = export.map(|export| Import::new(export, self.disk.allowance.memory.clone())).transpose()?;
        let _refilling = self.refilling.write();
        let writer = &mut *self.disk.writer.lock();
        self.disk.openings.expect_newest(self.opening)?;
        let refilled = self.disk.replace(writer, |database, _| {
            database.ingest(|write| {
                if let Some(mut import) = import {
                    while let Some((key, value)) = import.next_entry()? {
                        write(key, value)?;
                    }
                }
                write(STAMP, stamp)
            })
        });
        self.disk.place.is_damaged.store(refilled.is_err(), Relaxed);
        refilled.map_err(|error| self.disk.place.fault(error))
    }

    fn stored_bytes(&self) -> u64 {
        self.disk.stored_bytes.load(Relaxed)
    }
}
