//! The data folder: a format stamp, a lock, and a database for each topology.
//!
//! Topologies share no journal, so one's sync, stall or damage never reaches another.

mod backend;
mod database;
mod error;
mod files;
mod head;
mod history;

use std::{
    fs::{self, File, TryLockError},
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::Arc,
};

use arashi_model::{Fault, Store};

use self::{
    backend::{DiskBackend, Place},
    error::Error,
};
use crate::KvStore;

const FORMAT: u32 = 1;
const STAMP_PREFIX: &str = "arashi data folder, format ";

const STAMP: &str = "format";
const LOCK: &str = "lock";
const HEADS: &str = "heads";
const STATE: &str = "state";

/// What a folder may hold and still be empty to its owner.
const CLUTTER: [&str; 4] = ["lost+found", ".DS_Store", ".gitignore", ".gitkeep"];

/// File systems allow 255, and a file's draft has a longer name.
const MAX_FILE_NAME_BYTES: usize = 240;

/// It stays locked until it and all of its stores are dropped.
pub struct DataDir {
    path: PathBuf,
    lock: Arc<File>,
}

impl DataDir {
    /// Sets up a folder that is missing or empty. Refuses any other that is not a whole data folder of this format.
    pub fn open(path: &Path) -> Result<Self, Fault> {
        let lock = lock_and_prepare(path).map_err(|error| error.into_fault(path))?;
        Ok(Self { path: path.to_owned(), lock: Arc::new(lock) })
    }

    /// One topology's store, as of its last commit. Each can be open once at a time.
    pub fn store(&self, topology: &str) -> Result<Arc<dyn Store>, Fault> {
        let name = file_name(topology);
        if name.is_empty() || name.len() > MAX_FILE_NAME_BYTES {
            return Err(Fault::fatal(format!(
                "a data folder cannot hold a topology named {topology:?}; use 1 to {} letters and digits",
                MAX_FILE_NAME_BYTES / 3
            )));
        }
        let place = Place {
            root: self.path.clone(),
            head: self.path.join(HEADS).join(&name),
            database: self.path.join(STATE).join(&name),
        };
        Ok(Arc::new(KvStore::new(Arc::new(DiskBackend::open(place, self.lock.clone())?))))
    }
}

fn lock_and_prepare(path: &Path) -> Result<File, Error> {
    if path.exists() && !path.is_dir() {
        return Err(Error::Refused("is a file; give --data-dir a folder".into()));
    }
    fs::create_dir_all(path)?;
    // Also before locking, so that nothing is left behind in a folder that is refused.
    is_set_up(path)?;
    let lock = File::options().create(true).append(true).open(path.join(LOCK))?;
    lock.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => {
            Error::Refused("is in use by another process; stop it, or use another folder".into())
        }
        TryLockError::Error(error) => error.into(),
    })?;
    if !is_set_up(path)? {
        [HEADS, STATE].iter().try_for_each(|folder| fs::create_dir_all(path.join(folder)))?;
        files::sync_parent(&path.join(STATE))?;
        files::create_whole(&path.join(STAMP), format!("{STAMP_PREFIX}{FORMAT}\n").as_bytes())?;
        files::sync_parent(path)?;
    }
    Ok(lock)
}

/// False for a folder that holds nothing, or only the start of a set-up that was cut short.
fn is_set_up(path: &Path) -> Result<bool, Error> {
    let stamp = match files::read_start(&path.join(STAMP)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return expect_unused(path).map(|()| false),
        stamp => stamp?,
    };
    match stamp.trim_end().strip_prefix(STAMP_PREFIX).and_then(|format| format.parse::<u32>().ok()) {
        Some(FORMAT) => {}
        Some(newer) if newer > FORMAT => {
            return Err(Error::Refused(format!(
                "has format {newer}, which is newer than format {FORMAT} of this version; open it with a newer arashi"
            )));
        }
        _ => return Err(Error::Damaged(format!("its file `{STAMP}` names no format version"))),
    }
    [HEADS, STATE].iter().try_for_each(|folder| files::expect(&path.join(folder)))?;
    Ok(true)
}

fn expect_unused(path: &Path) -> Result<(), Error> {
    let mut foreign = Vec::new();
    for entry in fs::read_dir(path)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if [HEADS, STATE].contains(&&*name) && entry.path().is_dir() {
            if fs::read_dir(entry.path())?.next().is_some() {
                return Err(Error::Damaged(format!("it holds `{name}`, but its file `{STAMP}` is missing")));
            }
        } else if name != LOCK && entry.path() != files::draft(&path.join(STAMP)) && !CLUTTER.contains(&&*name) {
            foreign.push(name);
        }
    }
    match foreign.iter().min() {
        Some(name) => Err(Error::Refused(format!(
            "is not empty and not an arashi data folder: it holds {name:?} and no file `{STAMP}`; \
             give --data-dir a new or empty folder"
        ))),
        None => Ok(()),
    }
}

/// Capitals are escaped too, because some file systems ignore case.
fn file_name(topology: &str) -> String {
    let escape = |byte| match byte {
        b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' => char::from(byte).to_string(),
        _ => format!("%{byte:02x}"),
    };
    topology.bytes().map(escape).collect()
}
