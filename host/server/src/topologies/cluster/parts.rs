//! This node as a follower: it plans other nodes' topologies, and runs its part of them.

use std::{collections::HashMap, future::ready, sync::Arc, time::Duration};

use arashi_engine::{Replica, Topology};
use arashi_model::Fault;
use futures_util::future::join_all;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::{
    sync::Mutex as Turn,
    time::{Instant, timeout},
};

use super::{Site, directory::Key};
use crate::{
    ApiError,
    tenants::Tenant,
    topologies::{
        home::{Home, Planned},
        proposal::Unheard,
    },
};

pub(super) const SERVICE: &str = "follow";
/// Says whether this node's copy of a topology's state is damaged.
pub(super) const DAMAGE_SERVICE: &str = "damage";
/// The members of a run must agree on plans and frames, which may change with any release.
pub(super) const RELEASE: &str = env!("CARGO_PKG_VERSION");
/// A plan is kept for the next run for this long. It must outlast the wait for the slowest follower.
const IDLE_LIMIT: Duration = Duration::from_secs(90);

#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    /// Plans the revision and catches up with the log, and leaves any earlier run alone.
    Prepare(Brief),
    Start(Brief, Run),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Brief {
    pub release: String,
    pub tenant: String,
    pub topology: Key,
    pub log: u64,
    pub generation: u64,
    pub revision: u64,
    pub blob: String,
    /// The owner's. When that plans again, for other secrets or grants, so does the follower.
    pub plan: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Run {
    pub id: u64,
    /// The commit that it starts from.
    pub version: u64,
    pub members: Vec<String>,
    pub homebound: Vec<String>,
}

#[derive(Default)]
pub struct Parts(Mutex<HashMap<Key, Arc<Part>>>);

struct Part {
    /// With the log, generation and plan that it was made for.
    planned: Turn<Option<([u64; 3], Arc<Planned>)>>,
    /// Whoever uses the replica holds this.
    engine: Turn<Option<Topology>>,
    last_used: Mutex<Instant>,
}

impl Parts {
    /// After `grace` for their owners to drain them.
    pub async fn end_all(&self, tenant: &Tenant, grace: Duration) {
        self.end_where(|key| key.0 == tenant.id(), grace).await;
    }

    pub(super) async fn end_every(&self, grace: Duration) {
        self.end_where(|_| true, grace).await;
    }

    /// Afterwards nothing of a follower's uses its replica.
    pub(super) async fn end(&self, topology: &Key) {
        self.end_where(|key| key == topology, Duration::ZERO).await;
    }

    pub(super) fn has(&self, topology: &Key) -> bool {
        self.0.lock().contains_key(topology)
    }

    /// Forgets those that have not run lately, or whose topology is gone.
    pub(super) fn sweep(&self, site: &Site) {
        let listings = site.directory.all();
        self.0.lock().retain(|key, part| {
            let is_running =
                |engine: &Option<Topology>| engine.as_ref().is_some_and(|it| it.outcome_so_far().is_none());
            if Arc::strong_count(part) > 1 || part.engine.try_lock().map_or(true, |engine| is_running(&engine)) {
                *part.last_used.lock() = Instant::now();
                return true;
            }
            let is_wanted = listings.by_key.get(key).is_some_and(|it| it.record.is_alive() || it.record.next.is_some());
            is_wanted && part.last_used.lock().elapsed() < IDLE_LIMIT
        });
    }

    async fn end_where(&self, is_meant: impl Fn(&Key) -> bool, grace: Duration) {
        let parts: Vec<_> = self.0.lock().iter().filter(|(key, _)| is_meant(key)).map(|(_, it)| it.clone()).collect();
        let ends = parts.iter().map(|part| async move {
            let Some(engine) = part.engine.lock().await.clone() else { return };
            timeout(grace, engine.outcome()).await.ok();
            engine.abort();
            engine.outcome().await;
        });
        join_all(ends).await;
    }

    fn entry(&self, topology: &Key) -> Arc<Part> {
        let new = || Part { planned: Turn::default(), engine: Turn::default(), last_used: Mutex::new(Instant::now()) };
        let part = self.0.lock().entry(topology.clone()).or_insert_with(|| Arc::new(new())).clone();
        *part.last_used.lock() = Instant::now();
        part
    }
}

impl Site {
    pub(super) fn serve_parts(self: &Arc<Self>) {
        let site = self.clone();
        self.node.serve(SERVICE, move |order| {
            let site = site.clone();
            async move { site.follow(order).await.map_err(|error| Fault::unavailable(error.to_string())) }
        });
        let site = self.clone();
        self.node.serve(DAMAGE_SERVICE, move |topology| ready(Ok(site.replicas.is_damaged(&topology))));
    }

    async fn follow(&self, order: Order) -> Result<(), ApiError> {
        let (brief, run) = match order {
            Order::Prepare(brief) => (brief, None),
            Order::Start(brief, run) => (brief, Some(run)),
        };
        if brief.release != RELEASE {
            return Err(ApiError::conflict(format!("it runs Arashi {RELEASE}, and the owner {}", brief.release)));
        }
        if run.is_none() {
            self.mirror.refresh().await?;
        }
        let fleet = self.fleet(&self.tenants.get(&brief.tenant)?).filter(|it| it.home.tenant.id() == brief.topology.0);
        let home = fleet.ok_or_else(|| ApiError::conflict("its tenant is gone"))?.home.clone();
        let part = self.parts.entry(&brief.topology);
        let planned = self.plan_part(&home, &part, &brief).await;
        let planned = planned.map_err(|error| error.map_texts(|text| home.tenant.redact(text)))?;

        let mut engine = part.engine.lock().await;
        let listing = self.directory.get(&home.tenant, &brief.topology.1);
        let listing = listing.filter(|it| (it.log, it.generation) == (brief.log, brief.generation));
        let listing = listing.ok_or_else(|| ApiError::conflict("it has another owner by now"))?;
        if self.is_closing() || self.local(&brief.topology).is_some() {
            return Err(ApiError::unavailable("it is stopping, or letting go of the topology"));
        }
        if let Some(earlier) = engine.take_if(|_| run.is_some() || !self.replicas.follows(&listing)) {
            earlier.abort();
            earlier.outcome().await;
        }
        let replica = self.replicas.follower(&home.tenant, &listing).await?;
        let Some(run) = run else {
            // One that runs keeps up by itself.
            let is_running = engine.as_ref().is_some_and(|engine| engine.outcome_so_far().is_none());
            return if is_running { Ok(()) } else { Ok(replica.follow().await?) };
        };
        replica.catch_up(run.version).await?;
        home.check_era(&planned)?;
        let environment = home.environment(replica.store(), Some(Arc::new(Unheard)));
        let spread = self.spread(&run, replica).await?;
        *engine = Some(home.commons.server.launch(planned.graph.clone(), environment, Some(spread)).await?);
        Ok(())
    }

    async fn plan_part(&self, home: &Home, part: &Part, brief: &Brief) -> Result<Arc<Planned>, ApiError> {
        let (mut kept, purpose) = (part.planned.lock().await, [brief.log, brief.generation, brief.plan]);
        if let Some((_, planned)) =
            kept.as_ref().filter(|(it, planned)| *it == purpose && home.check_era(planned).is_ok())
        {
            return Ok(planned.clone());
        }
        let revision = self.read_revision(brief.revision, &brief.blob).await?;
        let planned = Arc::new(home.plan(&revision.source, &revision.parallelism).await?);
        *kept = Some((purpose, planned.clone()));
        Ok(planned)
    }
}
