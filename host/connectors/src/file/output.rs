//! The file behind a sink. Everything here blocks.
//!
//! It is cut back only when it is surely the file that the position was taken from: the same inode,
//! with the same bytes. A duplicate can be cleaned up afterwards, and someone else's data cannot.

use std::{
    fs::{Metadata, TryLockError},
    io::{self, ErrorKind, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use arashi_model::{Fault, Level, Log};
use serde::{Deserialize, Serialize};

use super::{
    location::{Location, OpenFile},
    trail::{Mark, Trail},
};
use crate::position;

/// What becomes of a file's contents when the sink has no stored position.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Append,
    Overwrite,
}

#[derive(Serialize, Deserialize)]
struct Position {
    mark: Mark,
    identity: Identity,
}

/// The device is left out, because its number can change at a reboot.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Identity {
    inode: u64,
    /// Tells a reused inode apart, where the file system records it.
    born: Option<Duration>,
}

impl Identity {
    fn of(metadata: &Metadata) -> Self {
        let born = metadata.created().ok().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
        Self { inode: metadata.ino(), born }
    }
}

pub struct OutputFile {
    path: PathBuf,
    file: OpenFile,
    identity: Identity,
    /// Covers the whole file, once it has been cut.
    trail: Trail,
    /// The cut waits for the first write or sync, so a topology that opens the sink and then fails to start
    /// leaves the file as it was.
    needs_cut: bool,
    log: Arc<Log>,
}

impl OutputFile {
    pub fn open(location: &Location, mode: Mode, stored: Option<&[u8]>, log: Arc<Log>) -> Result<Self, Fault> {
        let stored = stored.map(position::decode).transpose()?;
        let path = location.path.clone();
        let failed = |error| unwritable(&path, &error);
        let file = location.open(failed)?;
        // Where the file system has no locks, the file is written without one.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(failed(io::Error::other("another sink is writing it; give each sink a file of its own")));
        }
        let metadata = file.metadata().map_err(failed)?;
        let mut output =
            Self { path, file, identity: Identity::of(&metadata), trail: Trail::default(), needs_cut: false, log };
        let keep_bytes = match stored {
            Some(position) => output.bytes_to_keep(&position, metadata.len())?,
            None if mode == Mode::Overwrite => 0,
            None => metadata.len(),
        };
        output.needs_cut = keep_bytes < metadata.len();
        output.trail = Trail::read(&output.file, keep_bytes).map_err(|error| output.failed(&error))?;
        Ok(output)
    }

    fn bytes_to_keep(&self, stored: &Position, file_bytes: u64) -> Result<u64, Fault> {
        let committed = stored.mark.bytes;
        let same_start = Trail::find(&self.file, stored.mark).map_err(|error| self.failed(&error))?.is_some();
        if same_start && file_bytes == committed {
            return Ok(file_bytes);
        }
        if same_start && stored.identity == self.identity {
            self.warn(&format!("is cut back from {file_bytes} to {committed} bytes, its length at the last commit"));
            return Ok(committed);
        }
        if same_start && committed > 0 {
            return Err(Fault::fatal(format!(
                "{} is a copy of the file that was being written, and goes on past the {committed} bytes that were \
                 committed; cut it back with `truncate -s {committed}`, or move it away to start a new file",
                self.path.display()
            )));
        }
        self.warn(&format!(
            "is not the file that had {committed} bytes at the last commit, or was truncated or changed since; \
             new rows are appended to it, and earlier ones are not written again"
        ));
        Ok(file_bytes)
    }

    /// Appends all of `lines`, or nothing.
    pub fn append(&mut self, mut lines: Vec<u8>) -> Result<(), Fault> {
        self.cut()?;
        self.notice_changes()?;
        if self.trail.ends_mid_line() {
            lines.insert(0, b'\n');
        }
        if let Err(error) = (&*self.file).write_all(&lines) {
            let path = self.path.display();
            let stuck = |undo| Fault::fatal(format!("cannot write {path}: {error}; nor undo the write: {undo}"));
            self.file.set_len(self.trail.bytes()).map_err(stuck)?;
            return Err(self.failed(&error));
        }
        self.trail.extend(&lines);
        Ok(())
    }

    fn cut(&mut self) -> Result<(), Fault> {
        if self.needs_cut {
            self.file.set_len(self.trail.bytes()).map_err(|error| self.failed(&error))?;
            self.needs_cut = false;
        }
        Ok(())
    }

    fn notice_changes(&mut self) -> Result<(), Fault> {
        let metadata = self.file.metadata().map_err(|error| self.failed(&error))?;
        if metadata.nlink() == 0 {
            return Err(Fault::fatal(format!("{} was deleted while it was being written", self.path.display())));
        }
        if metadata.len() != self.trail.bytes() {
            self.warn("was truncated or written by another program; new rows are appended to it");
            self.trail = Trail::read(&self.file, metadata.len()).map_err(|error| self.failed(&error))?;
        }
        Ok(())
    }

    /// Makes the file durable, and gives its position.
    pub fn sync(&mut self) -> Result<Vec<u8>, Fault> {
        self.cut()?;
        // Never tried again: after a failed sync the kernel may drop the pages, and report the next as a success.
        self.file.sync_data().map_err(|error| Fault::fatal(format!("cannot sync {}: {error}", self.path.display())))?;
        Ok(position::encode(&Position { mark: self.trail.mark(), identity: self.identity }))
    }

    fn warn(&self, what: &str) {
        self.log.write(Level::Warn, 0, &format!("{} {what}", self.path.display()));
    }

    fn failed(&self, error: &io::Error) -> Fault {
        unwritable(&self.path, error)
    }
}

fn unwritable(path: &Path, error: &io::Error) -> Fault {
    let message = format!("cannot write {}: {error}", path.display());
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
            Fault::unavailable(format!("the disk is full: {message}"))
        }
        _ => Fault::fatal(message),
    }
}
