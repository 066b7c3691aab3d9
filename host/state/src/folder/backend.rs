//! One topology's backend in a data folder.
//!
//! After a failed write, fjall takes no more until it is opened again. The old database goes on serving
//! reads until there is room for the commit, and only then makes way.

use std::{
    fs::{self, File},
    ops::Range,
    path::PathBuf,
    sync::{Arc, Weak},
};

use arashi_model::Fault;
use async_trait::async_trait;
use fjall::Readable;
use parking_lot::{Mutex, RwLock};

use super::{
    database::{self, Database, Reader},
    error::Error,
    files,
    head::{Head, NO_COMMIT},
};
use crate::{Backend, Blob, Snapshot, Visitor, WriteBatch};

/// The room that a commit needs besides its changes.
const SPARE_BYTES: usize = 64 << 10;

/// fjall panics at a longer bound. No stored key is this long, so cutting one short changes no answer.
const MAX_BOUND_BYTES: usize = u16::MAX as usize;

pub struct Place {
    pub root: PathBuf,
    pub head: PathBuf,
    pub database: PathBuf,
}

pub struct DiskBackend(Arc<Shared>);

struct Shared {
    place: Arc<Place>,
    latest: Mutex<Arc<DiskSnapshot>>,
    writer: Mutex<Writer>,
    _folder_lock: Arc<File>,
}

struct Writer {
    /// None after a failed write.
    database: Option<Database>,
    head: Head,
    /// Each holds the database open.
    snapshots: Vec<Weak<DiskSnapshot>>,
}

struct DiskSnapshot {
    place: Arc<Place>,
    commit: u64,
    /// None if the database was opened again and no longer has this commit as its last.
    reader: RwLock<Option<Reader>>,
}

impl DiskBackend {
    pub fn open(place: Place, folder_lock: Arc<File>) -> Result<Self, Fault> {
        let (database, head) = open_or_create(&place).map_err(|error| error.into_fault(&place.root))?;
        let (place, mut writer) = (Arc::new(place), Writer { database: None, head, snapshots: Vec::new() });
        let latest = Mutex::new(writer.take_snapshot(&database, &place));
        writer.database = Some(database);
        Ok(Self(Arc::new(Shared { place, latest, writer: Mutex::new(writer), _folder_lock: folder_lock })))
    }
}

fn open_or_create(place: &Place) -> Result<(Database, Head), Error> {
    if !place.head.try_exists()? && !place.database.try_exists()? {
        Head::create(&place.head)?;
    }
    let mut head = Head::open(&place.head)?;
    if head.number != NO_COMMIT {
        return Ok((Database::open(&place.database, head.number)?, head));
    }
    if place.database.try_exists()? {
        fs::remove_dir_all(&place.database)?;
    }
    let mut database = Database::create(&place.database)?;
    database.commit(&WriteBatch::default())?;
    files::sync_parent(&place.database)?;
    head.advance(database.last_commit)?;
    Ok((database, head))
}

#[async_trait]
impl Backend for DiskBackend {
    fn snapshot(&self) -> Result<Arc<dyn Snapshot>, Fault> {
        Ok(self.0.latest.lock().clone())
    }

    async fn write(&self, batch: WriteBatch) -> Result<(), Fault> {
        let shared = self.0.clone();
        let written = tokio::task::spawn_blocking(move || match shared.write(&batch) {
            // A second try either gets past it or finds out the cause.
            Err(Error::Poisoned) => shared.write(&batch),
            written => written,
        });
        let written = written.await.unwrap_or_else(|error| Err(Error::Refused(format!("failed to commit: {error}"))));
        written.map_err(|error| error.into_fault(&self.0.place.root))
    }
}

impl Shared {
    fn write(&self, batch: &WriteBatch) -> Result<(), Error> {
        let mut writer = self.writer.lock();
        let mut database = match writer.database.take() {
            Some(database) => database,
            None => {
                files::probe_room(&self.place.database, database::weigh(batch) + SPARE_BYTES)?;
                self.reopen(&mut writer)?
            }
        };
        database.commit(batch)?;
        writer.head.advance(database.last_commit)?;
        let snapshot = writer.take_snapshot(&database, &self.place);
        writer.database = Some(database);
        *self.latest.lock() = snapshot;
        Ok(())
    }

    /// Reads wait meanwhile, and those of the last commit then go on in the new database.
    fn reopen(&self, writer: &mut Writer) -> Result<Database, Error> {
        let mut latest = self.latest.lock();
        let snapshots: Vec<_> = writer.snapshots.iter().filter_map(Weak::upgrade).collect();
        let mut readers: Vec<_> = snapshots.iter().map(|snapshot| (snapshot.commit, snapshot.reader.write())).collect();
        readers.iter_mut().for_each(|(_, reader)| **reader = None);
        let database = Database::open(&self.place.database, writer.head.number)?;
        for (_, reader) in readers.iter_mut().filter(|(commit, _)| *commit == database.last_commit) {
            **reader = Some(database.reader());
        }
        *latest = writer.take_snapshot(&database, &self.place);
        Ok(database)
    }
}

impl Writer {
    fn take_snapshot(&mut self, database: &Database, place: &Arc<Place>) -> Arc<DiskSnapshot> {
        let reader = RwLock::new(Some(database.reader()));
        let snapshot = Arc::new(DiskSnapshot { place: place.clone(), commit: database.last_commit, reader });
        self.snapshots.retain(|snapshot| snapshot.strong_count() > 0);
        self.snapshots.push(Arc::downgrade(&snapshot));
        snapshot
    }
}

impl DiskSnapshot {
    fn read<T>(&self, read: impl FnOnce(&Reader) -> fjall::Result<T>) -> Result<T, Fault> {
        match &*self.reader.read() {
            Some(reader) => read(reader).map_err(|error| Error::from(error).into_fault(&self.place.root)),
            None => Err(Fault::unavailable("the data folder is being opened again after a failed write; try again")),
        }
    }
}

impl Snapshot for DiskSnapshot {
    fn get(&self, key: &[u8]) -> Result<Option<Blob>, Fault> {
        self.read(|Reader { keyspace, snapshot }| Ok(snapshot.get(keyspace, key)?.as_deref().map(Blob::from)))
    }

    fn scan(&self, range: Range<&[u8]>, visit: &mut Visitor<'_>) -> Result<(), Fault> {
        let [start, end] = [range.start, range.end].map(|bound| &bound[..bound.len().min(MAX_BOUND_BYTES)]);
        if start >= end {
            return Ok(());
        }
        self.read(|Reader { keyspace, snapshot }| {
            for entry in snapshot.range(keyspace, start..end) {
                let (key, value) = entry.into_inner()?;
                if visit(&key, &value).is_break() {
                    break;
                }
            }
            Ok(())
        })
    }
}
