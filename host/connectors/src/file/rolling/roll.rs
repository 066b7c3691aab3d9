//! The files of a sink that rolls. Everything here blocks.
//!
//! A file is synced, then the ledger says so, and only then is the file renamed. So whatever a crash interrupts, the
//! ledger tells how much of the hidden file to keep, and whether the one before it still needs its name.

use std::{
    fs::{File, TryLockError},
    io::{self, ErrorKind},
    os::unix::fs::{FileExt, MetadataExt},
    path::PathBuf,
    sync::Arc,
    thread,
    time::Duration,
};

use arashi_model::{Clock, Fault, FaultKind, Level, Log, SystemClock, micros};
use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, OpenOptions};
use tokio::sync::OwnedSemaphorePermit;
use xxhash_rust::xxh3::xxh3_64;

use super::{Limits, ledger::Ledger, names::Names};
use crate::{
    file::{Location, granted, output::unwritable},
    format::Envelope,
};

/// The run before this one may still be letting go.
const LOCK_TRIES: usize = 20;
const LOCK_PAUSE: Duration = Duration::from_millis(50);

/// Row `n` is number `first + n` of its series, and its bytes stop at `ends[n]`.
pub struct Records {
    pub series: String,
    pub first: u64,
    pub settled: u64,
    pub bytes: Vec<u8>,
    pub ends: Vec<usize>,
}

pub struct Roll {
    path: PathBuf,
    folder: Dir,
    names: Names,
    limits: Limits,
    envelope: Envelope,
    ledger: Ledger,
    ledger_file: File,
    /// Made at its first row.
    file: Option<File>,
    is_synced: bool,
    /// After a failed sync the kernel may drop the pages, and report the next as a success. So nothing follows one.
    broken: Option<Fault>,
    log: Arc<Log>,
    _places: Option<OwnedSemaphorePermit>,
}

impl Roll {
    pub fn open(location: &Location, limits: Limits, envelope: Envelope, log: Arc<Log>) -> Result<Self, Fault> {
        let (path, _places) = (location.path.clone(), location.take_places(3)?);
        let failed = |error| unwritable(&path, &error);
        let (Some(parent), Some(names)) = (path.parent(), Names::of(&path)) else {
            return Err(failed(io::Error::other("it is a folder; end `path` with a name such as `events.jsonl`")));
        };
        let folder = location.at(parent).open_folder().map_err(failed)?;
        let ledger_file = open(&folder, &names.ledger()).map_err(failed)?;
        let is_taken = || matches!(ledger_file.try_lock(), Err(TryLockError::WouldBlock));
        if (0..LOCK_TRIES).all(|_| is_taken().then(|| thread::sleep(LOCK_PAUSE)).is_some()) {
            return Err(failed(io::Error::other("another sink is writing it; give each sink a path of its own")));
        }
        let ledger = Ledger::read(&ledger_file).map_err(failed)?.unwrap_or_default();
        let (file, is_synced, broken) = (None, true, None);
        let mut roll =
            Self { path, folder, names, limits, envelope, ledger, ledger_file, file, is_synced, broken, log, _places };
        roll.attempt(Self::recover)?;
        Ok(roll)
    }

    fn recover(&mut self) -> io::Result<()> {
        let (number, bytes) = (self.ledger.number, self.ledger.bytes);
        if number > 1 && self.folder.exists(self.names.hidden(number - 1)) {
            self.publish(number - 1)?;
        }
        if bytes == 0 {
            self.folder.remove_file(self.names.hidden(number)).ok();
            self.ledger.number = number.max(self.names.first_free(&self.folder)?);
            return self.store();
        }
        let file = open(&self.folder, &self.names.hidden(number))?;
        if file.metadata()?.len() < bytes {
            return Err(io::Error::other(format!(
                "{} should have {bytes} bytes of rows, but was deleted or truncated; put it back, or delete {} to go \
                 on without them",
                self.names.hidden(number),
                self.names.ledger()
            )));
        }
        file.set_len(bytes)?;
        self.file = Some(file);
        if self.ledger.opening == xxh3_64(&self.envelope.opening) { Ok(()) } else { self.roll() }
    }

    fn attempt(&mut self, work: impl FnOnce(&mut Self) -> io::Result<()>) -> Result<(), Fault> {
        self.broken.clone().map_or(Ok(()), Err)?;
        let result = work(self).map_err(|error| unwritable(&self.path, &error));
        self.broken = result.clone().err().filter(|fault| fault.kind == FaultKind::Fatal);
        result
    }

