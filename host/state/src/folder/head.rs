//! The number of a topology's last commit, kept outside its database.
//!
//! fjall cuts a journal off where it stops making sense, as it must after a crash, so a database that has
//! lost commits opens as an older one. The head tells the two apart. It is written once a commit is durable
//! and is not synced, so a power cut may leave it behind the database, but never ahead.

use std::{fs::File, io, os::unix::fs::FileExt, path::Path};

use xxhash_rust::xxh3::xxh3_64;

use super::{error::Error, files};

/// The number while the database is being made or removed.
pub const NO_COMMIT: u64 = 0;

pub struct Head {
    file: File,
    pub number: u64,
}

impl Head {
    pub fn create(path: &Path) -> io::Result<()> {
        files::create_whole(path, line(NO_COMMIT).as_bytes())
    }

    /// In place, so that it works on a full disk.
    pub fn reset(path: &Path) -> io::Result<()> {
        let file = File::options().create(true).write(true).truncate(false).open(path)?;
        file.write_all_at(line(NO_COMMIT).as_bytes(), 0)?;
        file.set_len(line(NO_COMMIT).len() as u64)?;
        file.sync_all()
    }

    pub fn open(path: &Path) -> Result<Self, Error> {
        files::expect(path)?;
        let text = files::read_start(path)?;
        let number = text.split(' ').next().and_then(|number| number.parse().ok());
        match number.filter(|&number| line(number) == text) {
            Some(number) => Ok(Self { file: File::options().write(true).open(path)?, number }),
            None => Err(Error::Damaged(format!("{} is corrupt", path.display()))),
        }
    }

    pub fn advance(&mut self, number: u64) -> io::Result<()> {
        self.file.write_all_at(line(number).as_bytes(), 0)?;
        // A database whose head says that it is being made is thrown away, so that must not come back.
        if self.number == NO_COMMIT {
            self.file.sync_all()?;
        }
        self.number = number;
        Ok(())
    }
}

/// Always the same length and within one sector, so that overwriting it is atomic.
fn line(number: u64) -> String {
    format!("{number:020} {:016x}\n", xxh3_64(&number.to_be_bytes()))
}
