//! A topology's store on one node of a cluster.

use std::sync::{Arc, atomic::Ordering::SeqCst};

use arashi_engine::Replica;
use arashi_model::Fault;
use arashi_state::{Backend, Cache, KvStore, MemoryBackend, Snapshot, Stores, WriteBatch};
use async_trait::async_trait;
use tokio::{
    runtime::{Handle, RuntimeFlavor},
    task::block_in_place,
};

use super::{Log, Place, Role};
use crate::Vault;

/// It can be read once it has led or followed, and written while it leads. Its faults are `Fatal` if the log is
/// damaged, and otherwise `Unavailable`. That goes for being fenced too, so its owner should wait for that.
pub struct ReplicatedStore {
    log: Arc<Log>,
    store: Arc<KvStore>,
}

impl ReplicatedStore {
    /// `log_id` is random for each life of a topology's name. Whatever else is stored under that name in `stores`
    /// is replaced when it leads or follows. Any earlier one for that name can no longer change what is there.
    pub fn open(vault: &Vault, stores: &Stores, log_id: u64, topology: &str) -> Result<Arc<Self>, Fault> {
        stores.open_as_cache(topology, |cache| {
            let opened = Self::new(vault, cache, log_id);
            (opened.store(), opened)
        })
    }

    /// It uses no threads.
    pub fn in_memory(vault: &Vault, cache: Arc<MemoryBackend>, log_id: u64) -> Arc<Self> {
        Self::new(vault, cache.cache(), log_id)
    }

    fn new(vault: &Vault, cache: Arc<dyn Cache>, log_id: u64) -> Arc<Self> {
        let log = Arc::new(Log::new(Place::new(vault, log_id), cache));
        Arc::new(Self { store: Arc::new(KvStore::new(Arc::new(Logged(log.clone())))), log })
    }

    pub fn store(&self) -> Arc<KvStore> {
        self.store.clone()
    }

    /// Fences all earlier leaders, and catches up. It is fenced itself if a later generation has led.
    pub async fn lead(&self, generation: u64) -> Result<(), Fault> {
        self.log.in_turn(|log, mut progress| async move { log.lead(&mut progress, generation).await }).await
    }

    /// Leads a new log, which starts with what is stored here. After an error, destroy it.
    pub async fn adopt(&self, generation: u64) -> Result<(), Fault> {
        self.log.in_turn(|log, mut progress| async move { log.adopt(&mut progress, generation).await }).await
    }

    /// Catches up with all that has been committed.
    pub async fn follow(&self) -> Result<(), Fault> {
        self.settle().await?;
        self.log.in_turn(|log, mut progress| async move { log.follow(&mut progress).await }).await
    }

    /// Succeeds only if no other leader had begun when it was called. So a read that follows misses nothing that
    /// any node had shown by then.
    pub async fn confirm(&self) -> Result<(), Fault> {
        self.log.confirm().await
    }

    /// As [`KvStore::settle`], without blocking.
    pub async fn settle(&self) -> Result<(), Fault> {
        if self.log.is_settled() { Ok(()) } else { self.log.settle().await }
    }

    /// Whether it has learned of a later leader.
    pub fn is_fenced(&self) -> bool {
        matches!(*self.log.role.borrow(), Role::Fenced)
    }

    pub async fn fenced(&self) {
        self.log.role.subscribe().wait_for(|role| matches!(role, Role::Fenced)).await.map(drop).ok();
    }

    /// Whether a read has met damage in the local copy. The next run mends that before it starts.
    pub fn is_damaged(&self) -> bool {
        self.log.cache.is_damaged()
    }

    /// Removes the log, and leaves the local copy.
    pub async fn destroy(&self) -> Result<(), Fault> {
        self.log.role.send_replace(Role::Fenced);
        self.log.place.vault.destroy_log(self.log.place.id).await
    }
}

#[async_trait]
impl Replica for ReplicatedStore {
    fn version(&self) -> u64 {
        self.log.version.load(SeqCst)
    }

    async fn catch_up(&self, version: u64) -> Result<(), Fault> {
        if self.version() >= version && self.log.is_readable.load(SeqCst) {
            return Ok(());
        }
        self.log.in_turn(|log, mut progress| async move { log.catch_up(&mut progress, version).await }).await
    }
}

struct Logged(Arc<Log>);

#[async_trait]
impl Backend for Logged {
    fn snapshot(&self) -> Result<Arc<dyn Snapshot>, Fault> {
        // Also afterwards, since a refill may have come in between.
        let is_readable = || self.0.is_readable.load(SeqCst);
        let snapshot = is_readable().then(|| self.0.cache.snapshot()).filter(|_| is_readable());
        snapshot
            .unwrap_or_else(|| Err(Fault::unavailable("the topology's state is being fetched from NATS; try again")))
    }

    async fn write(&self, batch: WriteBatch) -> Result<(), Fault> {
        self.0.commit(batch).await
    }

    fn settle(&self) -> Result<(), Fault> {
        if self.0.is_settled() {
            return Ok(());
        }
        let log = self.0.clone();
        let settled = self.0.runtime.spawn(async move { log.settle().await });
        // Blocking the only thread would keep the answer from coming.
        if Handle::try_current().is_ok_and(|runtime| runtime.runtime_flavor() == RuntimeFlavor::CurrentThread) {
            return Err(Fault::unavailable("it is not known yet whether the last commit counts; try again"));
        }
        block_in_place(|| self.0.runtime.block_on(settled)).map_err(super::interrupted)?
    }

    fn stored_bytes(&self) -> u64 {
        self.0.cache.stored_bytes()
    }
}
