//! A topology that has been started, and its queries.

use std::sync::Arc;

use arashi_engine::Topology;

use crate::{Query, QueryError, query::Queries};

#[derive(Clone)]
pub struct Deployment {
    topology: Topology,
    queries: Queries,
}

impl Deployment {
    pub(crate) fn new(topology: Topology, queries: Queries) -> Self {
        Self { topology, queries }
    }

    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    /// Queries go on answering, from the last commit, after the topology has ended.
    pub fn query(&self, name: &str) -> Result<&Arc<Query>, QueryError> {
        self.queries.get(name)
    }
}
