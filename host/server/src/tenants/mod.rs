//! The parties that share a server, and the tokens that tell them apart.

mod folders;
mod meter;
mod saved;
mod secrets;
mod settings;
mod shared;
mod tenant;
mod tokens;
mod traffic;

use std::{collections::BTreeMap, future::pending, sync::Arc};

use arashi_model::shorten;
use arashi_state::DataDir;
use axum::http::StatusCode;
use parking_lot::RwLock;
use tokio::sync::{Mutex, watch};

use self::{
    folders::Folders,
    settings::{NEW_TENANT_QUOTAS, Settings},
};
pub use self::{
    secrets::redact,
    shared::{QuotaSharing, Shared, TENANTS},
    tenant::{Presence, Tenant},
    tokens::{Credential, looks_like_token},
};
use crate::{
    ApiError,
    api::{DEFAULT_TENANT, Grants, NewTenant, TenantChange},
    cluster::Cluster,
    files::blocking,
};

const MAX_NAME_BYTES: usize = 64;

pub struct Tenants {
    data_dir: DataDir,
    roll: Roll,
    register: Register,
    default: Arc<Tenant>,
    admin_token_hash: watch::Receiver<String>,
    /// Held to create, change or delete one.
    changing: Mutex<()>,
}

/// By name.
type Roll = Arc<RwLock<BTreeMap<String, Arc<Tenant>>>>;

/// What keeps the roll.
enum Register {
    Folders(Folders),
    Shared(Arc<Shared>),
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
    pub async fn open(data_dir: &DataDir, cluster: Option<&Cluster>) -> anyhow::Result<Self> {
        let roll = Roll::default();
        let (register, admin_token_hash) = match cluster {
            None => {
                let folders = Folders::open(data_dir, roll.clone())?;
                (Register::Folders(folders), watch::channel(tokens::open_admin_token(data_dir.path())?).1)
            }
            Some(cluster) => {
                let admin_token_hash = shared::open_identity(data_dir.path(), &cluster.mirror).await?;
                (Register::Shared(Shared::open(data_dir, roll.clone(), cluster).await?), admin_token_hash)
            }
        };
        let default = roll.read().get(DEFAULT_TENANT).cloned().ok_or_else(|| unknown(DEFAULT_TENANT))?;
        Ok(Self { data_dir: data_dir.clone(), roll, register, default, admin_token_hash, changing: Mutex::default() })
    }

    /// In a cluster.
    pub fn shared(&self) -> Option<&Arc<Shared>> {
        match &self.register {
            Register::Folders(_) => None,
            Register::Shared(shared) => Some(shared),
        }
    }

    /// Refuses if another node may have made a change, such as a revocation, that this one lacks.
    pub async fn expect_current(&self) -> Result<(), ApiError> {
        match self.shared() {
            Some(shared) => shared.mirror.expect_current().await,
            None => Ok(()),
        }
    }

    /// Returns once that has been so for a long time.
    pub async fn out_of_touch(&self) {
        match self.shared() {
            Some(shared) => shared.mirror.out_of_touch().await,
            None => pending().await,
        }
    }

    pub fn all(&self) -> Vec<Arc<Tenant>> {
        self.roll.read().values().cloned().collect()
    }

    pub fn get(&self, name: &str) -> Result<Arc<Tenant>, ApiError> {
        self.roll.read().get(name).cloned().ok_or_else(|| unknown(name))
    }

    pub fn authenticate(&self, token: &str) -> Option<Credential> {
        let hash = tokens::hash(token);
        if hash == *self.admin_token_hash.borrow() {
            return Some(Credential::server_admin(self.default.clone(), hash, self.admin_token_hash.clone()));
        }
        let tenant = self.roll.read().get(tokens::tenant_of(token)?)?.clone();
        tenant.credential(hash)
    }

    pub async fn create(&self, NewTenant { name, quotas, grants }: NewTenant) -> Result<Arc<Tenant>, ApiError> {
        check_tenant_name(&name)?;
        let mut settings = Settings::new(NEW_TENANT_QUOTAS);
        settings.apply(TenantChange { quotas, grant: self.resolve(grants).await?, ..Default::default() })?;

        let _changing = self.changing.lock().await;
        if self.get(&name).is_ok() {
            return Err(taken(&name));
        }
        match &self.register {
            Register::Folders(folders) => folders.create(name, settings).await,
            Register::Shared(shared) => shared.create(name, settings).await,
        }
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
        let _hold = tenant.hold().await?;
        match &self.register {
            _ if tenant.is_gone() => Ok(()),
            Register::Folders(folders) => folders.delete(tenant, release).await,
            Register::Shared(shared) => shared.delete(tenant, release).await,
        }
    }

    pub async fn save_usage(&self) {
        for tenant in self.all() {
            if let Err(error) = tenant.save_usage().await {
                tracing::warn!(tenant = tenant.name(), "cannot save usage: {error}");
                // Each of the others would wait as long.
                if error.status() == StatusCode::SERVICE_UNAVAILABLE {
                    break;
                }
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

fn unknown(name: &str) -> ApiError {
    ApiError::not_found(format!("there is no tenant `{}`", shorten(name.to_owned(), MAX_NAME_BYTES)))
}

fn taken(name: &str) -> ApiError {
    ApiError::conflict(format!("there is a tenant `{name}` already"))
}
