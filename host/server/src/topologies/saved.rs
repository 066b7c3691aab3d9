//! What is kept of a topology: one record that says which revision is current, and each revision.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::outline::Outline;
use crate::api::{Phase, TopologySource, TopologySummary};

pub(super) const MAX_REVISIONS: usize = 20;
/// These two bound a record, which is kept in memory.
pub(super) const MAX_HEADING_BYTES: usize = 64 << 10;
pub(super) const MAX_REASON_BYTES: usize = 4096;

/// The status that a restart brings it back to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Standing {
    Active,
    Inactive,
    Finished,
    Halted(String),
    Killed,
    /// Its store and files are to be removed.
    Deleted,
    /// Its first revision has not started yet.
    #[default]
    Unborn,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Record {
    pub status: Standing,
    pub revision: u64,
    /// A switch that was begun. It has happened if the store has its id.
    pub next: Option<Next>,
    pub revisions: BTreeMap<u64, Heading>,
    #[serde(default, skip_serializing_if = "Wishes::is_empty")]
    pub wishes: Wishes,
}

/// Where in a cluster its last deploy asked for it to run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Wishes {
    pub node: Option<String>,
    pub nodes: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Next {
    pub id: u64,
    pub revision: u64,
    pub status: Standing,
    /// Whether the revision was made for this switch.
    pub is_new: bool,
    #[serde(default, skip_serializing_if = "Wishes::is_empty")]
    pub wishes: Wishes,
}

/// What is known of a revision without planning it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Heading {
    pub previous: Option<u64>,
    pub deployed_at: String,
    pub guarantee: String,
    pub tasks: usize,
    pub queries: Vec<String>,
    pub plugins: BTreeMap<String, String>,
    pub parallelism: BTreeMap<String, usize>,
    /// The size of its file.
    pub bytes: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Revision {
    pub source: TopologySource,
    pub parallelism: BTreeMap<String, usize>,
    pub outline: Outline,
}

impl Wishes {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Revision {
    pub fn bytes(&self) -> u64 {
        json_bytes(self) as u64
    }
}

impl Heading {
    pub fn is_in_bounds(&self) -> bool {
        json_bytes(self) <= MAX_HEADING_BYTES
    }
}

impl Record {
    pub fn exists(&self) -> bool {
        !matches!(self.status, Standing::Unborn | Standing::Deleted)
    }

    /// Whether it counts against quotas, and has its queries' names.
    pub fn is_alive(&self) -> bool {
        self.exists() && self.status != Standing::Killed
    }

    pub fn heading(&self) -> Option<&Heading> {
        self.revisions.get(&self.revision)
    }

    /// As far as the record tells.
    pub fn summary(&self, name: &str) -> TopologySummary {
        let (status, reason) = match &self.status {
            Standing::Active => (Phase::Active, None),
            Standing::Inactive => (Phase::Inactive, None),
            Standing::Finished => (Phase::Finished, None),
            Standing::Halted(reason) => (Phase::Halted, Some(reason.clone())),
            Standing::Killed => (Phase::Killed, None),
            Standing::Deleted | Standing::Unborn => (Phase::Deleted, None),
        };
        let Heading { deployed_at, guarantee, tasks, queries, .. } = self.heading().cloned().unwrap_or_default();
        let (name, revision, waiting, nodes) = (name.to_owned(), self.revision, Vec::new(), Vec::new());
        TopologySummary { name, status, reason, waiting, revision, deployed_at, guarantee, tasks, queries, nodes }
    }

    pub fn plugins(&self) -> impl Iterator<Item = String> {
        self.revisions.values().flat_map(|heading| heading.plugins.values().cloned())
    }

    pub fn own_bytes(&self) -> usize {
        json_bytes(self)
    }

    /// With the files of its revisions.
    pub fn bytes(&self) -> u64 {
        self.revisions.values().fold(self.own_bytes() as u64, |sum, heading| sum.saturating_add(heading.bytes))
    }

    /// Completes or forgets the switch that was begun, and lets the oldest revisions go.
    pub fn settle(&mut self, has_happened: bool) {
        match self.next.take() {
            Some(next) if has_happened => {
                (self.revision, self.status, self.wishes) = (next.revision, next.status, next.wishes);
            }
            Some(next) if next.is_new => drop(self.revisions.remove(&next.revision)),
            _ => {}
        }
        let needed = [Some(self.revision), self.heading().and_then(|heading| heading.previous)];
        let spare = self.revisions.keys().copied().filter(|number| !needed.contains(&Some(*number)));
        let surplus: Vec<_> = spare.take(self.revisions.len().saturating_sub(MAX_REVISIONS)).collect();
        self.revisions.retain(|number, _| !surplus.contains(number));
    }
}

/// All that a backup keeps of a topology, beside its store.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Saved {
    pub(super) name: String,
    pub(super) record: Record,
    pub(super) revisions: BTreeMap<u64, Revision>,
}

impl Saved {
    pub fn name(&self) -> &str {
        &self.name
    }

    /// That of its current revision.
    pub fn source(&self) -> Option<&TopologySource> {
        self.revisions.get(&self.record.revision).map(|revision| &revision.source)
    }

    pub fn deactivate(&mut self) {
        if self.record.status == Standing::Active {
            self.record.status = Standing::Inactive;
        }
    }

    /// The hashes of the components that its revisions use.
    pub fn plugins(&self) -> BTreeSet<String> {
        self.record.plugins().collect()
    }
}

fn json_bytes(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}
