//! A topology's files: one record that says which revision is current, and a file for each revision.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::{self, ErrorKind},
    path::PathBuf,
};

use arashi_engine::admin;
use arashi_model::Store;
use serde::{Deserialize, Serialize};

use super::outline::Outline;
use crate::{ApiError, api::TopologySource, files, tenants::Tenant};

pub(super) const MAX_REVISIONS: usize = 20;
/// These two bound a record, which is kept in memory.
pub(super) const MAX_HEADING_BYTES: usize = 64 << 10;
pub(super) const MAX_REASON_BYTES: usize = 4096;
const RECORD: &str = "topology.json";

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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Record {
    pub status: Standing,
    pub revision: u64,
    /// A switch that was begun. It has happened if the store has its id.
    pub next: Option<Next>,
    pub revisions: BTreeMap<u64, Heading>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Next {
    pub id: u64,
    pub revision: u64,
    pub status: Standing,
    /// Whether the revision was made for this switch.
    pub is_new: bool,
}

/// What is known of a revision without planning it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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
            Some(next) if has_happened => (self.revision, self.status) = (next.revision, next.status),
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

/// All of its methods block.
#[derive(Clone)]
pub(super) struct Folder(PathBuf);

impl Folder {
    pub fn new(tenant: &Tenant, topology: &str) -> Self {
        Self(Self::parent(tenant).join(topology))
    }

    pub fn parent(tenant: &Tenant) -> PathBuf {
        tenant.folder().join("topologies")
    }

    pub fn create(&self) -> io::Result<()> {
        files::create_folder(&self.0)
    }

    pub fn remove(&self) -> io::Result<()> {
        match fs::remove_dir_all(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.and_then(|()| self.0.parent().map_or(Ok(()), files::sync_folder)),
        }
    }

    pub fn write_record(&self, record: &Record) -> io::Result<()> {
        files::write_json(&self.0.join(RECORD), record)
    }

    pub fn write_revision(&self, number: u64, revision: &Revision) -> io::Result<()> {
        files::write_json(&self.0.join(revision_file(number)), revision)
    }

    pub fn read_revision(&self, number: u64) -> Result<Revision, ApiError> {
        let unreadable = |why| ApiError::conflict(format!("revision {number} cannot be read ({why}); deploy it again"));
        let revision = files::read_json(&self.0.join(revision_file(number)));
        revision.map_err(|error| unreadable(error.to_string()))?.ok_or_else(|| unreadable("it is missing".to_owned()))
    }

    /// Removes the files of revisions that the record does not list.
    pub fn tidy(&self, record: &Record) -> io::Result<()> {
        let kept: BTreeSet<_> = record.revisions.keys().map(|number| revision_file(*number)).collect();
        for entry in fs::read_dir(&self.0)? {
            let entry = entry?;
            if entry.file_name().to_str().is_some_and(|name| name.starts_with("revision-") && !kept.contains(name)) {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }

    /// Reads the record, and sees through whatever a crash cut short.
    pub fn recover(&self, tenant: &Tenant, topology: &str) -> Result<Record, ApiError> {
        let mut record: Record = files::read_json(&self.0.join(RECORD))?.unwrap_or_default();
        if let Some(next) = &record.next {
            let has_happened = admin::last_switch(&*tenant.stores.open(topology)?)? == Some(next.id);
            record.settle(has_happened);
            self.write_record(&record)?;
            self.tidy(&record)?;
        }
        if !record.exists() {
            self.clear_away(tenant, topology, &record)?;
        }
        Ok(record)
    }

    /// A store that `arashi run` filled outlasts a first deploy that fails.
    pub fn clear_away(&self, tenant: &Tenant, topology: &str, record: &Record) -> Result<(), ApiError> {
        let stores = &tenant.stores;
        if record.status == Standing::Deleted
            || (stores.exists(topology)? && stores.open(topology)?.records(&[], None, 1)?.is_empty())
        {
            stores.remove(topology)?;
        }
        Ok(self.remove()?)
    }
}

fn json_bytes(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}

fn revision_file(number: u64) -> String {
    format!("revision-{number}.json")
}
