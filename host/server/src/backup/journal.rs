//! What each unfinished restore has made so far, so that it can be taken away after a crash.

use std::{
    collections::BTreeSet,
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::minutes::Minutes;
use crate::{
    ApiError,
    cluster::Cluster,
    files::{self, blocking},
    tenants::{Tenant, Tenants},
};

pub struct Journals {
    folder: PathBuf,
    cluster: Option<Cluster>,
    /// The names of the restores that are under way at this server.
    open: Mutex<BTreeSet<String>>,
}

pub(super) struct Journal {
    journals: Arc<Journals>,
    name: String,
    place: Place,
    made: Mutex<Made>,
}

enum Place {
    File(PathBuf),
    Vault(Minutes),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Made {
    pub tenants: Vec<String>,
    /// Each with its tenant first.
    pub topologies: Vec<(String, String)>,
}

impl Journals {
    /// Undoes the restores that a crash of a single server cut short. No topology may have been read yet.
    pub async fn open(data_folder: &Path, tenants: &Tenants, cluster: Option<Cluster>) -> Result<Arc<Self>, ApiError> {
        let folder = data_folder.join("restoring");
        files::create_folder(&folder)?;
        for entry in fs::read_dir(&folder)? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "json") {
                files::read_json::<Made>(&path)?.unwrap_or_default().undo(tenants).await?;
            }
            fs::remove_file(path)?;
        }
        files::sync_folder(&folder)?;
        Ok(Arc::new(Self { folder, cluster, open: Mutex::default() }))
    }

    /// With no tenant, it is for the whole server.
    pub(super) fn begin(self: &Arc<Self>, tenant: Option<&Tenant>) -> Result<Arc<Journal>, ApiError> {
        let name = tenant.map_or("server".to_owned(), |tenant| format!("tenant-{}", tenant.name()));
        let place = match &self.cluster {
            Some(cluster) => Place::Vault(Minutes::begin(cluster, &name)?),
            None => Place::File(self.folder.join(format!("{name}.json"))),
        };
        if !self.open.lock().insert(name.clone()) {
            return Err(ApiError::conflict("another restore is under way; wait for it to end"));
        }
        Ok(Arc::new(Journal { journals: self.clone(), name, place, made: Mutex::default() }))
    }

    pub(super) fn is_open(&self, name: &str) -> bool {
        self.open.lock().contains(name)
    }
}

impl Journal {
    pub async fn will_make_tenant(&self, name: &str) -> Result<(), ApiError> {
        self.write(|made| made.tenants.push(name.to_owned())).await
    }

    /// The name must be free, and held so that nobody else can take it.
    pub async fn has_made_topology(&self, tenant: &str, name: &str) -> Result<(), ApiError> {
        self.write(|made| made.topologies.push((tenant.to_owned(), name.to_owned()))).await
    }

    /// From here on a crash undoes nothing.
    pub async fn commit(&self) -> Result<(), ApiError> {
        match &self.place {
            Place::File(path) => self.remove(path.clone()).await,
            Place::Vault(minutes) => minutes.commit().await,
        }
    }

    /// After the restore has been undone, wholly or not.
    pub async fn close(&self, is_undone: bool) -> Result<(), ApiError> {
        match &self.place {
            // The names are free again, so a later start must not remove whatever has them then.
            Place::File(path) => self.remove(path.clone()).await,
            Place::Vault(minutes) if is_undone => minutes.remove().await.map(drop),
            // The cluster sees to the rest.
            Place::Vault(_) => Ok(()),
        }
    }

    async fn write(&self, add: impl FnOnce(&mut Made)) -> Result<(), ApiError> {
        add(&mut self.made.lock());
        let made = self.made.lock().clone();
        match &self.place {
            Place::File(path) => {
                let path = path.clone();
                blocking(move || Ok(files::write_json(&path, &made)?)).await
            }
            Place::Vault(minutes) => minutes.write(made).await,
        }
    }

    async fn remove(&self, path: PathBuf) -> Result<(), ApiError> {
        let folder = self.journals.folder.clone();
        blocking(move || match fs::remove_file(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => Ok(removed.and_then(|()| files::sync_folder(&folder))?),
        })
        .await
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        self.journals.open.lock().remove(&self.name);
    }
}

impl Made {
    async fn undo(self, tenants: &Tenants) -> Result<(), ApiError> {
        for (tenant, name) in &self.topologies {
            if let Ok(tenant) = tenants.get(tenant) {
                tracing::warn!(tenant = tenant.name(), "`{name}` is removed, because its restore was cut short");
                erase(&tenant, name)?;
            }
        }
        for tenant in self.tenants.iter().filter_map(|name| tenants.get(name).ok()) {
            // Someone may have deployed to it while the restore went on.
            if tenant.stores.list()?.is_empty() {
                tracing::warn!(tenant = tenant.name(), "the tenant is removed, because its restore was cut short");
                tenants.delete(&tenant, async { Ok(()) }).await?;
            }
        }
        Ok(())
    }
}

fn erase(tenant: &Tenant, topology: &str) -> Result<(), ApiError> {
    tenant.stores.remove(topology)?;
    let topologies = tenant.folder().join("topologies");
    match fs::remove_dir_all(topologies.join(topology)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => Ok(removed.and_then(|()| files::sync_folder(&topologies))?),
    }
}
