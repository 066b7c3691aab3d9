//! A topology that has been started, and its queries.

use std::sync::Arc;

use arashi_engine::{ComponentStatus, Environment, Outcome, Status, Topology};
use arashi_model::{Body, Graph};
use arashi_state::KvStore;
use tokio::time::Instant;

use crate::{
    Query, QueryError,
    api::{Phase, TopologyStatus, TopologySummary},
    logs::TopologyLog,
    mask_secrets,
    metrics::{Monitor, Sample},
    query::Queries,
};

#[derive(Clone)]
pub struct Deployment {
    pub(crate) topology: Topology,
    pub(crate) queries: Queries,
    /// With `environment` and `store`, all that it takes to start it again.
    pub(crate) graph: Arc<Graph<Body>>,
    pub(crate) environment: Environment,
    pub(crate) store: Arc<KvStore>,
    /// The counts from before its last upgrade.
    pub(crate) earlier: Arc<Status>,
    /// In RFC 3339.
    pub(crate) began: String,
    pub(crate) log: Arc<TopologyLog>,
    pub(crate) monitor: Arc<Monitor>,
}

impl Deployment {
    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    /// Its counts go on through upgrades. Components that were removed come last.
    pub fn status(&self) -> Status {
        let mut status = self.topology.status();
        status.commits += self.earlier.commits;
        for earlier in &self.earlier.components {
            match status.components.iter_mut().find(|component| component.name == earlier.name) {
                // A plugin's own metrics are left as they are, since new code may mean other things by them.
                Some(component) => component.add_counts(earlier),
                None => status.components.push(ComponentStatus { tasks: 0, ..earlier.clone() }),
            }
        }
        status
    }

    /// As a server would.
    pub(crate) fn describe(&self) -> TopologyStatus {
        let Status { mut components, commits, epoch, waiting } = self.status();
        let (status, reason) = match self.topology.outcome_so_far() {
            None => (Phase::Active, None),
            Some(Outcome::Finished) => (Phase::Finished, None),
            Some(Outcome::Halted(reason) | Outcome::Severed(reason)) => (Phase::Halted, Some(mask_secrets(&reason))),
            Some(Outcome::Drained | Outcome::Closed | Outcome::Aborted) => (Phase::Inactive, None),
        };
        for reason in components.iter_mut().filter_map(|component| component.last_restart_reason.as_mut()) {
            *reason = mask_secrets(reason);
        }
        let summary = TopologySummary {
            name: self.graph.name.clone(),
            status,
            reason,
            waiting: waiting.iter().map(|what| mask_secrets(what)).collect(),
            revision: 1,
            deployed_at: self.began.clone(),
            guarantee: self.graph.settings.guarantee.name().to_owned(),
            tasks: self.graph.nodes.iter().map(|node| node.parallelism).sum(),
            queries: self.queries.names().map(str::to_owned).collect(),
            nodes: Vec::new(),
        };
        TopologyStatus { summary, commits, epoch, components: components.into_iter().map(Into::into).collect() }
    }

    pub(crate) fn sample(&self) -> Sample {
        let (engine, queries) = (self.topology.metrics(), self.queries.readings());
        Sample { at: Instant::now(), engine, queries, stored_bytes: Some(self.store.stored_bytes()) }
    }

    /// Queries go on answering, from the last commit, after the topology has ended.
    pub fn query(&self, name: &str) -> Result<&Arc<Query>, QueryError> {
        self.queries.get(name)
    }
}
