//! The stored position of a file that is read, or of one part of it.

use arashi_model::{Chunk, Fault, Positions};
use serde::{Deserialize, Serialize};

use super::{
    stamp::{Identity, Stamp},
    trail::{Mark, Trail},
};
use crate::{format::Progress, position};

/// Its marks are of the contents, unpacked, so they still hold once a log has been compressed.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Bookmark {
    pub mark: Mark,
    pub progress: Progress,
    /// Of the first bytes alone, which can be checked without unpacking all the others.
    pub start: Mark,
    pub identity: Identity,
    /// How much was known to be left.
    pub unread_bytes: u64,
    pub rest: Rest,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rest {
    Wanted,
    /// A compressed file was read to its end. The mark is of all its packed bytes.
    Spent(Mark),
    /// An old log that is not input. It is kept track of, so as not to be taken for new under another name.
    PassedOver,
}

impl Bookmark {
    pub fn at_start(stamp: Stamp) -> Self {
        let (mark, progress) = (Trail::default().mark(), Progress::default());
        Self { mark, progress, start: mark, identity: stamp.identity, unread_bytes: stamp.length, rest: Rest::Wanted }
    }

    pub fn find(positions: &Positions, partition: &str) -> Result<Option<Self>, Fault> {
        positions.get(partition).map(|bytes| position::decode(bytes)).transpose()
    }

    /// A chunk that only stores it.
    pub fn chunk(&self, partition: &str) -> Chunk {
        Chunk { partition: partition.to_owned(), position: Some(position::encode(self)), ..Chunk::default() }
    }
}
