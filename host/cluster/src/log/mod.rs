//! A topology's commits, as the messages of one subject. A local store is only a cache of them.
//!
//! Each entry is appended on condition that the one before it is still the last. So a new leader fences the old one
//! by appending anything, and a commit takes one round trip. Whatever holds [`Progress`] runs as a task of its own,
//! and ends in good order even if its caller has gone.

mod commit;
mod compaction;
mod entry;
mod fence;
mod replay;
mod store;
mod takeover;

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
};

use arashi_model::Fault;
use arashi_state::Cache;
use tokio::{
    runtime::Handle,
    sync::{Mutex, OwnedMutexGuard, watch},
};

use self::{
    commit::Lead,
    entry::{Head, Position},
    fence::{Claims, Fence},
};
pub use self::{entry::tells_of_damaged_log, store::ReplicatedStore};
use crate::Vault;

/// Where one log is in the vault.
#[derive(Clone)]
struct Place {
    vault: Vault,
    id: u64,
    entries: String,
    /// What the subjects of all its pages start with.
    pages: String,
    claims: Claims,
}

impl Place {
    fn new(vault: &Vault, id: u64) -> Self {
        let key = format!("{id:016x}");
        let (entries, pages) = (format!("logs.{key}"), format!("pages.{key}"));
        Self { vault: vault.clone(), id, entries, pages, claims: Claims { records: vault.fences.clone(), key } }
    }

    async fn head(&self) -> Result<Head, Fault> {
        let last = self.vault.logs.last(&self.entries).await?;
        last.map_or(Ok(Head::default()), |message| Ok(Head::parse(&message)?.0))
    }
}

impl Vault {
    /// Nobody can lead it afterwards. After an error, call it again.
    pub async fn destroy_log(&self, id: u64) -> Result<(), Fault> {
        let Place { entries, pages, claims, .. } = Place::new(self, id);
        claims.destroy().await?;
        self.logs.purge(&entries, None).await?;
        self.pager.stream.purge(&format!("{pages}.>"), None).await
    }
}

struct Log {
    place: Place,
    cache: Arc<dyn Cache>,
    runtime: Handle,
    progress: Arc<Mutex<Progress>>,
    /// The number of the last entry that the cache has been given.
    version: AtomicU64,
    /// False until it has caught up, and while a refill has set it back.
    is_readable: AtomicBool,
    /// A commit has begun, and is neither in the cache nor sure to fail.
    is_unsettled: AtomicBool,
    is_compacting: AtomicBool,
    role: watch::Sender<Role>,
}

#[derive(Default)]
struct Progress {
    /// What the cache has. None if only its stamp can tell.
    applied: Option<Position>,
    /// It counts only while the role is to lead.
    lead: Option<Lead>,
}

enum Role {
    Follower,
    Leader(Arc<Fence>),
    Fenced,
}

impl Log {
    fn new(place: Place, cache: Arc<dyn Cache>) -> Self {
        let (progress, version, is_readable, is_unsettled, is_compacting) = Default::default();
        let (runtime, role) = (Handle::current(), watch::Sender::new(Role::Follower));
        Self { place, cache, runtime, progress, version, is_readable, is_unsettled, is_compacting, role }
    }

    /// One at a time, and to its end.
    async fn in_turn<T: Send + 'static, F: Future<Output = Result<T, Fault>> + Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(Arc<Self>, OwnedMutexGuard<Progress>) -> F,
    ) -> Result<T, Fault> {
        let progress = self.progress.clone().lock_owned().await;
        self.runtime.spawn(work(self.clone(), progress)).await.map_err(interrupted)?
    }

    /// Runs work that blocks if the cache is on disk.
    async fn on_cache<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn Cache) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Fault> {
        let Some(turns) = self.cache.turns() else { return work(&*self.cache) };
        let (_turn, cache) = (turns.acquire().await, self.cache.clone());
        self.runtime.spawn_blocking(move || work(&*cache)).await.map_err(interrupted)?
    }

    fn fence(&self) -> Result<Arc<Fence>, Fault> {
        match &*self.role.borrow() {
            Role::Leader(fence) => Ok(fence.clone()),
            Role::Follower => Err(Fault::unavailable("this node has not taken the topology over")),
            Role::Fenced => Err(fenced()),
        }
    }

    async fn confirm(&self) -> Result<(), Fault> {
        let fence = self.fence()?;
        if fence.confirm(&self.version).await? { Ok(()) } else { Err(self.step_down(fence.claim.term)) }
    }

    /// Unless it has begun a later term since.
    fn step_down(&self, term: u64) -> Fault {
        self.role.send_if_modified(|role| {
            let is_that_term = matches!(role, Role::Leader(fence) if fence.claim.term == term);
            is_that_term.then(|| *role = Role::Fenced).is_some()
        });
        fenced()
    }

    fn is_settled(&self) -> bool {
        !(self.is_unsettled.load(SeqCst) || self.cache.is_damaged())
    }
}

/// It is no reason to halt: the topology goes on elsewhere.
fn fenced() -> Fault {
    Fault::unavailable("another node has taken the topology over, or it has been deleted")
}

fn interrupted(error: tokio::task::JoinError) -> Fault {
    Fault::fatal(format!("the topology's commit log has stopped: {error}"))
}
