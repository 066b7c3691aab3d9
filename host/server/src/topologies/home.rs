//! What the topologies of one tenant share.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
};

use arashi_engine::Environment;
use arashi_model::{Body, Graph, LogOutlet, Store};
use arashi_plan::{Document, Plan, TopologyFile};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{
    claims::{Claim, Claims},
    cluster::{Site, moved},
    ties, unknown,
};
use crate::{
    ApiError, Plugins, Server,
    api::TopologySource,
    assemble,
    components::{Components, Unplanned},
    files::blocking,
    logs::Logs,
    server::Shares,
    tenants::Tenant,
};

/// The changes that a tenant may have under way, each of which holds a file and its plan in memory.
const MAX_CHANGES: usize = 16;

/// What the topologies of all tenants share.
pub(super) struct Commons {
    pub server: Arc<Server>,
    pub components: Arc<Components>,
    pub logs: Arc<Logs>,
    /// None on a single server.
    pub site: Option<Arc<Site>>,
    pub is_closing: AtomicBool,
    /// How many plans have been made.
    pub plans: AtomicU64,
}

pub(super) struct Home {
    pub commons: Arc<Commons>,
    pub tenant: Arc<Tenant>,
    pub shares: Shares,
    pub claims: Mutex<Claims>,
    /// Goes up when a grant is taken away, which outdates every plan made before.
    pub era: AtomicU64,
    changes: Semaphore,
}

/// A revision that has been checked, with the secrets and grants of its era.
pub(super) struct Planned {
    pub plan: Plan,
    pub plugins: Plugins,
    pub graph: Graph<Body>,
    pub era: u64,
    id: u64,
}

/// What it takes to run a planned revision again and again.
#[derive(Clone)]
pub(super) struct Runnable {
    pub graph: Graph<Body>,
    pub revision: u64,
    /// Tells this plan from the others that the process has made.
    pub plan: u64,
    /// How many nodes of a cluster it must run on, and the components that stay on the first.
    pub nodes: Option<u32>,
    pub homebound: Vec<String>,
}

impl Commons {
    /// Why this server does not have a topology.
    pub fn absence(&self, tenant: &Tenant, name: &str) -> ApiError {
        let listing = self.site.as_ref().and_then(|site| site.directory.get(tenant, name));
        if listing.is_some_and(|listing| listing.exists()) { moved(name) } else { unknown(name) }
    }
}

impl Planned {
    pub fn tasks(&self) -> usize {
        tasks(&self.graph)
    }

    pub fn runnable(&self, revision: u64, nodes: Option<u32>) -> Runnable {
        Runnable { graph: self.graph.clone(), revision, plan: self.id, nodes, homebound: ties::homebound(&self.plan) }
    }
}

impl Runnable {
    pub fn tasks(&self) -> usize {
        tasks(&self.graph)
    }
}

impl Home {
    pub fn new(commons: Arc<Commons>, tenant: Arc<Tenant>) -> Self {
        let (shares, changes) = (commons.server.shares(tenant.cpu.clone()), Semaphore::new(MAX_CHANGES));
        Self { commons, tenant, shares, claims: Mutex::default(), era: AtomicU64::new(0), changes }
    }

    pub fn begin_change(&self) -> Result<SemaphorePermit<'_>, ApiError> {
        let busy = |_| ApiError::too_many(format!("{MAX_CHANGES} deploys of this tenant are under way; wait for them"));
        self.changes.try_acquire().map_err(busy)
    }

    pub fn is_changing(&self) -> bool {
        self.changes.available_permits() < MAX_CHANGES
    }

    pub fn check_claim(&self, topology: &str, claim: &Claim) -> Result<(), ApiError> {
        match &self.commons.site {
            Some(site) => site.directory.check_claim(&self.tenant, topology, claim),
            None => self.claims.lock().check(topology, claim, &self.tenant.quotas()),
        }
    }

    /// Has the other nodes, if there are any, learn of a change before it is answered.
    pub async fn announce(&self) {
        if let Some(site) = &self.commons.site {
            site.announce().await;
        }
    }

    pub fn environment(&self, store: Arc<dyn Store>, logs: Option<Arc<dyn LogOutlet>>) -> Environment {
        Environment { logs, memory: self.tenant.memory.clone(), ..self.commons.server.environment(store, &self.shares) }
    }

    pub async fn plan(
        &self,
        source: &TopologySource,
        parallelism: &BTreeMap<String, usize>,
    ) -> Result<Planned, ApiError> {
        let (era, owned) = (self.era.load(SeqCst), source.clone());
        let mut document = blocking(move || Ok(parse(&owned))).await?;
        document.set_parallelism(parallelism);
        let planned = self.commons.components.plan(&self.tenant, document, &source.plugins).await;
        let (plan, plugins) = planned.map_err(|unplanned| match unplanned {
            Unplanned::Report(report) => {
                ApiError::unprocessable(report.to_string().trim_end()).with("problems", report.problems)
            }
            Unplanned::Unavailable(fault) => fault.into(),
        })?;
        let id = self.commons.plans.fetch_add(1, SeqCst);
        blocking(move || {
            let graph = assemble::graph(&plan.graph, &plugins).map_err(|it| ApiError::unprocessable(it.message))?;
            Ok(Planned { plan, plugins, graph, era, id })
        })
        .await
    }

    pub fn check_era(&self, planned: &Planned) -> Result<(), ApiError> {
        match planned.era == self.era.load(SeqCst) {
            true => Ok(()),
            false => Err(ApiError::conflict("the tenant's grants changed meanwhile; try again")),
        }
    }
}

fn tasks(graph: &Graph<Body>) -> usize {
    graph.nodes.iter().map(|node| node.parallelism).sum()
}

pub(super) fn parse(source: &TopologySource) -> Document {
    arashi_plan::parse(&TopologyFile {
        name: &source.file,
        bytes: source.text.as_bytes(),
        folder: source.folder.as_ref(),
        working_folder: source.working_folder.as_ref(),
        sets: &Vec::from_iter(source.sets.clone()),
    })
}
