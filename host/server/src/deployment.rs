//! A topology that has been started, and its queries.

use std::sync::Arc;

use arashi_engine::{ComponentStatus, Environment, Status, Topology};
use arashi_model::{Body, Graph};
use arashi_state::KvStore;

use crate::{Query, QueryError, query::Queries};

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
                Some(component) => add(component, earlier),
                None => status.components.push(ComponentStatus { tasks: 0, ..earlier.clone() }),
            }
        }
        status
    }

    /// Queries go on answering, from the last commit, after the topology has ended.
    pub fn query(&self, name: &str) -> Result<&Arc<Query>, QueryError> {
        self.queries.get(name)
    }
}

/// A plugin's own metrics are left as they are, since new code may mean other things by them.
fn add(counts: &mut ComponentStatus, earlier: &ComponentStatus) {
    counts.executed += earlier.executed;
    counts.emitted += earlier.emitted;
    counts.acked += earlier.acked;
    counts.failed += earlier.failed;
    counts.replayed += earlier.replayed;
    counts.late += earlier.late;
    counts.dead_letters += earlier.dead_letters;
    counts.dropped += earlier.dropped;
    counts.restarts += earlier.restarts;
    counts.log_lines_left_out += earlier.log_lines_left_out;
}
