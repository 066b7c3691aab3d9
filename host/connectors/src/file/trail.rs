//! Knows a file again by the bytes at the two ends of the part that has been read or written.
//!
//! A name can pass to another file and an inode can be reused, while hashing every byte would make
//! a restart as slow as the first run.

use std::{fs::File, io, os::unix::fs::FileExt};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// Part of the stored format: a mark's hash covers this much at each end.
pub const END_BYTES: usize = 4096;

/// The stored summary of a file's first `bytes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub bytes: u64,
    hash: u64,
}

impl Mark {
    pub fn of(bytes: &[u8]) -> Self {
        let mut trail = Trail::default();
        trail.extend(bytes);
        trail.mark()
    }

    pub fn is_start_of(self, bytes: &[u8]) -> bool {
        bytes.get(..self.bytes as usize).is_some_and(|start| Self::of(start) == self)
    }
}

#[derive(Clone, Default)]
pub struct Trail {
    bytes: u64,
    head: Vec<u8>,
    tail: Vec<u8>,
}

impl Trail {
    /// The trail of a file's first `bytes`, which it must have.
    pub fn read(file: &File, bytes: u64) -> io::Result<Self> {
        let end_bytes = bytes.min(END_BYTES as u64);
        let (mut head, mut tail) = (vec![0; end_bytes as usize], vec![0; end_bytes as usize]);
        file.read_exact_at(&mut head, 0)?;
        file.read_exact_at(&mut tail, bytes - end_bytes)?;
        Ok(Self { bytes, head, tail })
    }

    /// The trail up to `mark`, if the file still starts with what was marked.
    pub fn find(file: &File, mark: Mark) -> io::Result<Option<Self>> {
        match Self::read(file, mark.bytes) {
            Ok(trail) => Ok((trail.mark() == mark).then_some(trail)),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn extend(&mut self, next: &[u8]) {
        self.bytes += next.len() as u64;
        self.head.extend_from_slice(&next[..next.len().min(END_BYTES - self.head.len())]);
        self.tail.extend_from_slice(&next[next.len().saturating_sub(END_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(END_BYTES));
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The mark of its first bytes alone.
    pub fn start(&self) -> Mark {
        Mark { bytes: self.head.len() as u64, hash: xxh3_64_with_seed(&self.head, xxh3_64(&self.head)) }
    }

    pub fn ends_mid_line(&self) -> bool {
        self.tail.last().is_some_and(|&last| last != b'\n')
    }

    pub fn mark(&self) -> Mark {
        Mark { bytes: self.bytes, hash: xxh3_64_with_seed(&self.tail, xxh3_64(&self.head)) }
    }
}
