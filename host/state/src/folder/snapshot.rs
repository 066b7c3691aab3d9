//! Reads of one commit, which can be moved to the same database when it is opened again.

use std::{
    ops::Range,
    sync::{Arc, Weak},
};

use arashi_model::Fault;
use fjall::Readable;
use lsm_tree::{AbstractTree, Guard};
use parking_lot::{Mutex, RwLock};

use super::{Place, database::Reader, error::Error};
use crate::{Blob, Cursor, Snapshot, Visitor};

/// fjall panics at a longer bound. No stored key is this long, so cutting one short changes no answer.
const MAX_BOUND_BYTES: usize = u16::MAX as usize;

/// How much a database's commits have come to.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub written_bytes: u64,
    /// Those that went through a write buffer.
    pub buffered_bytes: u64,
}

pub struct DiskSnapshot {
    pub place: Arc<Place>,
    pub commit: u64,
    pub progress: Progress,
    /// None once the commit can no longer be read.
    pub reader: RwLock<Option<Reader>>,
    pub cursors: Arc<Cursors>,
}

impl DiskSnapshot {
    fn read<T>(&self, read: impl FnOnce(&Reader) -> fjall::Result<T>) -> Result<T, Fault> {
        read(self.reader.read().as_ref().ok_or_else(interrupted)?).map_err(|error| self.place.fault(error.into()))
    }
}

fn interrupted() -> Fault {
    Fault::unavailable(
        "the commit that was being read is gone: the read was too slow for what has been written since, \
         a write has failed, or the state was removed; try again",
    )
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

    /// While a snapshot lives, fjall keeps every later write buffer. The tree's own iterator keeps only what it reads.
    fn cursor(&self, end: &[u8]) -> Result<Box<dyn Cursor>, Fault> {
        self.read(|Reader { keyspace, snapshot }| {
            let entries = keyspace.tree.range(..end, snapshot.seqno(), None).map(Guard::into_inner);
            let entries: Arc<Entries> = Arc::new(Mutex::new(Some(Box::new(entries))));
            self.cursors.add(&entries);
            Ok(Box::new(DiskCursor { place: self.place.clone(), entries }) as _)
        })
    }
}

type Entries = Mutex<Option<Box<dyn Iterator<Item = Result<fjall::KvPair, fjall::LsmError>> + Send>>>;

struct DiskCursor {
    place: Arc<Place>,
    entries: Arc<Entries>,
}

impl Cursor for DiskCursor {
    fn advance(&mut self, visit: &mut Visitor<'_>) -> Result<(), Fault> {
        for entry in self.entries.lock().as_mut().ok_or_else(interrupted)? {
            let (key, value) = entry.map_err(|error| self.place.fault(Error::from(error)))?;
            if visit(&key, &value).is_break() {
                break;
            }
        }
        Ok(())
    }
}

/// The cursors of one database. They own tables, so none may outlast it.
#[derive(Default)]
pub struct Cursors(Mutex<Vec<Weak<Entries>>>);

impl Cursors {
    fn add(&self, entries: &Arc<Entries>) {
        let mut cursors = self.0.lock();
        cursors.retain(|cursor| cursor.strong_count() > 0);
        cursors.push(Arc::downgrade(entries));
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().iter().all(|cursor| cursor.strong_count() == 0)
    }

    pub fn interrupt(&self) {
        self.0.lock().drain(..).filter_map(|cursor| cursor.upgrade()).for_each(|entries| *entries.lock() = None);
    }
}
