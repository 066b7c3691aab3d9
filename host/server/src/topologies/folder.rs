//! A single server's files for a topology: its record, and one for each revision.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::{self, ErrorKind},
    path::PathBuf,
    sync::Arc,
};

use arashi_engine::admin;
use arashi_model::Store;
use arashi_state::KvStore;
use async_trait::async_trait;

use super::{
    claims::Claim,
    keeper::{Fill, Keeper, unreadable},
    saved::{Record, Revision, Standing},
};
use crate::{
    ApiError,
    files::{self, blocking},
    tenants::Tenant,
};

const RECORD: &str = "topology.json";

/// Its own methods block.
#[derive(Clone)]
pub(super) struct Folder {
    tenant: Arc<Tenant>,
    topology: String,
    path: PathBuf,
}

impl Folder {
    pub fn new(tenant: &Arc<Tenant>, topology: &str) -> Self {
        Self { tenant: tenant.clone(), topology: topology.to_owned(), path: Self::parent(tenant).join(topology) }
    }

    pub fn parent(tenant: &Tenant) -> PathBuf {
        tenant.folder().join("topologies")
    }

    /// Reads the record, and sees through whatever a crash cut short.
    pub fn recover(&self) -> Result<Record, ApiError> {
        let mut record: Record = files::read_json(&self.path.join(RECORD))?.unwrap_or_default();
        if let Some(next) = &record.next {
            let has_happened = admin::last_switch(&*self.tenant.stores.open(&self.topology)?)? == Some(next.id);
            record.settle(has_happened);
            self.write(RECORD, &record)?;
            self.keep_only(&record)?;
        }
        if !record.exists() {
            self.remove(&record)?;
        }
        Ok(record)
    }

    fn write(&self, file: &str, value: &impl serde::Serialize) -> io::Result<()> {
        files::create_folder(&self.path)?;
        files::write_json(&self.path.join(file), value)
    }

    fn keep_only(&self, record: &Record) -> io::Result<()> {
        let kept: BTreeSet<_> = record.revisions.keys().map(|number| revision_file(*number)).collect();
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            if entry.file_name().to_str().is_some_and(|name| name.starts_with("revision-") && !kept.contains(name)) {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }

    /// A store that `arashi run` filled outlasts a first deploy that fails.
    fn remove(&self, record: &Record) -> Result<(), ApiError> {
        let (stores, topology) = (&self.tenant.stores, &self.topology);
        if record.status == Standing::Deleted
            || (stores.exists(topology)? && stores.open(topology)?.records(&[], None, 1)?.is_empty())
        {
            stores.remove(topology)?;
        }
        match fs::remove_dir_all(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => Ok(removed.and_then(|()| files::sync_folder(&Self::parent(&self.tenant)))?),
        }
    }

    async fn apart<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        let folder = self.clone();
        blocking(move || work(&folder)).await
    }
}

#[async_trait]
impl Keeper for Folder {
    async fn reserve(&self, _: &Claim) -> Result<(), ApiError> {
        Ok(())
    }

    async fn write_record(&self, record: &Record) -> Result<(), ApiError> {
        let record = record.clone();
        self.apart(move |folder| Ok(folder.write(RECORD, &record)?)).await
    }

    async fn write_revision(&self, number: u64, revision: Revision) -> Result<(), ApiError> {
        self.apart(move |folder| Ok(folder.write(&revision_file(number), &revision)?)).await
    }

    async fn read_revision(&self, number: u64) -> Result<Revision, ApiError> {
        let path = self.path.join(revision_file(number));
        let revision = blocking(move || files::read_json(&path).map_err(|error| unreadable(number, error)));
        revision.await?.ok_or_else(|| unreadable(number, "it is missing"))
    }

    async fn tidy(&self, record: &Record) -> Result<(), ApiError> {
        let record = record.clone();
        self.apart(move |folder| Ok(folder.keep_only(&record)?)).await
    }

    async fn open_store(&self) -> Result<Arc<KvStore>, ApiError> {
        self.apart(|folder| Ok(folder.tenant.stores.open(&folder.topology)?)).await
    }

    async fn confirm(&self) -> Result<(), ApiError> {
        Ok(())
    }

    async fn restore(&self, record: &Record, revisions: BTreeMap<u64, Revision>, fill: Fill) -> Result<(), ApiError> {
        let record = record.clone();
        self.apart(move |folder| {
            let (stores, name) = (&folder.tenant.stores, &folder.topology);
            if stores.exists(name)? {
                return Err(ApiError::conflict(format!("the data folder already has state for `{name}`")));
            }
            // Until the last step, a crash takes it all away again.
            folder.write(RECORD, &Record { status: Standing::Deleted, ..Record::default() })?;
            revisions.iter().try_for_each(|(number, revision)| folder.write(&revision_file(*number), revision))?;
            fill(stores, name)?;
            Ok(folder.write(RECORD, &record).inspect_err(|_| drop(stores.remove(name)))?)
        })
        .await
    }

    async fn reveal(&self) -> Result<(), ApiError> {
        Ok(())
    }

    async fn clear_away(&self, record: &Record) -> Result<(), ApiError> {
        let record = record.clone();
        self.apart(move |folder| folder.remove(&record)).await
    }
}

fn revision_file(number: u64) -> String {
    format!("revision-{number}.json")
}