    pub fn write(&mut self, records: &Records) -> Result<(), Fault> {
        self.attempt(|roll| {
            let mark = roll.ledger.mark(&records.series);
            if records.first < mark.settled {
                let warning = "the data folder is older than the files, so rows that they have may be written again";
                roll.log.write(Level::Warn, 0, warning);
                mark.next = records.first;
            }
            mark.settled = records.settled;
            let written = mark.next.saturating_sub(records.first);
            let mut row = written.min(records.ends.len() as u64) as usize;
            while row < records.ends.len() {
                let start = row.checked_sub(1).map_or(0, |last| records.ends[last]);
                let fitting = records.ends[row..].partition_point(|&end| (end - start) as u64 <= roll.room());
                if fitting == 0 && roll.ledger.bytes > 0 {
                    roll.roll()?;
                    continue;
                }
                row += fitting.max(1);
                roll.append(records.bytes[start..records.ends[row - 1]].to_vec())?;
                roll.ledger.mark(&records.series).next = records.first + row as u64;
            }
            Ok(())
        })
    }

    fn room(&self) -> u64 {
        let taken = self.ledger.bytes.max(self.envelope.opening.len() as u64) + self.envelope.closing.len() as u64;
        self.limits.bytes.map_or(u64::MAX, |limit| limit.saturating_sub(taken))
    }

    fn append(&mut self, mut records: Vec<u8>) -> io::Result<()> {
        self.is_synced = false;
        if records.is_empty() {
            return Ok(());
        }
        let file = match &mut self.file {
            Some(file) => file,
            none => {
                let file = open(&self.folder, &self.names.hidden(self.ledger.number))?;
                granted::sync(&self.folder).map_err(io::Error::other)?;
                (self.ledger.opening, self.ledger.closing) =
                    (xxh3_64(&self.envelope.opening), self.envelope.closing.clone());
                self.ledger.begun_at = SystemClock.now();
                none.insert(file)
            }
        };
        self.envelope.fit(&mut records, self.ledger.bytes);
        // What a failed write leaves past the ledger's length is written over, or cut off.
        file.write_all_at(&records, self.ledger.bytes)?;
        self.ledger.bytes += records.len() as u64;
        Ok(())
    }

    pub fn sync(&mut self) -> Result<(), Fault> {
        self.attempt(|roll| {
            if roll.is_synced {
                return Ok(());
            }
            roll.file.iter().try_for_each(sync)?;
            roll.store()
        })
    }

    fn store(&mut self) -> io::Result<()> {
        self.ledger.write(&self.ledger_file)?;
        sync(&self.ledger_file)?;
        self.is_synced = true;
        Ok(())
    }

    /// Says how long the file has left, if it has rows.
    pub fn roll_if_old(&mut self) -> Option<Duration> {
        let due = self.ledger.begun_at.saturating_add(micros(self.limits.age.filter(|_| self.ledger.bytes > 0)?));
        let left = u64::try_from(due.saturating_sub(SystemClock.now())).ok().filter(|&left| left > 0);
        if left.is_none() {
            self.roll_or_warn();
        }
        left.map(Duration::from_micros)
    }

    fn roll_or_warn(&mut self) {
        if self.broken.is_none()
            && let Err(fault) = self.attempt(Self::roll)
        {
            self.log.write(Level::Warn, 0, &format!("the last file keeps its hidden name for now: {fault}"));
        }
    }

    fn roll(&mut self) -> io::Result<()> {
        let (number, bytes) = (self.ledger.number, self.ledger.bytes);
        let Some(file) = self.file.as_ref().filter(|_| bytes > 0) else { return Ok(()) };
        file.write_all_at(&self.ledger.closing, bytes)?;
        file.set_len(bytes + self.ledger.closing.len() as u64)?;
        sync(file)?;
        (self.ledger.number, self.ledger.bytes, self.file) = (number.saturating_add(1), 0, None);
        // There is no way back from here, so even a full disk is the end.
        self.store().and_then(|()| self.publish(number)).map_err(io::Error::other)
    }

    fn publish(&self, number: u64) -> io::Result<()> {
        let name = self.names.complete(number);
        if self.folder.symlink_metadata(&name).is_ok() {
            return Err(io::Error::other(format!("{name} is in the way of the next file; move it away")));
        }
        self.folder.rename(self.names.hidden(number), &self.folder, name)?;
        granted::sync(&self.folder)
    }
}

/// When the topology ends or is stopped, its last file is complete too.
impl Drop for Roll {
    fn drop(&mut self) {
        self.roll_or_warn();
    }
}

fn open(folder: &Dir, name: &str) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.read(true).write(true).create(true).follow(FollowSymlinks::No).nonblock(true);
    let file = folder.open_with(name, &options)?.into_std();
    file.metadata()?.is_file().then_some(file).ok_or_else(|| io::Error::other(format!("{name} is not a regular file")))
}

/// Its error is never of a kind that is waited out.
fn sync(file: &File) -> io::Result<()> {
    if file.metadata()?.nlink() == 0 {
        return Err(io::Error::new(ErrorKind::NotFound, "a hidden file of the sink was deleted while it was in use"));
    }
    file.sync_data().map_err(io::Error::other)
}
