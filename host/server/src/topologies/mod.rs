//! Every tenant's topologies: their revisions, their status, and the engines that run them.
//!
//! One change to a topology runs at a time, and whatever may be slow, such as planning, is done
//! before its turn. Callers must let a change run to its end. `docs/deploying.md` has the rules.

mod claims;
mod cluster;
mod control;
mod engine;
mod fleet;
mod folder;
mod home;
mod keeper;
mod loading;
mod migration;
mod outline;
mod proposal;
mod restore;
mod saved;
mod staged;
mod switch;
mod ties;
mod topology;
mod unrecorded;
mod wording;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use anyhow::Context;
use arashi_model::{Fault, shorten};
use arashi_state::Stores;
use futures_util::{
    StreamExt,
    future::{join, join_all},
    stream,
};
use parking_lot::Mutex;
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout},
};

use self::{
    cluster::Site,
    engine::DEFAULT_GRACE,
    home::{Commons, Home},
};
pub use self::{cluster::Whereabouts, fleet::Fleet, restore::Placed, saved::Saved, topology::Topology};
use crate::{
    ApiError, Query, QueryError, Server,
    api::TopologySummary,
    cluster::Cluster,
    components::Components,
    logs::Logs,
    tenants::{Tenant, Tenants},
};

/// How many topologies of one tenant are loaded at once.
const LOADERS: usize = 8;
/// After this long the server is ready, and the topologies that are still loading go on with it.
const LOAD_PATIENCE: Duration = Duration::from_secs(10);
/// For the tasks to go, once the grace of a shutdown is over.
const ABORT_PATIENCE: Duration = Duration::from_secs(1);

pub struct Topologies {
    commons: Arc<Commons>,
    /// By tenant's name and id. A node may hear that a tenant was made anew before it lets go of the old one's.
    fleets: Mutex<HashMap<(String, u64), Arc<Fleet>>>,
}

impl Topologies {
    /// Reads their records, and starts nothing.
    pub async fn open(
        server: Arc<Server>,
        components: Arc<Components>,
        logs: Arc<Logs>,
        tenants: &Arc<Tenants>,
        cluster: Option<Cluster>,
    ) -> anyhow::Result<Arc<Self>> {
        let site = cluster.map(|cluster| Site::new(cluster, tenants.clone()));
        let commons = Arc::new(Commons { server, components, logs, site, is_closing: false.into(), plans: 0.into() });
        let topologies = Self { commons, fleets: Mutex::default() };
        if topologies.commons.site.is_some() {
            return Ok(Arc::new(topologies));
        }
        for tenant in tenants.all() {
            let fleet = topologies.of(&tenant);
            let recovered = tokio::task::spawn_blocking(move || fleet.recover()).await?;
            recovered.with_context(|| format!("cannot list the topologies of the tenant {}", tenant.name()))?;
        }
        Ok(Arc::new(topologies))
    }

    /// Brings each back to its former status. A node of a cluster begins with none, and takes up its share.
    pub async fn resume(self: &Arc<Self>) {
        if let Some(site) = &self.commons.site {
            site.open(self);
        }
        let loads: Vec<_> = self.fleets.lock().values().map(|fleet| tokio::spawn(load(fleet.listed()))).collect();
        timeout(LOAD_PATIENCE, join_all(loads)).await.ok();
    }

    /// Stops them all, and leaves their status for the next start. Says whether all of them drained.
    pub async fn shutdown(&self, grace: Duration) -> bool {
        self.commons.is_closing.store(true, SeqCst);
        let all: Vec<_> = self.fleets.lock().values().flat_map(|fleet| fleet.stoppable()).collect();
        let stops = all.into_iter().map(|topology| tokio::spawn(async move { topology.shut_down(grace).await }));
        let began = Instant::now();
        let stopped = timeout(grace.saturating_add(ABORT_PATIENCE), join_all(stops)).await;
        if let Some(site) = &self.commons.site {
            site.close(grace.saturating_sub(began.elapsed())).await;
        }
        stopped.is_ok_and(|stopped| stopped.into_iter().all(|drained| drained.unwrap_or(false)))
    }

    /// Stops a tenant's topologies and plans them again, so that none keeps a grant that was taken away.
    pub async fn restart_all(&self, tenant: &Tenant) {
        let Some(fleet) = self.find(tenant) else { return };
        fleet.home.era.fetch_add(1, SeqCst);
        let loaders = Arc::new(Semaphore::new(LOADERS));
        let restarts = fleet.stoppable().into_iter().map(|topology| {
            let loaders = loaders.clone();
            async move {
                topology.unplan(DEFAULT_GRACE).await;
                let loading = tokio::spawn(async move {
                    let _turn = loaders.acquire().await;
                    topology.load().await;
                });
                timeout(LOAD_PATIENCE, loading).await.ok();
            }
        });
        let parts = self.commons.site.iter().map(|site| site.parts.end_all(tenant, DEFAULT_GRACE));
        join(join_all(restarts), join_all(parts)).await;
    }

