//! What the file system says of a file.

use std::{
    fs::Metadata,
    os::unix::fs::MetadataExt,
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};

/// The device is left out, because its number can change at a reboot.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity {
    inode: u64,
    /// Tells a reused inode apart, where the file system records it.
    born: Option<Duration>,
}

impl Identity {
    pub fn of(metadata: &Metadata) -> Self {
        let born = metadata.created().ok().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
        Self { inode: metadata.ino(), born }
    }
}

/// While it stays the same, so does the file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    pub identity: Identity,
    pub length: u64,
    pub modified: SystemTime,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        let modified = metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH);
        Self { identity: Identity::of(metadata), length: metadata.len(), modified }
    }

    pub fn is_older_than(&self, age: Duration) -> bool {
        self.modified.elapsed().is_ok_and(|elapsed| elapsed >= age)
    }
}
