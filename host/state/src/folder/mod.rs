//! The data folder: a format stamp, a lock, and a database for each topology of each tenant.
//!
//! Topologies share no journal, so one's sync, stall or damage never reaches another.

mod allowance;
mod backend;
mod cache;
mod closed;
mod database;
mod disk;
mod error;
mod existence;
mod files;
mod head;
mod history;
mod idle;
mod names;
mod room;
mod snapshot;
mod stores;

use std::{
    collections::HashMap,
    fs::{self, File, TryLockError},
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use arashi_model::{Fault, FaultKind, MemoryBudget, Store};
use lsm_tree::Cache;
use parking_lot::Mutex;

pub use self::stores::Stores;
use self::{allowance::Allowance, error::Error, idle::Closer, stores::Tenant};
use crate::StorageBudget;

/// Every data folder has it, and it owns what is run outside a server.
pub const DEFAULT_TENANT: &str = "default";

const FORMAT: u32 = 1;

const STAMP: &str = "format";
const LOCK: &str = "lock";
const TENANTS: &str = "tenants";

/// What a folder may hold and still be empty to its owner.
const CLUTTER: [&str; 4] = ["lost+found", ".DS_Store", ".gitignore", ".gitkeep"];

const BLOCK_CACHE_BYTES: u64 = 64 << 20;

/// It stays locked until it and all of its stores are dropped.
#[derive(Clone)]
pub struct DataDir(Arc<Folder>);

struct Folder {
    path: PathBuf,
    lock: Arc<File>,
    commons: Arc<Commons>,
    tenants: Mutex<HashMap<String, Weak<Tenant>>>,
}

/// What all databases in a folder share.
struct Commons {
    cache: Arc<Cache>,
    closer: Closer,
}

/// A single server's folder has the only copy of its data. A node's is a cache, and what is stale in it is removed.
#[derive(Clone, Copy)]
enum Kind {
    Single,
    Node,
}

impl Kind {
    fn stamp_prefix(self) -> &'static str {
        match self {
            Self::Single => "arashi data folder, format ",
            Self::Node => "arashi node folder, format ",
        }
    }

    fn refuse_other(self, stamp: &str) -> Result<(), Error> {
        let refusal = match self {
            Self::Single if stamp.starts_with(Self::Node.stamp_prefix()) => {
                "belongs to a node of a cluster, and is only a cache of it; give --cluster, or move the data \
                 with `arashi backup` and `arashi restore`"
            }
            Self::Node if stamp.starts_with(Self::Single.stamp_prefix()) => {
                "belongs to a single server, so a node of a cluster cannot use it; give --data-dir a new or empty \
                 folder, and move the data with `arashi backup` and `arashi restore`"
            }
            _ => return Ok(()),
        };
        Err(Error::Refused(refusal.into()))
    }
}

/// Where one topology's files are.
struct Place {
    root: PathBuf,
    head: PathBuf,
    database: PathBuf,
    is_damaged: AtomicBool,
}

impl Place {
    fn fault(&self, error: Error) -> Fault {
        let is_of_files = matches!(error, Error::Damaged(_) | Error::Io(_));
        let fault = error.into_fault(&self.root);
        self.is_damaged.fetch_or(is_of_files && fault.kind == FaultKind::Fatal, Relaxed);
        fault
    }
}

impl DataDir {
    /// Sets up a folder that is missing or empty. Refuses any other that is not a whole data folder of this format.
    pub fn open(path: &Path) -> Result<Self, Fault> {
        Self::open_as(path, Kind::Single)
    }

    /// As [`DataDir::open`], for a node of a cluster. Each refuses the other's folders.
    pub fn open_node(path: &Path) -> Result<Self, Fault> {
        Self::open_as(path, Kind::Node)
    }

    fn open_as(path: &Path, kind: Kind) -> Result<Self, Fault> {
        let lock = Arc::new(lock_and_prepare(path, kind).map_err(|error| error.into_fault(path))?);
        let cache = Arc::new(Cache::with_capacity_bytes(BLOCK_CACHE_BYTES));
        let commons = Arc::new(Commons { cache, closer: Closer::default() });
        Ok(Self(Arc::new(Folder { path: path.to_owned(), lock, commons, tenants: Mutex::default() })))
    }

    /// Others may keep files of their own in it.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// Stores take only `heads` and `state` in it.
    pub fn tenant_folder(&self, tenant: &str) -> PathBuf {
        self.0.path.join(TENANTS).join(names::escape(tenant))
    }

