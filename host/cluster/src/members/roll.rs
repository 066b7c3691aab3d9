//! The records of all nodes as one of them has seen them, and for how long each has stood still.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::Member;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Record {
    pub member: Member,
    pub folder: String,
    pub lease: Duration,
    /// Only its own node raises it, so another's edit does not pass for a sign of life.
    pub renewals: u64,
}

#[derive(Default)]
pub(super) struct Roll {
    /// How far the vault's changes have been read.
    pub position: u64,
    seen: BTreeMap<String, Seen>,
}

struct Seen {
    revision: u64,
    /// None if it was removed.
    record: Option<Record>,
    unchanged_since: Instant,
}

impl Record {
    pub fn pulse(&self) -> (u64, u64) {
        (self.member.id.incarnation, self.renewals)
    }

    pub fn is_held_elsewhere(&self, folder: &str) -> bool {
        self.member.is_up() && self.folder != folder
    }
}

impl Roll {
    /// A read and a write may finish in either order, so the older of two revisions is ignored.
    pub fn note(&mut self, name: &str, revision: u64, record: Option<Record>) {
        let mut unchanged_since = Instant::now();
        if let Some(seen) = self.seen.get(name) {
            if seen.revision >= revision {
                return;
            }
            if seen.record.as_ref().map(Record::pulse) == record.as_ref().map(Record::pulse) {
                unchanged_since = seen.unchanged_since;
            }
        }
        self.seen.insert(name.to_owned(), Seen { revision, record, unchanged_since });
    }

    pub fn get(&self, name: &str) -> Option<(u64, &Record)> {
        let seen = self.seen.get(name)?;
        Some((seen.revision, seen.record.as_ref()?))
    }

    pub fn members(&self) -> Vec<Member> {
        self.seen.values().filter_map(|seen| Some(seen.record.as_ref()?.member.clone())).collect()
    }

    /// Those that are up, and stood still for their whole lease between these two times.
    pub fn silent(&self, from: Instant, until: Instant) -> Vec<(u64, Record)> {
        let silent = self.seen.values().filter_map(|seen| {
            let silence = until.saturating_duration_since(from.max(seen.unchanged_since));
            let record = seen.record.as_ref().filter(|record| record.member.is_up() && silence >= record.lease)?;
            Some((seen.revision, record.clone()))
        });
        silent.collect()
    }
}
