//! What every topology in a process shares: threads and the data folder.

use std::{num::NonZero, path::Path, sync::Arc, thread};

use anyhow::Context;
use arashi_engine::{Cores, CpuAccount, CpuShare, DeadLetterOutlet, Environment, Spread, Topology};
use arashi_model::{Body, Clock, Fault, Graph, Store, SystemClock};
use arashi_plan::Plan;
use arashi_state::{DataDir, KvStore, MemoryBackend};
use tokio::runtime::{Builder, Handle, Runtime};

use crate::{Deployment, Plugins, assemble, logs::TopologyLog, metrics::Monitor, query::Queries, timestamp};

/// Plugins run only on its threads, so whatever runs on the caller's never waits behind one.
pub struct Server {
    tasks: Cores,
    /// Apart from `tasks`, so that a query does not queue behind batches.
    queries: Cores,
    /// The timers and blocking threads of both.
    runtime: Runtime,
    data_dir: Option<DataDir>,
    clock: Arc<dyn Clock>,
}

/// One tenant's part of the cores.
pub(crate) struct Shares {
    pub tasks: CpuShare,
    pub queries: CpuShare,
}

impl Server {
    /// With no data folder, state lasts as long as its deployment.
    pub fn open(data_dir: Option<&Path>) -> anyhow::Result<Self> {
        Self::new(data_dir.map(DataDir::open).transpose()?)
    }

    /// For a node of a cluster, whose data folder is a cache.
    pub fn open_node(data_dir: &Path) -> anyhow::Result<Self> {
        Self::new(Some(DataDir::open_node(data_dir)?))
    }

    fn new(data_dir: Option<DataDir>) -> anyhow::Result<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(1).thread_name("arashi-io").enable_all().build();
        let runtime = runtime.context("cannot start threads")?;
        let threads = thread::available_parallelism().map_or(1, NonZero::get);
        let cores = |name| Cores::new(threads, name, runtime.handle()).context("cannot start threads");
        let (tasks, queries) = (cores("arashi-task")?, cores("arashi-query")?);
        Ok(Self { tasks, queries, runtime, data_dir, clock: Arc::new(SystemClock) })
    }

    pub fn data_dir(&self) -> Option<&DataDir> {
        self.data_dir.as_ref()
    }

    /// Starts a topology from its last commit, with no quotas. `plugins` are those that it was planned with.
    pub fn deploy(
        &self,
        plan: Plan,
        plugins: &Plugins,
        dead_letters: Option<Arc<dyn DeadLetterOutlet>>,
    ) -> Result<Deployment, Fault> {
        let store = match &self.data_dir {
            Some(data_dir) => data_dir.default_stores()?.open(&plan.graph.name)?,
            None => Arc::new(KvStore::new(Arc::new(MemoryBackend::default()))),
        };
        let shares = self.shares(Arc::default());
        let log = Arc::<TopologyLog>::default();
        let environment =
            Environment { dead_letters, logs: Some(log.clone()), ..self.environment(store.clone(), &shares) };
        let queries = Queries::new(&plan, plugins, &environment, &shares.queries)?;
        let graph = assemble::graph(&plan.graph, plugins)?;
        let topology = self.start(graph.clone(), environment.clone())?;
        let monitor = Arc::new(Monitor::new(environment.memory.clone()));
        Ok(Deployment {
            topology,
            queries,
            graph: Arc::new(graph),
            environment,
            store,
            earlier: Arc::default(),
            began: timestamp::now(),
            log,
            monitor,
        })
    }

    pub(crate) fn runtime(&self) -> &Handle {
        self.runtime.handle()
    }

    pub(crate) fn shares(&self, account: Arc<CpuAccount>) -> Shares {
        Shares { tasks: self.tasks.share(account.clone()), queries: self.queries.share(account) }
    }

    pub(crate) fn environment(&self, store: Arc<dyn Store>, shares: &Shares) -> Environment {
        Environment { cpu: Some(shares.tasks.clone()), ..Environment::new(store, self.clock.clone()) }
    }

    /// It blocks while it reads the store.
    pub(crate) fn start(&self, graph: Graph<Body>, environment: Environment) -> Result<Topology, Fault> {
        let _on_own_runtime = self.runtime.enter();
        Topology::start(graph, environment)
    }

    /// As [`Server::start`], on a thread that may block, for the whole graph or for this node's part of it.
    pub(crate) async fn launch(
        self: &Arc<Self>,
        graph: Graph<Body>,
        environment: Environment,
        spread: Option<Spread>,
    ) -> Result<Topology, Fault> {
        let server = self.clone();
        let started = tokio::task::spawn_blocking(move || {
            let Some(spread) = spread else { return server.start(graph, environment) };
            let _on_own_runtime = server.runtime.enter();
            Topology::start_spread(graph, environment, spread)
        });
        started.await.map_err(|error| Fault::fatal(error.to_string()))?
    }
}
