//! Starts a graph, and is the handle to it while it runs.

use std::sync::{Arc, Weak};

use arashi_model::{Body, Charge, Fault, Graph, Node, SourceFactory};
use tokio::sync::{Notify, mpsc, watch};

use crate::{
    Environment, Metrics, Outcome, Spread, Status, assembly::assemble, counters::Counters, flow::Wiring,
    metrics::Meter, run::Run, worker::describe_task,
};

/// About what an idle task takes, and each pair of a sender and a receiver.
const TASK_BYTES: usize = 8 << 10;
const LANE_BYTES: usize = 256;

/// A topology that has been started. Once it has ended, this keeps only its outcome and last measurements.
#[derive(Clone)]
pub struct Topology {
    run: Weak<Run>,
    abort: Arc<Notify>,
    is_started: watch::Receiver<bool>,
    ending: watch::Receiver<Ending>,
}

#[derive(Default)]
struct Ending {
    outcome: Option<Outcome>,
    status: Status,
    metrics: Metrics,
}

impl Topology {
    /// Goes on from the store's last commit. It needs a tokio runtime with timers.
    pub fn start(graph: Graph<Body>, environment: Environment) -> Result<Self, Fault> {
        Self::launch(graph, environment, None)
    }

    /// Starts one member's share of the tasks. The leader's handle is for the whole run, and the others end with it.
    pub fn start_spread(graph: Graph<Body>, environment: Environment, spread: Spread) -> Result<Self, Fault> {
        Self::launch(graph, environment, Some(spread))
    }

    fn launch(graph: Graph<Body>, environment: Environment, spread: Option<Spread>) -> Result<Self, Fault> {
        let mut fixed_memory = Charge::new(environment.memory.clone());
        fixed_memory.try_set(graph.nodes.iter().map(|node| fixed_bytes(&graph, node)).sum())?;
        let keyed = graph.nodes.iter().filter_map(|node| Some((node.name.as_str(), node.keyed.as_ref()?)));
        environment.store.declare(&keyed.collect::<Vec<_>>(), environment.clock.clone())?;
        let (run, parts) = assemble(graph, environment, spread)?;

        let (abort, (ended, ending)) = (Arc::new(Notify::new()), watch::channel(Ending::default()));
        let topology =
            Self { run: Arc::downgrade(&run), abort: abort.clone(), is_started: run.is_started.subscribe(), ending };
        tokio::spawn(async move {
            let outcome = parts.supervise(&run, &abort).await;
            // In this order, so that there is always a status, and whoever hears of the end finds the store free.
            let status = Status { waiting: Vec::new(), ..run.status() };
            let metrics = run.metrics().at_rest();
            ended.send_replace(Ending { outcome: None, status, metrics });
            drop((run, fixed_memory));
            ended.send_modify(|ending| ending.outcome = Some(outcome));
        });
        Ok(topology)
    }

    /// Waits until every task has opened. Nothing is read or committed before that.
    pub async fn started(&self) -> Result<(), Outcome> {
        let is_started = self.is_started.clone().wait_for(|&is_started| is_started).await.is_ok();
        if is_started { Ok(()) } else { Err(self.outcome().await) }
    }

    /// Stops reading, lets what is in flight through, and commits.
    pub fn drain(&self) {
        self.run.upgrade().inspect(|run| run.drain());
    }

    /// Stops where it stands, as a crash would.
    pub fn abort(&self) {
        self.abort.notify_one();
    }

    pub fn status(&self) -> Status {
        self.run.upgrade().map_or_else(|| self.ending.borrow().status.clone(), |run| run.status())
    }

    pub fn metrics(&self) -> Metrics {
        self.run.upgrade().map_or_else(|| self.ending.borrow().metrics.clone(), |run| run.metrics())
    }

    /// Whether all that it has read so far is processed, committed and delivered.
    pub fn is_settled(&self) -> bool {
        self.run.upgrade().is_none_or(|run| run.is_settled())
    }

    /// Its spouts by name, for as long as it runs.
    pub fn spouts(&self) -> Option<Vec<(String, Arc<dyn SourceFactory>)>> {
        let spout = |node: &Node<Body>| match &node.body {
            Body::Source(factory) => Some((node.name.clone(), factory.clone())),
            Body::Operator(_) | Body::Sink(_) => None,
        };
        Some(self.run.upgrade()?.graph.nodes.iter().filter_map(spout).collect())
    }

    /// A sample of what a component emits, on one stream or all, as lines of JSON. It ends with the run.
    pub fn tap(
        &self,
        component: &str,
        stream: Option<&str>,
        rows_per_second: u32,
    ) -> Result<mpsc::Receiver<String>, Fault> {
        let run = self.run.upgrade().ok_or_else(|| Fault::unavailable("the topology is not running"))?;
        let node = find("component", component, run.graph.nodes.iter().map(|node| &node.name))?;
        let streams = run.graph.nodes[node].streams.iter().map(|stream| &stream.name);
        if streams.len() == 0 {
            return Err(Fault::invalid(format!("`{component}` emits nothing; tap a component that it reads")));
        }
        run.tap(node, stream.map(|stream| find("stream", stream, streams)).transpose()?, rows_per_second)
    }

    pub fn outcome_so_far(&self) -> Option<Outcome> {
        self.ending.borrow().outcome.clone()
    }

    /// Waits until it has ended and all its tasks are gone.
    pub async fn outcome(&self) -> Outcome {
        let mut ending = self.ending.clone();
        let ended = ending.wait_for(|ending| ending.outcome.is_some()).await;
        ended.ok().and_then(|ended| ended.outcome.clone()).unwrap_or(Outcome::Aborted)
    }
}

/// Opens one instance of each bolt, and throws it away. No spout, sink or state is touched, so this
/// can show that a graph will not start while another still runs on its store.
pub async fn rehearse(graph: &Graph<Body>, environment: &Environment) -> Result<(), Fault> {
    let wiring = Wiring::new(graph);
    for (index, node) in graph.nodes.iter().enumerate() {
        let Body::Operator(factory) = node.body.clone() else { continue };
        let (counters, meter) = (Counters::new(environment.log(&node.name)), Meter::default());
        let task = describe_task(graph, &wiring, environment, index, 0, &counters, &meter);
        let opened = environment.on_own_cpu(async move { factory.open(&task, None).await.map(drop) }, None).await;
        opened.map_err(|fault| Fault::new(fault.kind, format!("{}: failed while starting: {fault}", node.name)))?;
    }
    Ok(())
}

fn fixed_bytes(graph: &Graph<Body>, node: &Node<Body>) -> usize {
    let lanes: usize = node.inputs.iter().map(|input| graph.nodes[input.from].parallelism).sum();
    node.parallelism * (TASK_BYTES + lanes * LANE_BYTES)
}

fn find<'a>(what: &str, name: &str, names: impl Iterator<Item = &'a String> + Clone) -> Result<usize, Fault> {
    names.clone().position(|known| known == name).ok_or_else(|| {
        let names: Vec<_> = names.map(|name| format!("`{name}`")).collect();
        Fault::invalid(format!("there is no {what} `{name}`; choose from {}", names.join(", ")))
    })
}
