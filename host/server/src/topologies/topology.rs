//! One of a tenant's topologies, as others see it. Reading it never waits for a change.

use std::{
    pin::pin,
    sync::{Arc, Weak, atomic::Ordering::SeqCst},
    time::Duration,
};

use arashi_engine::{Environment, Status};
use arashi_model::{Charge, Level, LogOutlet, Store};
use arashi_state::{KvStore, StorageCharge};
use tokio::{
    sync::{Mutex, OwnedMutexGuard, watch},
    time::{Instant, timeout},
};

use super::{
    claims::Claim,
    cluster::{Seat, moved},
    folder::Folder,
    home::{Home, Runnable},
    keeper::Keeper,
    saved::{Record, Standing},
};
use crate::{
    ApiError, Query, QueryError,
    api::{Phase, RevisionSummary, TopologyStatus},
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
    pub(super) keeper: Arc<dyn Keeper>,
    /// This node's ownership of it, which is also its keeper. None on a single server.
    pub(super) seat: Option<Arc<Seat>>,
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
    /// Why it is not running just now. It goes on by itself.
    pub hindrance: Option<String>,
}

/// Whoever has this is the only one to change the topology.
pub(super) struct Held {
    pub loaded: Option<Runnable>,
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
    pub(super) fn new(home: Arc<Home>, name: String, record: Record, seat: Option<Arc<Seat>>) -> Self {
        let tenant = &home.tenant;
        let mut revision_files = StorageCharge::new(tenant.storage.clone());
        revision_files.set(record.bytes());
        let mut record_memory = Charge::new(tenant.memory.clone());
        record_memory.set(record.own_bytes());
        let held =
            Held { loaded: None, running: None, runs: 0, store: None, revision_files, record_memory, is_gone: false };
        let passing = (record.status == Standing::Active).then_some(Phase::Starting);
        Self {
            monitor: Arc::new(Monitor::new(tenant.memory.clone())),
            keeper: match seat.clone() {
                Some(seat) => seat,
                None => Arc::new(Folder::new(tenant, &name)),
            },
            seat,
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

    /// It has every commit that was made before the call.
    pub async fn store(&self) -> Result<Arc<KvStore>, ApiError> {
        if !self.exists() {
            return Err(super::unknown(&self.name));
        }
        let store = self.keeper.open_store().await?;
        self.keeper.confirm().await.map(|()| store)
    }

    pub fn status(&self) -> TopologyStatus {
        let Status { components, commits, epoch, mut waiting } =
            self.engine().map(|it| it.status()).unwrap_or_default();
        let (view, tenant) = (self.view.borrow(), &self.home.tenant);
        let mut summary = view.record.summary(&self.name);
        match (summary.status, view.failure.clone()) {
            (Phase::Active | Phase::Finished, Some(failure)) => {
                (summary.status, summary.reason) = (Phase::Halted, Some(failure))
            }
            (Phase::Inactive, failure) => summary.reason = failure,
            _ => {}
        }
        if summary.status == Phase::Active && tenant.cpu.is_throttled() {
            waiting.push("the tenant is using all of its CPU quota".to_owned());
        }
        summary.status = view.passing.unwrap_or(summary.status);
        summary.reason = summary.reason.filter(|_| view.passing.is_none()).map(|reason| tenant.redact(&reason));
        summary.waiting = waiting.iter().chain(&view.hindrance).map(|what| tenant.redact(what)).collect();
        summary.nodes = self.seat.as_ref().map(|seat| seat.nodes()).unwrap_or_default();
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
        let query = match &*self.view.borrow() {
            View { queries: Some(queries), is_loading: false, .. } => queries.get(name)?.clone(),
            View { queries: None, failure: Some(why), .. } | View { queries: None, hindrance: Some(why), .. } => {
                return Err(QueryError::Unavailable(format!("`{}` cannot run: {why}", self.name)));
            }
            _ => return Err(QueryError::Unavailable(format!("`{}` is starting; try again", self.name))),
        };
        self.keeper.confirm().await.map_err(|error| QueryError::Unavailable(error.to_string()))?;
        Ok(query)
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

    /// Gives up on `work` once a change is waiting that has run out of patience.
    pub(super) async fn unless_urgent<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut urgent = self.urgent.subscribe();
        tokio::select! {
            done = work => Some(done),
            _ = urgent.wait_for(|waiting| *waiting > 0) => None,
        }
    }

    /// Waits for its turn to make a change.
    pub(super) async fn hold(&self) -> Result<OwnedMutexGuard<Held>, ApiError> {
        self.if_changeable(self.lock().await)
    }

    pub(super) fn if_changeable(&self, held: OwnedMutexGuard<Held>) -> Result<OwnedMutexGuard<Held>, ApiError> {
        if self.home.commons.is_closing.load(SeqCst) {
            return Err(ApiError::unavailable("the server is shutting down"));
        }
        if self.seat.as_ref().is_some_and(|seat| seat.is_lost()) {
            return Err(moved(&self.name));
        }
        if held.is_gone { Err(super::unknown(&self.name)) } else { Ok(held) }
    }

    /// It stays open for as long as the topology is there.
    pub(super) async fn open_store(&self, held: &mut Held) -> Result<Arc<KvStore>, ApiError> {
        if let Some(store) = &held.store {
            return Ok(store.clone());
        }
        self.expect_recovered()?;
        let store = self.keeper.open_store().await?;
        self.view.send_modify(|view| view.store = Arc::downgrade(&store));
        Ok(held.store.insert(store).clone())
    }

    /// Until its store has been read, nobody knows whether a former owner's last switch happened.
    pub(super) fn expect_recovered(&self) -> Result<(), ApiError> {
        match self.view.borrow().record.next {
            Some(_) => {
                Err(ApiError::unavailable(format!("the state of `{}` is being recovered; try again", self.name)))
            }
            None => Ok(()),
        }
    }

    pub(super) fn environment(&self, store: Arc<dyn Store>) -> Environment {
        self.home.environment(store, Some(self.log.clone()))
    }

    /// Adds to what it has of its tenant's quotas and names, until a record is published.
    pub(super) async fn reserve(&self, claim: Claim) -> Result<(), ApiError> {
        self.home.claims.lock().reserve(&self.name, claim.clone(), &self.home.tenant.quotas())?;
        self.keeper.reserve(&claim).await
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
        self.keeper.write_record(&record).await?;
        self.publish(held, record);
        Ok(())
    }

    pub(super) fn say(&self, level: Level, message: &str) {
        self.log.write(level, "arashi", 0, message);
    }
}
