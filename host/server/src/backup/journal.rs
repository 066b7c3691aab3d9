//! What each unfinished restore has made so far, so that the start after a crash can take it away.

use std::{
    collections::BTreeSet,
    fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{
    ApiError, files,
    tenants::{Tenant, Tenants},
};

pub struct Journals {
    folder: PathBuf,
    /// Those of the restores that are under way.
    open: Mutex<BTreeSet<PathBuf>>,
}

/// Its methods block.
pub(super) struct Journal {
    journals: Arc<Journals>,
    path: PathBuf,
    made: Mutex<Made>,
}

#[derive(Default, Serialize, Deserialize)]
struct Made {
    tenants: Vec<String>,
    /// Each with its tenant first.
    topologies: Vec<(String, String)>,
}

impl Journals {
    /// Undoes the restores that a crash cut short. No topology may have been read yet.
    pub async fn open(data_folder: &Path, tenants: &Tenants) -> Result<Arc<Self>, ApiError> {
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
        Ok(Arc::new(Self { folder, open: Mutex::default() }))
    }

    /// With no tenant, it is for the whole server.
    pub(super) fn begin(self: &Arc<Self>, tenant: Option<&Tenant>) -> Result<Arc<Journal>, ApiError> {
        let name = tenant.map_or("server.json".to_owned(), |tenant| format!("tenant-{}.json", tenant.name()));
        let path = self.folder.join(name);
        if !self.open.lock().insert(path.clone()) {
            return Err(ApiError::conflict("another restore is under way; wait for it to end"));
        }
        Ok(Arc::new(Journal { journals: self.clone(), path, made: Mutex::default() }))
    }
}

impl Journal {
    pub fn will_make_tenant(&self, name: &str) -> io::Result<()> {
        self.write(|made| made.tenants.push(name.to_owned()))
    }

    /// The name must be free, and held so that nobody else can take it.
    pub fn has_made_topology(&self, tenant: &str, name: &str) -> io::Result<()> {
        self.write(|made| made.topologies.push((tenant.to_owned(), name.to_owned())))
    }

    /// From here on a crash undoes nothing.
    pub fn close(&self) -> io::Result<()> {
        match fs::remove_file(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.and_then(|()| files::sync_folder(&self.journals.folder)),
        }
    }

    fn write(&self, add: impl FnOnce(&mut Made)) -> io::Result<()> {
        let made = &mut *self.made.lock();
        add(made);
        files::write_json(&self.path, made)
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        self.journals.open.lock().remove(&self.path);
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
