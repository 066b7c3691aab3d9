//! One of a tenant's topologies, as others see it. Reading it never waits for a change.

use std::{
    pin::pin,
    sync::{Arc, Weak, atomic::Ordering::SeqCst},
    time::Duration,
};

use arashi_engine::{Environment, Status};
use arashi_model::{Body, Charge, Graph, Level, LogOutlet, Store};
use arashi_state::{KvStore, StorageCharge};
use tokio::{
    sync::{Mutex, OwnedMutexGuard, watch},
    time::{Instant, timeout},
};

use super::{
    claims::Claim,
    home::Home,
    saved::{Folder, Record, Standing},
};
use crate::{
    ApiError, Query, QueryError,
    api::{Phase, RevisionSummary, TopologyStatus, TopologySummary},
    files::blocking,
    logs::TopologyLog,
    metrics::{Monitor, Sample},
    query::Queries,
};

/// How long a query waits for its topology to be loaded.
const QUERY_PATIENCE: Duration = Duration::from_secs(10);

pub struct Topology {
    pub monitor: Arc<Monitor>,
    pub log: Arc<TopologyLog>,
    pub(super) name: String,
    pub(super) home: Arc<Home>,
    pub(super) folder: Folder,
    pub(super) view: watch::Sender<View>,
    /// How many changes are waiting that cut short any drain or start before them.
    pub(super) urgent: watch::Sender<usize>,
    held: Arc<Mutex<Held>>,
}

#[derive(Clone, Default)]
pub(super) struct View {
    pub record: Record,
    /// Its latest run, which may have ended.
    pub engine: Option<arashi_engine::Topology>,
    pub queries: Option<Queries>,
    /// For its size.
    pub store: Weak<KvStore>,
    /// Whether queries should wait, because what answers them is about to be replaced.
    pub is_loading: bool,
    /// A restore has its turn for as long as its upload takes. Nothing of it runs until then.
    pub is_restoring: bool,
    /// What it is going through, in place of the record's status.
    pub passing: Option<Phase>,
    /// Why it could not be loaded or started. A restart tries again.
    pub failure: Option<String>,
}

/// Whoever has this is the only one to change the topology.
pub(super) struct Held {
    pub graph: Option<Graph<Body>>,
    pub running: Option<arashi_engine::Topology>,
    /// Tells one run from the next.
    pub runs: u64,
    pub store: Option<Arc<KvStore>>,
    pub revision_files: StorageCharge,
    pub record_memory: Charge,
    /// It has been taken off its tenant's list.
    pub is_gone: bool,
}