    /// For a tenant that is being deleted. It must have no topology left.
    pub fn forget(&self, tenant: &Tenant) -> Result<(), ApiError> {
        let here = self.find(tenant).into_iter().flat_map(|fleet| fleet.listed()).map(|it| it.name.clone());
        if let Some(name) = here.chain(self.names(tenant)).next() {
            return Err(ApiError::conflict(format!(
                "the tenant still has topologies, such as `{name}`; remove each with `arashi kill --delete-state`"
            )));
        }
        self.fleets.lock().remove(&key(tenant));
        Ok(())
    }

    pub fn of(&self, tenant: &Arc<Tenant>) -> Arc<Fleet> {
        let new = || Arc::new(Fleet::new(Home::new(self.commons.clone(), tenant.clone())));
        self.fleets.lock().entry(key(tenant)).or_insert_with(new).clone()
    }

    /// In a cluster, only one that this node owns.
    pub fn get(&self, tenant: &Tenant, name: &str) -> Result<Arc<Topology>, ApiError> {
        let found = self.find(tenant).and_then(|fleet| fleet.find(name)).filter(|topology| topology.exists());
        found.ok_or_else(|| self.commons.absence(tenant, name))
    }

    /// Those of every node, in order of name. For another node's, it says what the record does.
    pub fn summaries(&self, tenant: &Tenant) -> Vec<TopologySummary> {
        let listed = self.commons.site.iter().flat_map(|site| site.summaries(tenant));
        let own = self.all(tenant).into_iter().map(|topology| topology.status().summary);
        BTreeMap::from_iter(listed.chain(own).map(|summary| (summary.name.clone(), summary))).into_values().collect()
    }

    /// Those of every node, in order.
    pub fn names(&self, tenant: &Tenant) -> Vec<String> {
        let listed = self.commons.site.iter().flat_map(|site| site.directory.of(tenant)).filter(|it| it.exists());
        let own = self.all(tenant).into_iter().map(|topology| topology.name.clone());
        Vec::from_iter(BTreeSet::from_iter(listed.map(|listing| listing.name.clone()).chain(own)))
    }

    /// Those of this node, in order of name.
    pub fn all(&self, tenant: &Tenant) -> Vec<Arc<Topology>> {
        self.find(tenant).into_iter().flat_map(|fleet| fleet.listed()).filter(|topology| topology.exists()).collect()
    }

    /// Adds a point to each one's history.
    pub fn record_history(&self) {
        let all: Vec<_> = self.fleets.lock().values().flat_map(|fleet| fleet.listed()).collect();
        all.iter().for_each(|topology| topology.monitor.record(topology.sample()));
    }

    /// The topologies that are not killed, and their tasks.
    pub fn usage(&self, tenant: &Tenant) -> (u64, u64) {
        match &self.commons.site {
            Some(site) => site.directory.usage(tenant),
            None => self.find(tenant).map_or((0, 0), |fleet| fleet.home.claims.lock().usage()),
        }
    }

    /// The hashes of the components that any kept revision uses.
    pub fn plugins_in_use(&self, tenant: &Tenant) -> BTreeSet<String> {
        let listed = self.commons.site.iter().flat_map(|site| site.directory.of(tenant));
        let own = self.find(tenant).into_iter().flat_map(|fleet| fleet.plugins_in_use());
        listed.flat_map(|listing| Vec::from_iter(listing.record.plugins())).chain(own).collect()
    }

    pub async fn query(&self, tenant: &Tenant, name: &str) -> Result<Arc<Query>, QueryError> {
        let owner = self.find(tenant).and_then(|fleet| {
            let owner = fleet.home.claims.lock().owner(name)?;
            fleet.get(&owner).ok()
        });
        let absence = || match self.locate_query(tenant, name) {
            Whereabouts::Nowhere => QueryError::unknown(name, []),
            _ => QueryError::Unavailable(format!("the topology of `{name}` is moving to another node; try again")),
        };
        owner.ok_or_else(absence)?.query(name).await
    }

    /// Puts a topology from a backup on disk. `fill` makes its store, and may block.
    pub async fn restore(
        &self,
        tenant: &Arc<Tenant>,
        saved: Saved,
        fill: impl FnOnce(&Stores, &str) -> Result<(), Fault> + Send + 'static,
    ) -> Result<Placed, ApiError> {
        Placed::new(self.of(tenant), saved, fill).await
    }

    fn find(&self, tenant: &Tenant) -> Option<Arc<Fleet>> {
        // A deleted tenant is not the one that has since been given its name.
        self.fleets.lock().get(&key(tenant)).filter(|fleet| std::ptr::eq(&*fleet.home.tenant, tenant)).cloned()
    }
}

fn key(tenant: &Tenant) -> (String, u64) {
    (tenant.name().to_owned(), tenant.id())
}

async fn load(topologies: Vec<Arc<Topology>>) {
    stream::iter(topologies).for_each_concurrent(LOADERS, Topology::load).await;
}

fn unknown(name: &str) -> ApiError {
    ApiError::not_found(format!("there is no topology `{}`; `arashi list` shows them", shorten(name.to_owned(), 200)))
}
