//! A single server's tenants, each of which is a folder.

use std::{
    fs::{self, Permissions},
    io::{self, ErrorKind},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, ensure};
use arashi_state::DataDir;

use super::{
    Roll, Tenant, check_tenant_name,
    saved::{Keeper, SETTINGS_FILE},
    settings::Settings,
};
use crate::{
    ApiError,
    api::{DEFAULT_TENANT, Quotas},
    files::{self, blocking},
};

pub(super) struct Folders {
    data_dir: DataDir,
    roll: Roll,
}

impl Folders {
    pub fn open(data_dir: &DataDir, roll: Roll) -> anyhow::Result<Self> {
        let default_folder = data_dir.tenant_folder(DEFAULT_TENANT);
        if !default_folder.join(SETTINGS_FILE).exists() {
            set_up(&default_folder, &Settings::new(Quotas::default()))?;
        }
        for name in names(data_dir)? {
            let tenant = open(data_dir, &name).with_context(|| format!("cannot load tenant `{name}`"))?;
            roll.write().insert(name, tenant);
        }
        Ok(Self { data_dir: data_dir.clone(), roll })
    }

    /// The name must be free.
    pub async fn create(&self, name: String, settings: Settings) -> Result<Arc<Tenant>, ApiError> {
        let data_dir = self.data_dir.clone();
        let tenant = blocking(move || {
            let transit = clear_transit(&data_dir)?;
            set_up(&transit, &settings)?;
            files::rename(&transit, &data_dir.tenant_folder(&name))?;
            Ok(open(&data_dir, &name)?)
        });
        let tenant = tenant.await?;
        self.roll.write().insert(tenant.name().to_owned(), tenant.clone());
        Ok(tenant)
    }

    /// No change of the tenant's may be under way.
    pub async fn delete(
        &self,
        tenant: &Tenant,
        release: impl Future<Output = Result<(), ApiError>>,
    ) -> Result<(), ApiError> {
        release.await?;
        let (data_dir, folder) = (self.data_dir.clone(), tenant.folder());
        blocking(move || Ok(files::rename(&folder, &clear_transit(&data_dir)?)?)).await?;
        self.roll.write().remove(tenant.name());
        tenant.mark_deleted();
        let data_dir = self.data_dir.clone();
        blocking(move || Ok(clear_transit(&data_dir).map(drop)?)).await
    }
}

/// The tenants that have a folder, once what a crash left in transit is gone.
pub(super) fn names(data_dir: &DataDir) -> io::Result<Vec<String>> {
    let entries = fs::read_dir(clear_transit(data_dir)?.with_file_name(""))?;
    let mut names =
        entries.map(|it| Ok(it?.file_name().to_string_lossy().into_owned())).collect::<io::Result<Vec<_>>>()?;
    names.retain(|name| check_tenant_name(name).is_ok());
    Ok(names)
}

/// A tenant's folder is made and removed under this other name, so that a crash leaves it whole or not at all.
pub(super) fn clear_transit(data_dir: &DataDir) -> io::Result<PathBuf> {
    let path = data_dir.tenant_folder(DEFAULT_TENANT).with_file_name(".transit");
    match fs::remove_dir_all(&path) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        _ => Ok(path),
    }
}

pub(super) fn make_private(folder: &Path) -> io::Result<()> {
    files::create_folder(folder)?;
    // The default tenant's exists already, and its stores' files are not private by themselves.
    fs::set_permissions(folder, Permissions::from_mode(files::PRIVATE_FOLDER))
}

fn set_up(folder: &Path, settings: &Settings) -> io::Result<()> {
    make_private(folder)?;
    files::write_json(&folder.join(SETTINGS_FILE), settings)
}

fn open(data_dir: &DataDir, name: &str) -> anyhow::Result<Arc<Tenant>> {
    let folder = data_dir.tenant_folder(name);
    let path = folder.join(SETTINGS_FILE);
    ensure!(fs::exists(&path)?, "{} is missing; put it back from a copy", path.display());
    Tenant::open(data_dir, name, Keeper::Folder(folder))
}
