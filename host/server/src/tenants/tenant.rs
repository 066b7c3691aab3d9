//! One tenant: what it may use, and what it has used.

use std::{
    fs::{self, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::{Arc, atomic::Ordering::Relaxed},
};

use anyhow::Context;
use arashi_engine::CpuAccount;
use arashi_model::MemoryBudget;
use arashi_state::{DataDir, StorageBudget, Stores};
use serde::{Deserialize, Serialize};
use tokio::sync::{OwnedRwLockReadGuard, RwLock};

use super::{
    saved::Saved,
    secrets::{Retired, Secrets},
    settings::Settings,
    tokens::Tokens,
    traffic::Traffic,
};
use crate::{
    ApiError,
    api::{Grants, Quotas, TenantChange, TenantInfo, Usage},
    audit::AuditLog,
    files,
};

pub(super) const SETTINGS_FILE: &str = "tenant.json";

pub struct Tenant {
    name: String,
    folder: PathBuf,
    pub memory: Arc<MemoryBudget>,
    pub cpu: Arc<CpuAccount>,
    pub storage: Arc<StorageBudget>,
    pub stores: Stores,
    pub traffic: Traffic,
    pub audit: AuditLog,
    settings: Saved<Settings>,
    pub(super) tokens: Saved<Tokens>,
    pub(super) secrets: Saved<Secrets>,
    pub(super) retired: parking_lot::RwLock<Retired>,
    /// As of the server's start.
    earlier_totals: Totals,
    saved_totals: Saved<Totals>,
    /// Changes hold it for reading, so that none is under way when the tenant's folder goes.
    pub(super) is_deleted: Arc<RwLock<bool>>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Totals {
    cpu_seconds: f64,
    requests: u64,
    requests_refused: u64,
}

/// While it is held, the tenant is not deleted.
pub type Presence = OwnedRwLockReadGuard<bool>;

impl Tenant {
    pub(super) fn open(data_dir: &DataDir, name: &str) -> anyhow::Result<Arc<Self>> {
        let folder = data_dir.tenant_folder(name);
        let path = folder.join(SETTINGS_FILE);
        let settings = files::read_json(&path)?;
        let settings = settings.with_context(|| format!("{} is missing; put it back from a copy", path.display()))?;
        let saved_totals = Saved::<Totals>::open_or_default(folder.join("usage.json"))?;
        let (memory, storage) = (Arc::<MemoryBudget>::default(), Arc::<StorageBudget>::default());
        let tenant = Self {
            name: name.to_owned(),
            stores: data_dir.stores(name, memory.clone(), storage.clone())?,
            memory,
            cpu: Arc::default(),
            storage,
            traffic: Traffic::new(),
            audit: AuditLog::new(folder.clone()),
            settings: Saved::new(path, settings),
            tokens: Saved::open_or_default(folder.join("tokens.json"))?,
            secrets: Saved::open_or_default(folder.join("secrets.json"))?,
            retired: Default::default(),
            earlier_totals: *saved_totals.get(),
            saved_totals,
            is_deleted: Arc::default(),
            folder,
        };
        tenant.set_limits();
        Ok(Arc::new(tenant))
    }

    /// Makes `folder` a tenant's, ready to be opened.
    pub(super) fn set_up(folder: &Path, settings: &Settings) -> io::Result<()> {
        files::create_folder(folder)?;
        // The default tenant's exists already, and its stores' files are not private by themselves.
        fs::set_permissions(folder, Permissions::from_mode(files::PRIVATE_FOLDER))?;
        files::write_json(&folder.join(SETTINGS_FILE), settings)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn folder(&self) -> PathBuf {
        self.folder.clone()
    }

    pub fn quotas(&self) -> Quotas {
        self.settings.get().quotas
    }

    pub fn grants(&self) -> Grants {
        self.settings.get().grants.clone()
    }

    pub fn presence(&self) -> Result<Presence, ApiError> {
        let presence = self.is_deleted.clone().try_read_owned().ok().filter(|is_deleted| !**is_deleted);
        presence.ok_or_else(|| ApiError::conflict(format!("the tenant `{}` is being deleted", self.name)))
    }

    /// Also while it is being deleted.
    pub fn is_deleted(&self) -> bool {
        self.presence().is_err()
    }

    pub fn info(&self, topologies: u64, tasks: u64) -> TenantInfo {
        let Settings { created, quotas, grants } = Settings::clone(&self.settings.get());
        let Totals { cpu_seconds, requests, requests_refused } = self.totals();
        let usage = Usage {
            memory_bytes: self.memory.used() as u64,
            stored_bytes: self.storage.used(),
            tasks,
            topologies,
            cpu_throttled: self.cpu.is_throttled(),
            cpu_seconds,
            requests,
            requests_refused,
        };
        TenantInfo { name: self.name.clone(), created, quotas, usage, grants }
    }

    /// Says whether the tenant may now reach less than before.
    pub(super) async fn change(&self, change: TenantChange) -> Result<bool, ApiError> {
        let has_narrowed = self.settings.change(|settings| settings.apply(change)).await?;
        self.set_limits();
        Ok(has_narrowed)
    }

    pub(super) async fn save_usage(&self) -> Result<(), ApiError> {
        let Ok(_presence) = self.presence() else { return Ok(()) };
        if self.totals() == *self.saved_totals.get() {
            return Ok(());
        }
        let update = |saved: &mut Totals| {
            *saved = self.totals();
            Ok(())
        };
        self.saved_totals.change(update).await
    }

    fn totals(&self) -> Totals {
        Totals {
            cpu_seconds: self.earlier_totals.cpu_seconds + self.cpu.used().as_secs_f64(),
            requests: self.earlier_totals.requests + self.traffic.requests.load(Relaxed),
            requests_refused: self.earlier_totals.requests_refused + self.traffic.refused.load(Relaxed),
        }
    }

    fn set_limits(&self) {
        let quotas = self.quotas();
        self.memory.set_limit(quotas.memory_bytes.map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX)));
        self.cpu.set_limit(quotas.cpu_cores);
        self.storage.set_limit(quotas.stored_bytes);
    }
}
