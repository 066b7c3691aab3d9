//! Tenants' components: their files, their machine code, and the plans that use them.
//!
//! A tenant can name only what it has uploaded itself. Machine code is the server's own, made by its
//! child process, and is shared by all who have the same component.

mod child;
mod compiler;
mod plan;
mod shelf;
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
use parking_lot::Mutex;
use tokio::sync::Semaphore;

pub use self::{child::compile_as_child, compiler::CompileLimits, plan::Unplanned};
use self::{
    compiler::Compiler,
    shelf::Shelf,
    turns::{Line, Turns},
};
use crate::{api::Component, tenants::Tenant};

/// Two, so that one tenant never has them all.
const COMPILERS: usize = 2;
const PLANNERS: usize = 4;
const UPLOADS_PER_TENANT: usize = 8;

pub struct Components {
    /// Its real path.
    data_folder: PathBuf,
    sandbox: Sandbox,
    compiler: Compiler,
    compiling: Turns,
    planning: Turns,
    holdings: Mutex<HashMap<String, Arc<Holding>>>,
}

/// One tenant's part.
struct Holding {
    shelf: Shelf,
    uploads: Semaphore,
    compiling: Line,
    planning: Line,
    open_files: Arc<Semaphore>,
    connections: Connections,
}

impl Components {
    pub fn open(data_folder: &Path, limits: CompileLimits) -> anyhow::Result<Arc<Self>> {
        let data_folder = data_folder.canonicalize()?;
        let code_folder = data_folder.join("compiled");
        Ok(Arc::new(Self {
            sandbox: Sandbox::new(Some(code_folder.clone()))?,
            compiler: Compiler::new(code_folder, limits)?,
            compiling: Turns::new(COMPILERS),
            planning: Turns::new(PLANNERS),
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

    pub fn list(&self, tenant: &Tenant) -> Vec<Component> {
        self.holding(tenant).shelf.list()
    }

    /// Whoever asks is about to use it, so it is kept for a while.
    pub fn find(&self, tenant: &Tenant, hash: &str) -> Option<Component> {
        self.holding(tenant).shelf.find(hash)
    }

    /// As [`Components::find`], for its file.
    pub fn path(&self, tenant: &Tenant, hash: &str) -> Option<PathBuf> {
        let shelf = &self.holding(tenant).shelf;
        shelf.find(hash).map(|_| shelf.path(hash))
    }

    /// Removes the components that are not in use, and that nobody has lately asked for. Blocks.
    pub fn collect(&self, tenant: &Tenant, in_use: &BTreeSet<String>) {
        self.holding(tenant).shelf.collect(in_use);
    }

    fn holding(&self, tenant: &Tenant) -> Arc<Holding> {
        let mut holdings = self.holdings.lock();
        // A request that outlasts its tenant must not pass for a later tenant of the same name.
        if let Some(holding) = holdings.get(tenant.name()).filter(|it| it.shelf.is_charged_to(&tenant.storage)) {
            return holding.clone();
        }
        let holding = Arc::new(Holding {
            shelf: Shelf::new(tenant.folder().join("components"), tenant.storage.clone()),
            uploads: Semaphore::new(UPLOADS_PER_TENANT),
            compiling: Line::default(),
            planning: Line::default(),
            open_files: Arc::new(Semaphore::new(arashi_connectors::MAX_OPEN_FILES)),
            connections: Connections::default(),
        });
        if !tenant.is_deleted() {
            holdings.insert(tenant.name().to_owned(), holding.clone());
        }
        holding
    }
}
