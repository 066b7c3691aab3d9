//! The file behind a sink. Everything here blocks.
//!
//! It is cut back only when it is surely the file that the position was taken from: the same inode,
//! with the same bytes. A duplicate can be cleaned up afterwards, and someone else's data cannot.

use std::{
    fs::TryLockError,
    io::{self, ErrorKind, Write},
    os::unix::fs::{FileExt, MetadataExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use arashi_model::{Fault, Level, Log};
use serde::{Deserialize, Serialize};

use super::{
    location::{Location, OpenFile},
    stamp::Identity,
    trail::{Mark, Trail},
};
use crate::{format::Envelope, position};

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

pub struct OutputFile {
    path: PathBuf,
    file: OpenFile,
    identity: Identity,
    envelope: Envelope,
    /// Covers the whole file, once it has been cut, but for its closing.
    trail: Trail,
    /// The cut waits for the first write or sync, so a topology that opens the sink and then fails to start
    /// leaves the file as it was.
    needs_cut: bool,
    log: Arc<Log>,
}

impl OutputFile {
    pub fn open(
        location: &Location,
        mode: Mode,
        envelope: Envelope,
        stored: Option<&[u8]>,
        log: Arc<Log>,
    ) -> Result<Self, Fault> {
        let stored = stored.map(position::decode).transpose()?;
        let path = location.path.clone();
        let failed = |error| unwritable(&path, &error);
        let file = location.open(failed)?;
        // Where the file system has no locks, the file is written without one.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(failed(io::Error::other("another sink is writing it; give each sink a file of its own")));
        }
        let metadata = file.metadata().map_err(failed)?;
        let mut output = Self {
            path,
            file,
            identity: Identity::of(&metadata),
            envelope,
            trail: Trail::default(),
            needs_cut: false,
            log,
        };
        let keep_bytes = match stored {
            Some(position) => output.bytes_to_keep(&position, metadata.len())?,
            None if mode == Mode::Overwrite => 0,
            None => output.bytes_to_append_to(metadata.len())?,
        };
        output.needs_cut = keep_bytes < metadata.len();
        output.trail = Trail::read(&output.file, keep_bytes).map_err(|error| output.failed(&error))?;
        Ok(output)
    }

    fn bytes_to_keep(&self, stored: &Position, file_bytes: u64) -> Result<u64, Fault> {
        let committed = stored.mark.bytes;
        let same_start = Trail::find(&self.file, stored.mark).map_err(|error| self.failed(&error))?.is_some();
        if same_start && committed > 0 && !self.has_at(&self.envelope.opening, 0) {
            return Err(Fault::fatal(format!(
                "{} has another header or format than this sink now writes; move it away, or change `path`",
                self.path.display()
            )));
        }
        if same_start && (committed..=committed + self.envelope.closing.len() as u64).contains(&file_bytes) {
            return Ok(committed);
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
        self.bytes_to_append_to(file_bytes)
    }

    fn has_at(&self, wanted: &[u8], offset: u64) -> bool {
        let mut found = vec![0; wanted.len()];
        self.file.read_exact_at(&mut found, offset).is_ok() && found == wanted
    }

    /// Rows must not go under another header, or after the end of an array.
    fn bytes_to_append_to(&self, file_bytes: u64) -> Result<u64, Fault> {
        let Envelope { opening, closing, .. } = &self.envelope;
        let keep_bytes = file_bytes.saturating_sub(closing.len() as u64);
        if file_bytes == 0 || (self.has_at(opening, 0) && self.has_at(closing, keep_bytes)) {
            return Ok(keep_bytes);
        }
        Err(Fault::fatal(format!(
            "{} has another header or format than this sink writes, so rows cannot be added to it; \
             move it away, or set `mode: overwrite`",
            self.path.display()
        )))
    }

    /// Appends all of `records`, or nothing.
    pub fn append(&mut self, mut records: Vec<u8>) -> Result<(), Fault> {
        self.notice_changes()?;
        self.envelope.fit(&mut records, self.trail.bytes());
        if self.envelope.has_lines && self.trail.ends_mid_line() {
            records.insert(0, b'\n');
        }
        self.write(&records)?;
        self.trail.extend(&records);
        Ok(())
    }

    fn write(&self, bytes: &[u8]) -> Result<(), Fault> {
        if let Err(error) = (&*self.file).write_all(bytes) {
            let path = self.path.display();
            let stuck = |undo| Fault::fatal(format!("cannot write {path}: {error}; nor undo the write: {undo}"));
            self.file.set_len(self.trail.bytes()).map_err(stuck)?;
            return Err(self.failed(&error));
        }
        Ok(())
    }

    fn cut(&mut self) -> Result<(), Fault> {
        if self.needs_cut {
            let cut = || self.file.set_len(self.trail.bytes().min(self.file.metadata()?.len()));
            cut().map_err(|error| self.failed(&error))?;
            self.needs_cut = false;
        }
        Ok(())
    }

    fn notice_changes(&mut self) -> Result<(), Fault> {
        self.cut()?;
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
        if self.trail.bytes() == 0 && !self.envelope.opening.is_empty() {
            self.append(Vec::new())?;
        }
        self.write(&self.envelope.closing)?;
        self.needs_cut = !self.envelope.closing.is_empty();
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

pub fn unwritable(path: &Path, error: &io::Error) -> Fault {
    let message = format!("cannot write {}: {error}", path.display());
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
            Fault::unavailable(format!("the disk is full: {message}"))
        }
        _ => Fault::fatal(message),
    }
}
