//! Upgrades a deployment that has no tenant, and no record of revisions. Its steps are those of any switch.

use std::{sync::Arc, time::Duration};

use arashi_engine::{Environment, Topology, rehearse};
use arashi_model::{Body, Graph, Store};
use arashi_plan::Plan;
use tokio::time::timeout;

use super::{
    engine::opened,
    migration::{Migration, Moment},
    staged::Staged,
};
use crate::{ApiError, Deployment, Plugins, Server, assemble, query::Queries};

impl Server {
    /// Drains `deployment` for up to `grace`, and goes on from that commit with `plan`. It blocks.
    ///
    /// With no `grace` it has ended already, and its counts begin again. After an error it goes on as it was.
    pub async fn upgrade(
        &self,
        deployment: &mut Deployment,
        plan: &Plan,
        plugins: &Plugins,
        grace: Option<Duration>,
    ) -> Result<(), ApiError> {
        let graph = assemble::graph(&plan.graph, plugins)?;
        Migration::unattended(&deployment.store, &graph, Moment::Running)?;
        rehearse(&graph, &deployment.environment).await?;
        let queries = Queries::new(plan, plugins, &deployment.environment, &self.shares(Arc::default()).queries)?;

        if let Some(grace) = grace {
            deployment.topology.drain();
            if timeout(grace, deployment.topology.outcome()).await.is_err() {
                tracing::warn!("stopped before it had drained; its last commit holds");
                deployment.topology.abort();
                deployment.topology.outcome().await;
            }
        }
        let earlier = Arc::new(grace.map(|_| deployment.status()).unwrap_or_default());
        match self.start_next(deployment, &graph).await {
            Ok(topology) => {
                *deployment = Deployment { topology, queries, graph: Arc::new(graph), earlier, ..deployment.clone() };
                Ok(())
            }
            Err(error) => {
                Staged::cancel(&deployment.store)?;
                if grace.is_some() {
                    deployment.topology = self.start((*deployment.graph).clone(), deployment.environment.clone())?;
                    deployment.earlier = earlier;
                } else {
                    let keyed = deployment.graph.nodes.iter().filter_map(|it| Some((&*it.name, it.keyed.as_ref()?)));
                    deployment.store.declare(&Vec::from_iter(keyed), deployment.environment.clock.clone())?;
                }
                Err(error)
            }
        }
    }

    async fn start_next(&self, deployment: &Deployment, graph: &Graph<Body>) -> Result<Topology, ApiError> {
        let Deployment { store, environment, .. } = deployment;
        store.settle()?;
        let migration = Migration::unattended(store, graph, Moment::Stopped)?;
        let id = getrandom::u64().map_err(|error| ApiError::internal(format!("there is no randomness: {error}")))?;
        let staged = Arc::new(Staged::new(store.clone(), id, migration)?);
        let topology = self.start(graph.clone(), Environment { store: staged.clone(), ..environment.clone() })?;
        let switch = async {
            // A graph with only queries has no tasks to open.
            if !graph.nodes.is_empty() {
                opened(&topology, || false).await.map_err(ApiError::conflict)?;
            }
            Ok(staged.write().await?)
        };
        if let Err(error) = switch.await {
            topology.abort();
            topology.outcome().await;
            return Err(error);
        }
        Ok(topology)
    }
}
