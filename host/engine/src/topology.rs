//! Starts a graph, and is the handle to it while it runs.

use std::{
    convert::Infallible,
    pin::Pin,
    sync::{Arc, Weak},
};

use arashi_model::{Body, Charge, Fault, Graph, Node, SourceFactory};
use tokio::{
    sync::{Notify, mpsc, watch},
    task::JoinSet,
};

use crate::{
    Environment, Metrics, Outcome, Status,
    bolt::{Bolt, Identity},
    coordinator::Coordinator,
    counters::Counters,
    flow::Wiring,
    metrics::Meter,
    run::Run,
    spout::Spout,
    stored::{Meta, Recovered},
    worker::{Worker, describe_task},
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

/// A task or the coordinator. Any of them ends the topology by ending.
type Part = Pin<Box<dyn Future<Output = Result<Infallible, Outcome>> + Send>>;

impl Topology {
    /// Goes on from the store's last commit. It needs a tokio runtime with timers.
    pub fn start(graph: Graph<Body>, environment: Environment) -> Result<Self, Fault> {
        let mut fixed_memory = Charge::new(environment.memory.clone());
        fixed_memory.try_set(graph.nodes.iter().map(|node| fixed_bytes(&graph, node)).sum())?;
        let keyed = graph.nodes.iter().filter_map(|node| Some((node.name.as_str(), node.keyed.as_ref()?)));
        environment.store.declare(&keyed.collect::<Vec<_>>(), environment.clock.clone())?;
        let (run, parts) = assemble(graph, environment)?;

        let (abort, (ended, ending)) = (Arc::new(Notify::new()), watch::channel(Ending::default()));
        let topology =
            Self { run: Arc::downgrade(&run), abort: abort.clone(), is_started: run.is_started.subscribe(), ending };
        tokio::spawn(async move {
            let outcome = supervise(parts, &run, &abort).await;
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
        run.taps[node].open(stream.map(|stream| find("stream", stream, streams)).transpose()?, rows_per_second)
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

fn assemble(graph: Graph<Body>, environment: Environment) -> Result<(Arc<Run>, Vec<Part>), Fault> {
    let mut recovered = Recovered::read(&*environment.store, &graph, &environment.memory)?;
    let meta = recovered.meta.clone().unwrap_or_else(|| Meta { lineage: fastrand::u64(..), ..Meta::default() });
    let wiring = Wiring::new(&graph);
    let (mailboxes, outlets) = wiring.connect(&graph, &environment.memory);
    let (snapshots, gathered) = mpsc::channel(mailboxes.len().max(1));
    let run = Arc::new(Run::new(graph, wiring, mailboxes, environment, meta.epoch));
    let identity = Identity { lineage: meta.lineage, run: run.id };
    let mut parts: Vec<Part> = Vec::new();
    for (id, outlet) in outlets.into_iter().enumerate() {
        let node = &mut recovered.nodes[run.node_of(id)];
        let mut worker = Worker::new(run.clone(), id, outlet, snapshots.clone(), node);
        std::mem::take(&mut node.open_roots).into_iter().for_each(|roots| worker.restore(roots));
        parts.push(match worker.spec().body.clone() {
            Body::Source(factory) => Box::pin(Spout::new(worker, factory, node.positions.clone()).run()),
            Body::Operator(factory) | Body::Sink(factory) => {
                Box::pin(Bolt::new(worker, factory, identity, node)?.run())
            }
        });
    }
    let coordinator = Coordinator::new(run.clone(), gathered, meta, recovered);
    parts.push(Box::pin(async move {
        // While this sender lives, a task that halts is not taken for a failed commit.
        let _open = snapshots;
        Err(coordinator.run().await)
    }));
    Ok((run, parts))
}

/// The parts are the tasks in order, then the coordinator.
async fn supervise(parts: Vec<Part>, run: &Run, abort: &Notify) -> Outcome {
    let (mut running, (alive, mut all_gone)) = (JoinSet::new(), mpsc::channel::<Infallible>(1));
    for (index, part) in parts.into_iter().enumerate() {
        // A tuple drops its fields in order, so the sender outlives the part.
        let mut watched = (part, alive.clone());
        let work = std::future::poll_fn(move |context| {
            let whole = &mut watched;
            whole.0.as_mut().poll(context)
        });
        running.spawn(run.environment.on_own_cpu(work, run.meters.get(index).map(|it| it.cpu_nanoseconds.clone())));
    }
    drop(alive);
    let outcome = tokio::select! {
        biased;
        Some(ended) = running.join_next() => match ended {
            Ok(Err(outcome)) => outcome,
            Err(panic) => Outcome::Halted(format!("a fault in Arashi itself, which is worth reporting: {panic}")),
        },
        () = abort.notified() => Outcome::Aborted,
    };
    running.shutdown().await;
    all_gone.recv().await;
    outcome
}
