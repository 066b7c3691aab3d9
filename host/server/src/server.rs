//! What every topology in a process shares: threads and the data folder.

use std::{path::Path, sync::Arc};

use anyhow::Context;
use arashi_engine::{DeadLetterOutlet, Environment, Topology};
use arashi_model::{Clock, Fault, SystemClock};
use arashi_plan::Plan;
use arashi_state::DataDir;
use tokio::runtime::{Builder, Runtime};

use crate::{Deployment, Plugins, Query, assemble, query::Surroundings};

/// Plugins run only on its threads, so whatever runs on the caller's never waits behind one.
pub struct Server {
    /// One worker for each core.
    tasks: Runtime,
    /// Apart from `tasks`, so that a query does not queue behind batches.
    queries: Runtime,
    data_dir: Option<DataDir>,
    clock: Arc<dyn Clock>,
}

impl Server {
    /// With no data folder, state lasts as long as its deployment.
    pub fn open(data_dir: Option<&Path>) -> anyhow::Result<Self> {
        let data_dir = data_dir.map(DataDir::open).transpose()?;
        let clock = Arc::new(SystemClock);
        Ok(Self { tasks: runtime("arashi-task")?, queries: runtime("arashi-query")?, data_dir, clock })
    }

    /// Starts a topology from its last commit. `plugins` are those that it was planned with.
    pub fn deploy(
        &self,
        plan: Plan,
        plugins: &Plugins,
        dead_letters: Option<Arc<dyn DeadLetterOutlet>>,
    ) -> Result<Deployment, Fault> {
        let store = match &self.data_dir {
            Some(data_dir) => data_dir.store(&plan.graph.name)?,
            None => arashi_state::memory_store(),
        };
        let surroundings = Surroundings {
            topology: plan.graph.name.clone(),
            store: store.clone(),
            clock: self.clock.clone(),
            runtime: self.queries.handle().clone(),
        };
        let queries = plan.queries.into_iter().map(|query| Query::new(query, plugins, &surroundings));
        let queries = queries.collect::<Result<_, _>>()?;
        let graph = assemble::graph(plan.graph, plugins)?;

        let _on_task_threads = self.tasks.enter();
        let topology = Topology::start(graph, Environment { dead_letters, ..Environment::new(store, self.clock.clone()) })?;
        Ok(Deployment::new(topology, queries))
    }
}

fn runtime(thread_name: &str) -> anyhow::Result<Runtime> {
    Builder::new_multi_thread().thread_name(thread_name).enable_all().build().context("cannot start threads")
}
