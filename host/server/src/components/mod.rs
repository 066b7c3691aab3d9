//! Tenants' components: their files, their machine code, and the plans that use them.
//!
//! A tenant can name only what it has uploaded itself. Machine code is the server's own, made by its
//! child process, and is shared by all who have the same component.

mod child;
mod compiler;
mod depot;
mod plan;
mod shelf;
mod stock;
mod turns;
mod upload;

use std::{
    collections::{BTreeSet, HashMap},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use arashi_outbound::Connections;
use arashi_sandbox::Sandbox;
use arashi_state::StorageBudget;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

pub use self::{child::compile_as_child, compiler::CompileLimits, plan::Unplanned};
use self::{
    compiler::Compiler,
    depot::Depot,
    shelf::Shelf,
    turns::{Line, Turns},
};
use crate::{cluster::Mirror, tenants::Tenant};

/// Two, so that one tenant never has them all.
const COMPILERS: usize = 2;
const PLANNERS: usize = 4;
/// To or from a cluster's vault. Each has a whole component in memory.
const TRANSFERS: usize = 2;
const UPLOADS_PER_TENANT: usize = 8;

pub struct Components {
    /// Its real path.
    data_folder: PathBuf,
    sandbox: Sandbox,
    compiler: Compiler,
    compiling: Turns,
    planning: Turns,
    transfers: Turns,
    mirror: Option<Mirror>,
    holdings: Mutex<HashMap<String, Arc<Holding>>>,
}

/// One tenant's part.
struct Holding {
    storage: Arc<StorageBudget>,
    shelf: Shelf,
    depot: Option<Depot>,
    uploads: Semaphore,
    compiling: Line,
    planning: Line,
    transfers: Line,
    open_files: Arc<Semaphore>,
    connections: Connections,
}

impl Components {
    pub fn open(data_folder: &Path, limits: CompileLimits, mirror: Option<Mirror>) -> anyhow::Result<Arc<Self>> {
        let data_folder = data_folder.canonicalize()?;
        let code_folder = data_folder.join("compiled");
        Ok(Arc::new(Self {
            sandbox: Sandbox::new(Some(code_folder.clone()))?,
            compiler: Compiler::new(code_folder, limits)?,
            compiling: Turns::new(COMPILERS),
            planning: Turns::new(PLANNERS),
            transfers: Turns::new(TRANSFERS),
            mirror,
            holdings: Mutex::default(),
            data_folder,
        }))
    }

    /// Counts the components that a tenant has on disk, before it does anything else. Blocks.
    pub fn admit(&self, tenant: &Tenant) -> io::Result<()> {
        self.holding(tenant).shelf.take_stock()
    }

    pub fn forget(&self, tenant: &Tenant) {
        self.holdings.lock().remove(tenant.name());
    }

    /// Removes from this server the components that are not in use, and that nobody has lately asked for. Their
    /// machine code goes too, unless another tenant has the same component. Blocks.
    pub fn collect(&self, tenant: &Tenant, in_use: &BTreeSet<String>) {
        for hash in self.holding(tenant).shelf.collect(in_use) {
            let holdings: Vec<_> = self.holdings.lock().values().cloned().collect();
            if !holdings.iter().any(|holding| holding.shelf.has(&hash)) {
                self.sandbox.discard_precompiled(&hash);
            }
        }
    }

    fn holding(&self, tenant: &Tenant) -> Arc<Holding> {
        let mut holdings = self.holdings.lock();
        // A request that outlasts its tenant must not pass for a later tenant of the same name.
        if let Some(holding) = holdings.get(tenant.name()).filter(|it| Arc::ptr_eq(&it.storage, &tenant.storage)) {
            return holding.clone();
        }
        let depot = self.mirror.clone().map(|mirror| Depot::new(mirror, &tenant.vault_path(), tenant.storage.clone()));
        let shelf_budget = if depot.is_some() { Arc::default() } else { tenant.storage.clone() };
        let holding = Arc::new(Holding {
            storage: tenant.storage.clone(),
            shelf: Shelf::new(tenant.folder().join("components"), shelf_budget),
            depot,
            uploads: Semaphore::new(UPLOADS_PER_TENANT),
            compiling: Line::default(),
            planning: Line::default(),
            transfers: Line::default(),
            open_files: Arc::new(Semaphore::new(arashi_connectors::MAX_OPEN_FILES)),
            connections: Connections::default(),
        });
        if !tenant.is_deleted() {
            holdings.insert(tenant.name().to_owned(), holding.clone());
        }
        holding
    }
}
