//! The parties that share a server, and the tokens that tell them apart.

mod saved;
mod secrets;
mod settings;
mod tenant;
mod tokens;
mod traffic;

use std::{
    collections::BTreeMap,
    fs,
    io::{self, ErrorKind},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use arashi_model::shorten;
use arashi_state::DataDir;
use parking_lot::RwLock;
use tokio::{sync::Mutex, time::timeout};

pub use self::{
    secrets::redact,
    tenant::{Presence, Tenant},
    tokens::{Credential, looks_like_token},
};
use self::{
    settings::{NEW_TENANT_QUOTAS, Settings},
    tenant::SETTINGS_FILE,
};
use crate::{
    ApiError,
    api::{DEFAULT_TENANT, Grants, NewTenant, Quotas, TenantChange},
    files::{self, blocking},
};

const MAX_NAME_BYTES: usize = 64;
/// How long a deletion waits for the tenant's own changes to end.
const DELETION_PATIENCE: Duration = Duration::from_secs(15);

pub struct Tenants {
    data_dir: DataDir,
    by_name: RwLock<BTreeMap<String, Arc<Tenant>>>,
    default: Arc<Tenant>,
    admin_token_hash: String,
    /// Held to create, change or delete one.
    changing: Mutex<()>,
}

/// For a name that is part of routes and may be a file's.
pub fn check_name(what: &str, name: &str) -> Result<(), ApiError> {
    let fits = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    if name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.len() <= MAX_NAME_BYTES && name.chars().all(fits) {
        return Ok(());
    }
    Err(ApiError::bad_request(format!(
        "`{}` cannot be the name of a {what}; use up to {MAX_NAME_BYTES} of A-Z, a-z, 0-9, `-` and `_`, \
         beginning with a letter or digit",
        shorten(name.to_owned(), MAX_NAME_BYTES)
    )))
}

impl Tenants {
    pub fn open(data_dir: &DataDir) -> anyhow::Result<Self> {
        let default_folder = data_dir.tenant_folder(DEFAULT_TENANT);
        if !default_folder.join(SETTINGS_FILE).exists() {
            Tenant::set_up(&default_folder, &Settings::new(Quotas::default()))?;
        }
        clear_transit(data_dir)?;
        let mut by_name = BTreeMap::new();
        for entry in fs::read_dir(default_folder.with_file_name(""))? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            if check_tenant_name(&name).is_ok() {
                let tenant = Tenant::open(data_dir, &name).with_context(|| format!("cannot load tenant `{name}`"))?;
                by_name.insert(name, tenant);
            }
        }
        Ok(Self {
            data_dir: data_dir.clone(),
            default: by_name[DEFAULT_TENANT].clone(),
            by_name: RwLock::new(by_name),
            admin_token_hash: tokens::open_admin_token(data_dir.path())?,
            changing: Mutex::default(),
        })
    }

    pub fn all(&self) -> Vec<Arc<Tenant>> {
        self.by_name.read().values().cloned().collect()
    }

    pub fn get(&self, name: &str) -> Result<Arc<Tenant>, ApiError> {
        let unknown = || format!("there is no tenant `{}`", shorten(name.to_owned(), MAX_NAME_BYTES));
        self.by_name.read().get(name).cloned().ok_or_else(|| ApiError::not_found(unknown()))
    }

    pub fn authenticate(&self, token: &str) -> Option<Credential> {
        let hash = tokens::hash(token);
        if hash == self.admin_token_hash {
            return Some(Credential::server_admin(self.default.clone(), hash));
        }
        let tenant = self.by_name.read().get(tokens::tenant_of(token)?)?.clone();
        tenant.credential(hash)
    }

    pub async fn create(&self, NewTenant { name, quotas, grants }: NewTenant) -> Result<Arc<Tenant>, ApiError> {
        check_tenant_name(&name)?;
        let mut settings = Settings::new(NEW_TENANT_QUOTAS);
        settings.apply(TenantChange { quotas, grant: self.resolve(grants).await?, ..Default::default() })?;

        let _changing = self.changing.lock().await;
        if self.get(&name).is_ok() {
            return Err(ApiError::conflict(format!("there is a tenant `{name}` already")));
        }
        let data_dir = self.data_dir.clone();
        let tenant = blocking(move || {
            let transit = clear_transit(&data_dir)?;
            Tenant::set_up(&transit, &settings)?;
            files::rename(&transit, &data_dir.tenant_folder(&name))?;
            Ok(Tenant::open(&data_dir, &name)?)
        });
        let tenant = tenant.await?;
        self.by_name.write().insert(tenant.name().to_owned(), tenant.clone());
        Ok(tenant)
    }

    /// Says whether the tenant may now reach less than before.
    pub async fn change(&self, tenant: &Tenant, change: TenantChange) -> Result<bool, ApiError> {
        let grant = self.resolve(change.grant).await?;
        let _changing = self.changing.lock().await;
        let _presence = tenant.presence()?;
        tenant.change(TenantChange { grant, ..change }).await
    }

    /// `release` runs once no change of the tenant's is under way or can begin, and may still refuse.
    pub async fn delete(
        &self,
        tenant: &Tenant,
        release: impl Future<Output = Result<(), ApiError>>,
    ) -> Result<(), ApiError> {
        if tenant.name() == DEFAULT_TENANT {
            return Err(ApiError::conflict(format!("the tenant `{DEFAULT_TENANT}` cannot be deleted")));
        }
        let _changing = self.changing.lock().await;
        let busy = |_| ApiError::conflict("the tenant is in the middle of a change; revoke its tokens and try again");
        let mut is_deleted = timeout(DELETION_PATIENCE, tenant.is_deleted.write()).await.map_err(busy)?;
        if *is_deleted {
            return Ok(());
        }
        release.await?;
        let (data_dir, folder) = (self.data_dir.clone(), tenant.folder());
        blocking(move || Ok(files::rename(&folder, &clear_transit(&data_dir)?)?)).await?;
        *is_deleted = true;
        self.by_name.write().remove(tenant.name());
        tenant.tokens.clear();
        let data_dir = self.data_dir.clone();
        blocking(move || Ok(clear_transit(&data_dir).map(drop)?)).await
    }

    pub async fn save_usage(&self) {
        for tenant in self.all() {
            if let Err(error) = tenant.save_usage().await {
                tracing::warn!(tenant = tenant.name(), "cannot save usage: {error}");
            }
        }
    }

    async fn resolve(&self, grants: Grants) -> Result<Grants, ApiError> {
        let data_folder = self.data_dir.path().to_owned();
        blocking(move || settings::resolve(grants, &data_folder)).await
    }
}

/// It names a folder, and some file systems ignore case.
fn check_tenant_name(name: &str) -> Result<(), ApiError> {
    check_name("tenant", name)?;
    if name.contains(|c: char| c.is_ascii_uppercase()) {
        return Err(ApiError::bad_request(format!("`{name}` cannot be the name of a tenant; use lower case")));
    }
    Ok(())
}

/// A tenant's folder is made and removed under this other name, so that a crash leaves it whole or not at all.
fn clear_transit(data_dir: &DataDir) -> io::Result<PathBuf> {
    let path = data_dir.tenant_folder(DEFAULT_TENANT).with_file_name(".transit");
    match fs::remove_dir_all(&path) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        _ => Ok(path),
    }
}
