//! A topology that has been started, and its queries.

use std::sync::Arc;

use arashi_engine::Topology;

use crate::{Query, QueryError};

#[derive(Clone)]
pub struct Deployment {
    topology: Topology,
    queries: Arc<[Arc<Query>]>,
}

impl Deployment {
    pub(crate) fn new(topology: Topology, queries: Vec<Query>) -> Self {
        Self { topology, queries: queries.into_iter().map(Arc::new).collect() }
    }

    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    /// Queries go on answering, from the last commit, after the topology has ended.
    pub fn query(&self, name: &str) -> Result<&Arc<Query>, QueryError> {
        let unknown = || QueryError::unknown(name, self.queries.iter().map(|query| query.name()));
        self.queries.iter().find(|query| query.name() == name).ok_or_else(unknown)
    }
}
