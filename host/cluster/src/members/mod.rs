//! Who is in the cluster.
//!
//! Each name has one record, which its node rewrites to renew its lease. Whoever sees it unchanged for a whole lease
//! marks it as lapsed by compare-and-set, which a late renewal defeats. So all nodes agree on a death, and no two
//! clocks are ever compared.

mod lease;
mod register;
mod roll;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, fmt, time::Duration};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

pub(crate) use self::lease::Lease;

/// One life of a node.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeId {
    pub name: String,
    /// It grows with each start under this name.
    pub incarnation: u64,
}

impl NodeId {
    pub const MAX_NAME_BYTES: usize = 63;

    /// A name is a part of NATS subjects.
    pub fn check_name(name: &str) -> Result<(), String> {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
        if (1..=Self::MAX_NAME_BYTES).contains(&name.len()) && name.bytes().all(is_allowed) {
            return Ok(());
        }
        Err(format!("a node's name is 1 to {} letters, digits, `-` or `_`", Self::MAX_NAME_BYTES))
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name)
    }
}

/// What a node joins as.
#[derive(Clone, Debug)]
pub struct Applicant {
    pub name: String,
    /// Marks its data folder. A folder is locked by its user, so whoever had this mark before has ended.
    pub folder: String,
    pub lease: Duration,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub id: NodeId,
    pub cores: usize,
    pub version: String,
    pub presence: Presence,
    /// An operator wants it empty. That outlasts a restart.
    pub is_draining: bool,
    /// It has been told to stop.
    pub is_leaving: bool,
    /// What it has advertised.
    pub notes: BTreeMap<String, serde_json::Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Presence {
    Up,
    /// It let its lease run out. If it was only paused or cut off, it will be up again.
    Lapsed,
    Left,
}

impl Member {
    pub fn is_up(&self) -> bool {
        self.presence == Presence::Up
    }

    pub fn takes_work(&self) -> bool {
        self.is_up() && !self.is_draining && !self.is_leaving
    }

    pub fn note<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        T::deserialize(self.notes.get(key)?).ok()
    }
}
