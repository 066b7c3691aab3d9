//! The messages of a commit log. Each names the hash of the one before, and the last says where all else is.

use arashi_model::Fault;
use serde::{Deserialize, Serialize};

use crate::vault::{packing, pages::Pages, stream::Message};

/// An entry, or by default the start of the log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// Entries count from 1, with no gaps.
    pub number: u64,
    pub sequence: u64,
    pub hash: u128,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Header {
    pub number: u64,
    pub previous: u128,
    /// Each leader has its own.
    pub term: u64,
    /// What it would cost to replay the whole log, up to here.
    pub weight: u64,
    /// The newest.
    pub snapshot: Option<Snapshot>,
    /// The commit, if it is too large to follow the header. An entry need not have one.
    pub pages: Option<Pages>,
}

/// The whole store as of one entry.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub of: Position,
    /// That of its entry.
    pub weight: u64,
    pub bytes: u64,
    /// Snapshots take turns at two.
    pub slot: u8,
    pub pages: Pages,
}

#[derive(Clone, Default)]
pub struct Head {
    pub position: Position,
    pub header: Header,
}

impl Head {
    /// Also gives what follows the header.
    pub fn parse(message: &Message) -> Result<(Self, Vec<u8>), Fault> {
        let Message { subject, sequence, payload } = message;
        let (header, body): (Header, _) = packing::unpack(message)
            .ok_or_else(|| damaged(&format!("message {sequence} of `{subject}` does not match its checksum")))?;
        let position = Position { number: header.number, sequence: *sequence, hash: packing::checksum(payload) };
        Ok((Self { position, header }, body))
    }

    /// For an entry after this one.
    pub fn next(&self, weight: u64) -> Header {
        Header {
            number: self.position.number + 1,
            previous: self.position.hash,
            weight: self.header.weight + weight,
            pages: None,
            ..self.header.clone()
        }
    }
}

const DAMAGED: &str = "the topology's state in NATS is damaged";

/// Unlike damage to a node's copy, this is not mended by fetching it again.
pub fn tells_of_damaged_log(reason: &str) -> bool {
    reason.contains(DAMAGED)
}

pub fn damaged(cause: &str) -> Fault {
    Fault::fatal(format!(
        "{DAMAGED}: {cause}; restore NATS's data, or delete the topology with its state and restore it from a backup"
    ))
}