impl Topology {
    pub(super) fn new(home: Arc<Home>, name: String, record: Record) -> Self {
        let tenant = &home.tenant;
        let mut revision_files = StorageCharge::new(tenant.storage.clone());
        revision_files.set(record.bytes());
        let mut record_memory = Charge::new(tenant.memory.clone());
        record_memory.set(record.own_bytes());
        let held =
            Held { graph: None, running: None, runs: 0, store: None, revision_files, record_memory, is_gone: false };
        let passing = (record.status == Standing::Active).then_some(Phase::Starting);
        Self {
            monitor: Arc::new(Monitor::new(tenant.memory.clone())),
            folder: Folder::new(tenant, &name),
            log: home.commons.logs.outlet(tenant, &name),
            view: watch::Sender::new(View { is_loading: record.is_alive(), passing, record, ..View::default() }),
            urgent: watch::Sender::new(0),
            held: Arc::new(Mutex::new(held)),
            name,
            home,
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its latest run, which may have ended.
    pub fn engine(&self) -> Option<arashi_engine::Topology> {
        self.view.borrow().engine.clone()
    }

    pub async fn store(&self) -> Result<Arc<KvStore>, ApiError> {
        let (stores, name) = (self.home.tenant.stores.clone(), self.name.clone());
        if !self.exists() {
            return Err(super::unknown(&name));
        }
        blocking(move || Ok(stores.open(&name)?)).await
    }

    pub fn status(&self) -> TopologyStatus {
        let Status { components, commits, epoch, mut waiting } =
            self.engine().map(|it| it.status()).unwrap_or_default();
        let view = self.view.borrow();
        let (status, reason) = match (&view.record.status, view.failure.clone()) {
            (Standing::Halted(reason), _) => (Phase::Halted, Some(reason.clone())),
            (Standing::Active, Some(failure)) => (Phase::Halted, Some(failure)),
            (Standing::Active, None) => (Phase::Active, None),
            (Standing::Inactive, failure) => (Phase::Inactive, failure),
            (Standing::Finished, failure) => (Phase::Finished, failure),
            (Standing::Killed, _) => (Phase::Killed, None),
            (Standing::Deleted | Standing::Unborn, _) => (Phase::Deleted, None),
        };
        let (heading, tenant) = (view.record.heading().cloned().unwrap_or_default(), &self.home.tenant);
        if status == Phase::Active && tenant.cpu.is_throttled() {
            waiting.push("the tenant is using all of its CPU quota".to_owned());
        }
        let summary = TopologySummary {
            name: self.name.clone(),
            status: view.passing.unwrap_or(status),
            reason: reason.filter(|_| view.passing.is_none()).map(|reason| tenant.redact(&reason)),
            waiting: waiting.iter().map(|what| tenant.redact(what)).collect(),
            revision: view.record.revision,
            deployed_at: heading.deployed_at,
            guarantee: heading.guarantee,
            tasks: heading.tasks,
            queries: heading.queries,
        };
        let components = components.into_iter().map(|mut component| {
            component.last_restart_reason = component.last_restart_reason.map(|reason| tenant.redact(&reason));
            component.into()
        });
        TopologyStatus { summary, commits, epoch, components: components.collect() }
    }

    pub fn sample(&self) -> Sample {
        let (engine, view) = (self.engine().map(|it| it.metrics()).unwrap_or_default(), self.view.borrow());
        Sample {
            at: Instant::now(),
            engine,
            queries: view.queries.as_ref().map(Queries::readings).unwrap_or_default(),
            stored_bytes: view.store.upgrade().map(|store| store.stored_bytes()),
        }
    }

    /// The oldest first.
    pub fn revisions(&self) -> Vec<RevisionSummary> {
        let record = self.record();
        let summaries = record.revisions.into_iter().map(|(revision, heading)| RevisionSummary {
            revision,
            current: revision == record.revision,
            previous_revision: heading.previous,
            deployed_at: heading.deployed_at,
            tasks: heading.tasks,
            plugins: heading.plugins,
            parallelism: heading.parallelism,
        });
        summaries.collect()
    }

    pub(super) async fn query(&self, name: &str) -> Result<Arc<Query>, QueryError> {
        timeout(QUERY_PATIENCE, async { self.view.subscribe().wait_for(|view| !view.is_loading).await.map(drop) })
            .await
            .ok();
        let view = self.view.borrow();
        match (&view.queries, &view.failure) {
            (Some(queries), _) if !view.is_loading => queries.get(name).cloned(),
            (None, Some(failure)) => Err(QueryError::Unavailable(format!("`{}` cannot run: {failure}", self.name))),
            _ => Err(QueryError::Unavailable(format!("`{}` is starting; try again", self.name))),
        }
    }

    pub(super) fn exists(&self) -> bool {
        self.view.borrow().record.exists()
    }

    pub(super) fn record(&self) -> Record {
        self.view.borrow().record.clone()
    }

    pub(super) async fn lock(&self) -> OwnedMutexGuard<Held> {
        self.held.clone().lock_owned().await
    }

    pub(super) fn try_hold(&self) -> Option<OwnedMutexGuard<Held>> {
        self.held.clone().try_lock_owned().ok().filter(|held| !held.is_gone)
    }

    /// As `lock`, but once its patience is over, the changes before it get no more time for drains and starts.
    pub(super) async fn seize(&self, patience: Duration) -> OwnedMutexGuard<Held> {
        let mut turn = pin!(self.lock());
        if let Ok(held) = timeout(patience, &mut turn).await {
            return held;
        }
        self.urgent.send_modify(|waiting| *waiting += 1);
        let held = turn.await;
        self.urgent.send_modify(|waiting| *waiting -= 1);
        held
    }

    /// Waits for its turn to make a change.
    pub(super) async fn hold(&self) -> Result<OwnedMutexGuard<Held>, ApiError> {
        self.if_changeable(self.lock().await)
    }

    pub(super) fn if_changeable(&self, held: OwnedMutexGuard<Held>) -> Result<OwnedMutexGuard<Held>, ApiError> {
        if self.home.commons.is_closing.load(SeqCst) {
            return Err(ApiError::unavailable("the server is shutting down"));
        }
        if held.is_gone { Err(super::unknown(&self.name)) } else { Ok(held) }
    }

    /// It stays open for as long as the topology is there.
    pub(super) async fn open_store(&self, held: &mut Held) -> Result<Arc<KvStore>, ApiError> {
        if let Some(store) = &held.store {
            return Ok(store.clone());
        }
        let (stores, name) = (self.home.tenant.stores.clone(), self.name.clone());
        let store = blocking(move || Ok(stores.open(&name)?)).await?;
        self.view.send_modify(|view| view.store = Arc::downgrade(&store));
        Ok(held.store.insert(store).clone())
    }

    pub(super) fn environment(&self, store: Arc<dyn Store>) -> Environment {
        self.home.environment(store, Some(self.log.clone()))
    }

    pub(super) async fn write_record(&self, record: &Record) -> Result<(), ApiError> {
        let (folder, record) = (self.folder.clone(), record.clone());
        blocking(move || Ok(folder.write_record(&record)?)).await
    }

    /// Shows a record to others, and makes its claims the topology's.
    pub(super) fn publish(&self, held: &mut Held, record: Record) {
        held.revision_files.set(record.bytes());
        held.record_memory.set(record.own_bytes());
        self.home.claims.lock().set(&self.name, Claim::of(&record));
        self.view.send_modify(|view| view.record = record);
    }

    pub(super) async fn set_status(&self, held: &mut Held, status: Standing) -> Result<(), ApiError> {
        let record = Record { status, ..self.record() };
        self.write_record(&record).await?;
        self.publish(held, record);
        Ok(())
    }

    pub(super) fn say(&self, level: Level, message: &str) {
        self.log.write(level, "arashi", 0, message);
    }
}
