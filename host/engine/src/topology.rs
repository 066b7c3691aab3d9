//! Starts a graph, and is the handle to it while it runs.

use std::{convert::Infallible, sync::Arc};

use arashi_model::{Body, Clock, Fault, Graph, Store};
use tokio::{
    sync::{Notify, mpsc, watch},
    task::JoinSet,
};

use crate::{
    Outcome, Status,
    bolt::{Bolt, Identity},
    coordinator::Coordinator,
    flow::Wiring,
    run::Run,
    spout::Spout,
    stored::{Meta, Recovered},
    worker::Worker,
};

/// Takes dead letters after their commit, each a line of JSON with no line break.
/// After a crash, the last of them may come again.
pub trait DeadLetterOutlet: Send + Sync {
    fn write(&self, letters: &[Vec<u8>]) -> Result<(), Fault>;
}

pub struct Environment {
    pub store: Arc<dyn Store>,
    pub clock: Arc<dyn Clock>,
    pub dead_letters: Option<Arc<dyn DeadLetterOutlet>>,
}

/// A running topology.
#[derive(Clone)]
pub struct Topology {
    run: Arc<Run>,
    abort: Arc<Notify>,
    outcome: watch::Receiver<Option<Outcome>>,
}

enum Task {
    Spout(Box<Spout>),
    Bolt(Box<Bolt>),
}

impl Topology {
    /// Goes on from the store's last commit. Its tasks are spawned on the current tokio runtime.
    pub fn start(graph: Graph<Body>, environment: Environment) -> Result<Self, Fault> {
        let keyed = graph.nodes.iter().filter_map(|node| Some((node.name.as_str(), node.keyed.as_ref()?)));
        environment.store.declare(&keyed.collect::<Vec<_>>(), environment.clock.clone())?;
        let mut recovered = Recovered::read(&*environment.store, &graph)?;
        let meta = recovered.meta.clone().unwrap_or_else(|| Meta { lineage: fastrand::u64(..), ..Meta::default() });
        let identity = Identity { lineage: meta.lineage, run: fastrand::u64(..) };

        let wiring = Wiring::new(&graph);
        let (mailboxes, outlets) = wiring.connect(&graph);
        let (snapshots, gathered) = mpsc::channel(mailboxes.len().max(1));
        let run = Arc::new(Run::new(graph, wiring, mailboxes, environment, meta.epoch));
        let mut tasks = Vec::new();
        for (id, outlet) in outlets.into_iter().enumerate() {
            let node = &mut recovered.nodes[run.node_of(id)];
            let mut worker = Worker::new(run.clone(), id, outlet, snapshots.clone(), node);
            std::mem::take(&mut node.open_roots).into_iter().for_each(|roots| worker.restore(roots));
            tasks.push(match worker.spec().body.clone() {
                Body::Source(factory) => Task::Spout(Box::new(Spout::new(worker, factory, node.positions.clone()))),
                Body::Operator(factory) | Body::Sink(factory) => {
                    Task::Bolt(Box::new(Bolt::new(worker, factory, identity, node)?))
                }
            });
        }
        let records = recovered.nodes.into_iter().map(|node| node.record).collect();
        let coordinator = Coordinator::new(run.clone(), gathered, (meta, recovered.meta), records);

        let (abort, (ended, outcome)) = (Arc::new(Notify::new()), watch::channel(None));
        let aborted = abort.clone();
        tokio::spawn(async move {
            // While this sender lives, a task that halts is not taken for a failed commit.
            let _open = snapshots;
            ended.send_replace(Some(supervise(tasks, coordinator, &aborted).await));
        });
        Ok(Self { run, abort, outcome })
    }

    /// Stops reading, lets what is in flight through, and commits.
    pub fn drain(&self) {
        self.run.drain();
    }

    /// Stops where it stands, as a crash would.
    pub fn abort(&self) {
        self.abort.notify_one();
    }

    pub fn status(&self) -> Status {
        self.run.status()
    }

    /// Waits until it has ended and all its tasks are gone.
    pub async fn outcome(&self) -> Outcome {
        let mut outcome = self.outcome.clone();
        let ended = outcome.wait_for(Option::is_some).await;
        ended.ok().and_then(|outcome| outcome.clone()).unwrap_or(Outcome::Aborted)
    }
}

async fn supervise(tasks: Vec<Task>, coordinator: Coordinator, abort: &Notify) -> Outcome {
    let mut running: JoinSet<Result<Infallible, Outcome>> = JoinSet::new();
    running.spawn(async { Err(coordinator.run().await) });
    for task in tasks {
        match task {
            Task::Spout(spout) => running.spawn(spout.run()),
            Task::Bolt(bolt) => running.spawn(bolt.run()),
        };
    }
    let outcome = tokio::select! {
        biased;
        Some(ended) = running.join_next() => match ended {
            Ok(Err(outcome)) => outcome,
            Err(panic) => Outcome::Halted(format!("a fault in Arashi itself, which is worth reporting: {panic}")),
        },
        () = abort.notified() => Outcome::Aborted,
    };
    running.shutdown().await;
    outcome
}
