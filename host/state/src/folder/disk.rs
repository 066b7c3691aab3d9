//! One topology's database, which is open only while it is in use.
//!
//! After a failed write, fjall takes no more until it is opened again. The old database goes on serving
//! reads until there is room for the commit, and only then makes way.

use std::sync::{
    Arc, Weak,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use arashi_model::Charge;
use parking_lot::Mutex;

use super::{
    Allowance, Commons, Place,
    backend::Writes,
    database::{self, Database},
    error::Error,
    files,
    head::Head,
    history::Doubt,
    idle::Use,
    room::Garbage,
    snapshot::{Cursors, DiskSnapshot, Progress},
};
use crate::{StorageCharge, WriteBatch, cache::Openings};

/// The room that a commit needs besides its changes.
const SPARE_BYTES: usize = 64 << 10;

/// A read of one commit is ended once this much has been written since, unless the commit is still recent.
const MAX_KEPT_TABLE_BYTES: u64 = 1 << 30;
const RECENT_COMMITS: u64 = 4;

pub struct Disk {
    pub place: Arc<Place>,
    pub allowance: Arc<Allowance>,
    pub commons: Arc<Commons>,
    /// Locked before `latest`.
    pub writer: Mutex<Writer>,
    pub latest: Mutex<Latest>,
    /// A copy of the writer's charge, to be read without waiting for a commit.
    pub stored_bytes: AtomicU64,
    pub cursors: Arc<Cursors>,
    pub writes: Writes,
    pub openings: Openings,
}

#[derive(Default)]
pub struct Latest {
    /// None while the database is closed.
    pub snapshot: Option<Arc<DiskSnapshot>>,
    pub usage: Use,
}

pub struct Writer {
    /// None while it is closed, and after a failed write.
    pub open: Option<Open>,
    /// It was removed, or its tenant was.
    pub is_gone: bool,
    pub is_reclaiming: bool,
    pub doubt: Doubt,
    /// Each holds the database open.
    pub snapshots: Vec<Weak<DiskSnapshot>>,
    progress: Progress,
    pub garbage: Garbage,
    pub stored: StorageCharge,
    pub memory: Charge,
}

impl Writer {
    pub fn expect_present(&self) -> Result<(), Error> {
        match self.is_gone {
            true => Err(Error::Refused("no longer holds this topology's state, which was removed".into())),
            false => Ok(()),
        }
    }
}

pub struct Open {
    pub database: Database,
    head: Head,
    /// Counts it among its tenant's open databases.
    _count: Arc<()>,
}

impl Disk {
    /// Touches no file.
    pub fn new(place: Place, allowance: Arc<Allowance>, commons: Arc<Commons>) -> Self {
        let writer = Writer {
            open: None,
            is_gone: false,
            is_reclaiming: false,
            doubt: Doubt::AnyCommit,
            snapshots: Vec::new(),
            progress: Progress::default(),
            garbage: Garbage::default(),
            stored: StorageCharge::new(allowance.storage.clone()),
            memory: Charge::new(allowance.memory.clone()),
        };
        let (place, writer) = (Arc::new(place), Mutex::new(writer));
        let (latest, stored_bytes, cursors, writes, openings) = Default::default();
        Self { place, allowance, commons, writer, latest, stored_bytes, cursors, writes, openings }
    }

    pub fn snapshot(self: &Arc<Self>) -> Result<Arc<DiskSnapshot>, Error> {
        loop {
            {
                let latest = &mut *self.latest.lock();
                if let Some(snapshot) = &latest.snapshot {
                    latest.usage.note();
                    return Ok(snapshot.clone());
                }
            }
            self.open(&mut self.writer.lock())?;
        }
    }

    /// Opens it again if a write has failed, since only that shows whether the write counts.
    pub fn settle(self: &Arc<Self>) -> Result<(), Error> {
        self.open(&mut self.writer.lock()).map(drop)
    }

    pub fn commit(self: &Arc<Self>, writer: &mut Writer, batch: &WriteBatch) -> Result<(), Error> {
        let bytes = database::weigh(batch);
        if writer.open.is_none() && self.latest.lock().snapshot.is_some() {
            files::probe_room(&self.place.database, bytes + SPARE_BYTES)?;
        }
        writer.progress.written_bytes += bytes as u64;
        writer.progress.buffered_bytes += if database::is_large(bytes) { 0 } else { bytes as u64 };
        self.change(writer, bytes, |open| {
            open.database.commit(batch, self.allowance.buffer_bytes())?;
            Ok(open.head.advance(open.database.last_commit)?)
        })?;
        writer.garbage.note(bytes);
        Ok(())
    }

    /// Shows readers the result, or gives the database up if there is an error.
    pub fn change(
        self: &Arc<Self>,
        writer: &mut Writer,
        working_bytes: usize,
        change: impl FnOnce(&mut Open) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.open(writer)?;
        let mut open = writer.open.take().expect("it was just opened");
        let buffered = writer.memory.bytes();
        writer.memory.set(buffered + working_bytes);
        if let Err(error) = change(&mut open) {
            writer.memory.set(buffered);
            writer.doubt = Doubt::AnyCommit;
            return Err(error);
        }
        self.publish(writer, &mut self.latest.lock(), open);
        Ok(())
    }

    /// Reads wait meanwhile, and those of the last commit then go on in the new database.
    pub fn open<'a>(self: &Arc<Self>, writer: &'a mut Writer) -> Result<&'a mut Open, Error> {
        writer.expect_present()?;
        if writer.open.is_none() {
            let mut latest = self.latest.lock();
            let snapshots: Vec<_> = writer.snapshots.iter().filter_map(Weak::upgrade).collect();
            let mut readers: Vec<_> = snapshots.iter().map(|it| (it.commit, it.reader.write())).collect();
            readers.iter_mut().for_each(|(_, reader)| **reader = None);
            self.cursors.interrupt();
            let head = Head::open(&self.place.head)?;
            let database = Database::open(&self.place.database, &self.commons.cache, head.number, writer.doubt)?;
            for (_, reader) in readers.iter_mut().filter(|(commit, _)| *commit == database.last_commit) {
                **reader = Some(database.reader());
            }
            drop(readers);
            self.adopt(writer, &mut latest, database, head)?;
        }
        Ok(writer.open.as_mut().expect("it was just opened"))
    }

    pub fn adopt(
        self: &Arc<Self>,
        writer: &mut Writer,
        latest: &mut Latest,
        database: Database,
        head: Head,
    ) -> Result<(), Error> {
        self.publish(writer, latest, Open { database, head, _count: self.allowance.open_databases.clone() });
        self.commons.closer.watch(self)?;
        self.reclaim(writer, latest)
    }

    fn publish(&self, writer: &mut Writer, latest: &mut Latest, open: Open) {
        let snapshot = Arc::new(DiskSnapshot {
            place: self.place.clone(),
            commit: open.database.last_commit,
            progress: writer.progress,
            reader: Some(open.database.reader()).into(),
            cursors: self.cursors.clone(),
        });
        latest.snapshot = Some(snapshot.clone());
        latest.usage.note();
        let kept_bytes = self.end_old_reads(writer, snapshot.commit);
        writer.snapshots.push(Arc::downgrade(&snapshot));
        writer.memory.set(open.database.memory_bytes().max(kept_bytes));
        self.meter(writer, open.database.stored_bytes());
        writer.open = Some(open);
    }

    /// A snapshot keeps all later write buffers and tables. Gives the size of the buffers that are still kept.
    fn end_old_reads(&self, writer: &mut Writer, last_commit: u64) -> usize {
        let (now, mut kept_bytes) = (writer.progress, 0);
        writer.snapshots.retain(|snapshot| {
            let Some(snapshot) = snapshot.upgrade() else { return false };
            let buffered = (now.buffered_bytes - snapshot.progress.buffered_bytes) as usize;
            let keeps_too_much = buffered > self.allowance.kept_buffer_bytes()
                || now.written_bytes - snapshot.progress.written_bytes > MAX_KEPT_TABLE_BYTES;
            if keeps_too_much && snapshot.commit + RECENT_COMMITS < last_commit {
                *snapshot.reader.write() = None;
                return false;
            }
            kept_bytes = kept_bytes.max(buffered);
            true
        });
        kept_bytes
    }

    pub fn meter(&self, writer: &mut Writer, stored_bytes: u64) {
        writer.stored.set(stored_bytes);
        self.stored_bytes.store(stored_bytes, Relaxed);
    }
}