    /// A tenant's stores, charged to its budgets from now on. Any that an earlier call gave for that name stop working.
    pub fn stores(
        &self,
        tenant: &str,
        memory: Arc<MemoryBudget>,
        storage: Arc<StorageBudget>,
    ) -> Result<Stores, Fault> {
        names::check("tenant", tenant)?;
        let mut tenants = self.0.tenants.lock();
        tenants.retain(|_, tenant| tenant.strong_count() > 0);
        tenants.get(tenant).and_then(Weak::upgrade).inspect(|earlier| earlier.abandon());
        let loaded = Tenant::load(self, self.tenant_folder(tenant), Allowance::new(memory, storage));
        let loaded = Arc::new(loaded.map_err(|error| error.into_fault(self.path()))?);
        tenants.insert(tenant.to_owned(), Arc::downgrade(&loaded));
        Ok(Stores(loaded))
    }

    /// A store of the default tenant, which has no limits unless [`DataDir::stores`] gave it some.
    pub fn store(&self, topology: &str) -> Result<Arc<dyn Store>, Fault> {
        Ok(self.default_stores()?.open(topology)?)
    }

    pub fn default_stores(&self) -> Result<Stores, Fault> {
        let loaded = self.0.tenants.lock().get(DEFAULT_TENANT).and_then(Weak::upgrade).map(Stores);
        loaded.map_or_else(|| self.stores(DEFAULT_TENANT, Arc::default(), Arc::default()), Ok)
    }
}

fn lock_and_prepare(path: &Path, kind: Kind) -> Result<File, Error> {
    if path.exists() && !path.is_dir() {
        return Err(Error::Refused("is a file; give --data-dir a folder".into()));
    }
    fs::create_dir_all(path)?;
    // Also before locking, so that nothing is left behind in a folder that is refused.
    is_set_up(path, kind)?;
    let lock = File::options().create(true).append(true).open(path.join(LOCK))?;
    lock.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => {
            Error::Refused("is in use by another process; stop it, or use another folder".into())
        }
        TryLockError::Error(error) => error.into(),
    })?;
    if !is_set_up(path, kind)? {
        fs::create_dir_all(default_tenant(path))?;
        files::sync_parent(&default_tenant(path))?;
        files::sync_parent(&path.join(TENANTS))?;
        files::create_whole(&path.join(STAMP), format!("{}{FORMAT}\n", kind.stamp_prefix()).as_bytes())?;
        files::sync_parent(path)?;
    }
    Ok(lock)
}

/// False for a folder that holds nothing, or only the start of a set-up that was cut short.
fn is_set_up(path: &Path, kind: Kind) -> Result<bool, Error> {
    let stamp = match files::read_start(&path.join(STAMP)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return expect_unused(path).map(|()| false),
        stamp => stamp?,
    };
    kind.refuse_other(&stamp)?;
    match stamp.trim_end().strip_prefix(kind.stamp_prefix()).and_then(|format| format.parse::<u32>().ok()) {
        Some(FORMAT) => {}
        Some(newer) if newer > FORMAT => {
            return Err(Error::Refused(format!(
                "has format {newer}, which is newer than format {FORMAT} of this version; open it with a newer arashi"
            )));
        }
        _ => return Err(Error::Damaged(format!("its file `{STAMP}` names no format version"))),
    }
    files::expect(&default_tenant(path))?;
    Ok(true)
}

fn expect_unused(path: &Path) -> Result<(), Error> {
    let mut foreign = Vec::new();
    for entry in fs::read_dir(path)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name == TENANTS && entry.path().is_dir() {
            for tenant in fs::read_dir(entry.path())? {
                let tenant = tenant?.path();
                if tenant != default_tenant(path) || fs::read_dir(tenant)?.next().is_some() {
                    return Err(Error::Damaged(format!("it holds `{name}`, but its file `{STAMP}` is missing")));
                }
            }
        } else if name != LOCK && entry.path() != files::draft(&path.join(STAMP)) && !CLUTTER.contains(&&*name) {
            foreign.push(name);
        }
    }
    match foreign.iter().min() {
        Some(name) => Err(Error::Refused(format!(
            "is not empty and not an arashi data folder: it holds {name:?} and no file `{STAMP}`; \
             give --data-dir a new or empty folder"
        ))),
        None => Ok(()),
    }
}

fn default_tenant(path: &Path) -> PathBuf {
    path.join(TENANTS).join(DEFAULT_TENANT)
}
