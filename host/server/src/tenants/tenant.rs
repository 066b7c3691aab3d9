//! One tenant: what it may use, and what it has used.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{
            AtomicBool, AtomicU64,
            Ordering::{Relaxed, SeqCst},
        },
    },
    time::Duration,
};

use arashi_engine::CpuAccount;
use arashi_model::MemoryBudget;
use arashi_state::{DataDir, StorageBudget, Stores};
use tokio::{
    sync::{Mutex, OwnedRwLockReadGuard, RwLock, RwLockWriteGuard},
    time::timeout,
};

use super::{
    meter::{Meter, Totals},
    saved::{Keeper, Saved},
    secrets::{Retired, Secrets},
    settings::Settings,
    shared,
    tokens::Tokens,
    traffic::Traffic,
};
use crate::{
    ApiError,
    api::{Grants, Quotas, TenantChange, TenantInfo, Usage},
    audit::AuditLog,
};

/// How long a deletion waits for the tenant's own changes to end.
const DELETION_PATIENCE: Duration = Duration::from_secs(15);

pub struct Tenant {
    name: String,
    id: u64,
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
    pub(super) meter: Meter,
    /// The settings' count of narrowings, as of the last restart of its topologies here.
    honoured: AtomicU64,
    honouring: Mutex<()>,
    /// Changes hold it for reading, so that none is under way when the tenant goes.
    changes: Arc<RwLock<()>>,
    is_gone: AtomicBool,
}

/// While it is held, the tenant is not deleted.
pub type Presence = OwnedRwLockReadGuard<()>;

impl Tenant {
    pub(super) fn open(data_dir: &DataDir, name: &str, keeper: Keeper) -> anyhow::Result<Arc<Self>> {
        let settings = keeper.settings::<Settings>()?;
        let (memory, storage) = (Arc::<MemoryBudget>::default(), Arc::<StorageBudget>::default());
        let tenant = Self {
            name: name.to_owned(),
            id: keeper.id(),
            folder: data_dir.tenant_folder(name),
            stores: data_dir.stores(name, memory.clone(), storage.clone())?,
            memory,
            cpu: Arc::default(),
            storage,
            traffic: Traffic::new(),
            audit: keeper.audit_log(),
            honoured: settings.get().narrowings.into(),
            honouring: Mutex::default(),
            settings,
            tokens: keeper.open("tokens")?,
            secrets: keeper.open("secrets")?,
            retired: Default::default(),
            meter: Meter::new(keeper.open("usage")?)?,
            changes: Arc::default(),
            is_gone: false.into(),
        };
        tenant.set_limits();
        Ok(Arc::new(tenant))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// In a cluster it is the same on every node, and tells this tenant from any other that has had its name.
    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn folder(&self) -> PathBuf {
        self.folder.clone()
    }

    /// Records and blobs below this path of a cluster's vault go when the tenant does.
    pub fn vault_path(&self) -> String {
        shared::prefix(&self.name, self.id)
    }

    pub fn quotas(&self) -> Quotas {
        self.settings.get().quotas
    }

    pub fn grants(&self) -> Grants {
        self.settings.get().grants.clone()
    }

    pub fn presence(&self) -> Result<Presence, ApiError> {
        let presence = self.changes.clone().try_read_owned().ok().filter(|_| !self.is_gone());
        presence.ok_or_else(|| self.being_deleted())
    }

    /// Also while it is being deleted.
    pub fn is_deleted(&self) -> bool {
        self.presence().is_err()
    }

    pub fn info(&self, topologies: u64, tasks: u64) -> TenantInfo {
        let Settings { created, quotas, grants, .. } = Settings::clone(&self.settings.get());
        let Totals { cpu_seconds, requests, requests_refused } = self.meter.totals(self.used());
        let usage = Usage {
            memory_bytes: self.memory.used() as u64,
            stored_bytes: self.storage.used(),
            tasks,
            topologies,
            cpu_throttled: self.cpu.is_throttled() || self.meter.is_throttled_elsewhere(),
            cpu_seconds,
            requests,
            requests_refused,
        };
        TenantInfo { name: self.name.clone(), created, quotas, usage, grants }
    }

    /// Whether a topology here may have been planned with a grant that has since been taken away.
    pub fn has_lost_grants(&self) -> bool {
        self.settings.get().narrowings > self.honoured.load(SeqCst)
    }

    /// Runs `restart` if it has lost grants, and waits for one that is under way.
    pub async fn honour_grants(&self, restart: impl Future<Output = ()>) {
        let _honouring = self.honouring.lock().await;
        if self.has_lost_grants() {
            let narrowings = self.settings.get().narrowings;
            restart.await;
            self.honoured.store(narrowings, SeqCst);
        }
    }

    /// Says whether the tenant may now reach less than before.
    pub(super) async fn change(&self, change: TenantChange) -> Result<bool, ApiError> {
        let apply = |settings: &mut Settings| {
            if settings.id == self.id { settings.apply(change.clone()) } else { Err(self.being_deleted()) }
        };
        let has_narrowed = self.settings.change(apply).await?;
        self.set_limits();
        Ok(has_narrowed)
    }

    /// Takes in the changes that the cluster's mirror has.
    pub(super) fn follow(&self) -> Result<(), ApiError> {
        // A record that is damaged must not hold up the others.
        let tokens = self.tokens.follow(|_, _| ());
        let secrets = self.secrets.follow(|old, new| self.retire_replaced(old, new));
        let usage = self.meter.ledger.follow(|_, _| ());
        if self.settings.follow(|_, _| ())? {
            self.set_limits();
        }
        tokens.and(secrets).and(usage).map(drop)
    }

    /// While it is held, no change of the tenant's is under way at this server, and none can begin.
    pub(super) async fn hold(&self) -> Result<RwLockWriteGuard<'_, ()>, ApiError> {
        timeout(DELETION_PATIENCE, self.changes.write()).await.map_err(|_| busy())
    }

    pub(super) fn is_gone(&self) -> bool {
        self.is_gone.load(SeqCst)
    }

    pub(super) fn mark_deleted(&self) {
        self.is_gone.store(true, SeqCst);
        self.tokens.clear();
    }

    pub(super) async fn save_usage(&self) -> Result<(), ApiError> {
        let Ok(_presence) = self.presence() else { return Ok(()) };
        self.meter.save(self.used()).await
    }

    /// Here, since the server started.
    pub(super) fn used(&self) -> Totals {
        Totals {
            cpu_seconds: self.cpu.used().as_secs_f64(),
            requests: self.traffic.requests.load(Relaxed),
            requests_refused: self.traffic.refused.load(Relaxed),
        }
    }

    fn set_limits(&self) {
        let quotas = self.quotas();
        self.memory.set_limit(quotas.memory_bytes.map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX)));
        self.cpu.set_limit(quotas.cpu_cores);
        self.storage.set_limit(quotas.stored_bytes);
    }

    fn being_deleted(&self) -> ApiError {
        ApiError::conflict(format!("the tenant `{}` is being deleted", self.name))
    }
}

pub(super) fn busy() -> ApiError {
    ApiError::conflict("the tenant is in the middle of a change; revoke its tokens and try again")
}
