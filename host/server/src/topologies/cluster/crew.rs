//! An owner starts a run: it has its followers get ready, and then start their parts from the same commit.

use std::{sync::Arc, time::Duration};

use arashi_cluster::NodeId;
use arashi_engine::{Environment, Replica, Spread, Topology};
use arashi_model::{Fault, Level};
use futures_util::future::join_all;

use super::{
    Seat, Site,
    parts::{Brief, DAMAGE_SERVICE, Order, RELEASE, Run, SERVICE},
    survey::Survey,
};
use crate::{ApiError, cluster::placement::Job, topologies::home::Runnable};

/// How long a follower has to compile and to fetch the state: while the topology runs, and while it waits.
const LONG_PATIENCE: Duration = Duration::from_secs(60);
const SHORT_PATIENCE: Duration = Duration::from_secs(3);
const START_PATIENCE: Duration = Duration::from_secs(10);
/// A member of a run may be silent for a lease, within these bounds.
const SILENCE: [Duration; 2] = [Duration::from_secs(4), Duration::from_secs(10)];

impl Seat {
    /// So that the first run of a new revision need not go without a follower that is slow to compile it.
    pub async fn prepare(&self, runnable: &Runnable) {
        self.enlist_patiently(runnable, self.wanted(runnable, &self.site.survey(), &self.warm())).await;
    }

    /// On those of its nodes that are ready. The steward brings in the others when they are.
    pub async fn launch(&self, runnable: &Runnable, environment: Environment) -> Result<Topology, Fault> {
        let unavailable = |error: ApiError| Fault::unavailable(error.to_string());
        let replica = self.lead().await.map_err(unavailable)?.clone();
        self.while_held(async { Ok(replica.settle().await) }).await.map_err(unavailable)??;
        let wanted = self.wanted(runnable, &self.site.survey(), &self.warm());
        let mut followers = self.enlist(runnable, wanted, SHORT_PATIENCE).await;
        let spread = loop {
            if followers.is_empty() {
                break None;
            }
            let run = Run {
                id: fastrand::u64(..),
                version: replica.version(),
                members: [self.site.node.id()].into_iter().chain(&followers).map(|it| it.name.clone()).collect(),
                homebound: runnable.homebound.clone(),
            };
            let spread = self.site.spread(&run, replica.clone()).await?;
            let order = Order::Start(self.brief(runnable), run);
            let started = self.order(&followers, &order, START_PATIENCE).await;
            if started == followers {
                break Some(spread);
            }
            followers = started;
        };
        let engine = self.home.commons.server.launch(runnable.graph.clone(), environment, spread).await?;
        *self.followers.lock() = followers;
        self.site.bell.notify_one();
        Ok(engine)
    }

    /// Whether a halt is the fault of a node and not of the topology, so that the next run will mend it.
    pub async fn is_node_to_blame(&self) -> bool {
        if self.is_lost() || self.is_damaged() {
            return true;
        }
        let (followers, key) = (self.followers.lock().clone(), self.listing().key());
        let asked = followers.iter().map(|node| self.site.node.call(node, DAMAGE_SERVICE, &key, SHORT_PATIENCE));
        join_all(asked).await.contains(&Ok(true))
    }

    /// The followers that it should have, keeping as many of `nodes` as it can.
    pub(super) fn wanted(&self, runnable: &Runnable, survey: &Survey, nodes: &[String]) -> Vec<NodeId> {
        let job = Job {
            tasks: runnable.tasks(),
            width: runnable.nodes.map(|nodes| nodes as usize),
            nodes: nodes.to_vec(),
            ..self.site.job(&self.listing())
        };
        survey.layout.followers(&job, self.site.name()).iter().filter_map(|name| survey.node(name)).collect()
    }

    pub(super) async fn enlist_patiently(&self, runnable: &Runnable, nodes: Vec<NodeId>) -> Vec<NodeId> {
        self.enlist(runnable, nodes, LONG_PATIENCE).await
    }

    /// Gives those that are ready.
    async fn enlist(&self, runnable: &Runnable, nodes: Vec<NodeId>, patience: Duration) -> Vec<NodeId> {
        self.order(&nodes, &Order::Prepare(self.brief(runnable)), patience).await
    }

    /// Gives those that carried it out.
    async fn order(&self, nodes: &[NodeId], order: &Order, patience: Duration) -> Vec<NodeId> {
        let calls = nodes.iter().map(|node| async move {
            let (own, mut members) = (&self.site.node, self.site.node.members());
            let gone = members.wait_for(|members| !members.iter().any(|it| it.id == *node && it.is_up()));
            let done = tokio::select! {
                done = own.call::<_, ()>(node, SERVICE, order, patience) => done,
                _ = gone => Err(Fault::unavailable("it is down")),
            };
            done.inspect_err(|fault| self.warn(&format!("the node `{node}` cannot take part yet: {fault}"))).ok()?;
            Some(node.clone())
        });
        join_all(calls).await.into_iter().flatten().collect()
    }

    /// The nodes that have its state, those of the latest run first.
    fn warm(&self) -> Vec<String> {
        let mut nodes = self.nodes();
        for node in &self.listing().followers {
            nodes.extend((!nodes.contains(node)).then(|| node.clone()));
        }
        nodes
    }

    fn brief(&self, runnable: &Runnable) -> Brief {
        let listing = self.listing();
        Brief {
            release: RELEASE.to_owned(),
            tenant: listing.tenant.clone(),
            topology: listing.key(),
            log: listing.log,
            generation: listing.generation,
            revision: runnable.revision,
            blob: self.blobs.lock().get(&runnable.revision).cloned().unwrap_or_default(),
            plan: runnable.plan,
        }
    }

    fn warn(&self, message: &str) {
        if let Some(topology) = self.site.seated(&self.listing().key()) {
            topology.say(Level::Warn, message);
        }
    }
}

impl Site {
    /// This node's place in a run.
    pub(super) async fn spread(&self, run: &Run, replica: Arc<dyn Replica>) -> Result<Spread, Fault> {
        let me = run.members.iter().position(|member| member == self.name());
        let me = me.ok_or_else(|| Fault::fatal("this node is not a member of the run"))?;
        Ok(Spread {
            id: run.id,
            members: run.members.clone(),
            me,
            pinned: run.homebound.clone(),
            transport: self.node.transport(run.id, run.members.len(), me).await?,
            replica,
            patience: self.node.lease().clamp(SILENCE[0], SILENCE[1]),
        })
    }
}
