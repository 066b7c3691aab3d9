//! Puts a run together from a graph and the last commit, and sees that its parts end together.

use std::{convert::Infallible, future::pending, pin::Pin, sync::Arc};

use arashi_model::{Body, Fault, Graph};
use tokio::{
    sync::{Notify, mpsc},
    task::JoinSet,
};

use crate::{
    Environment, Outcome, Spread,
    bolt::{Bolt, Identity},
    coordinator::{Coordinator, Deputy},
    flow::Wiring,
    run::Run,
    spout::Spout,
    spread::{Peers, Pump},
    stored::{Meta, Recovered},
    worker::Worker,
};

/// Any of them ends the run by ending.
type Part = Pin<Box<dyn Future<Output = Result<Infallible, Outcome>> + Send>>;

pub struct Parts {
    /// This member's tasks with their ids, and the coordinator or its deputy.
    parts: Vec<(Option<usize>, Part)>,
    pump: Option<Pump>,
}

pub fn assemble(
    graph: Graph<Body>,
    mut environment: Environment,
    spread: Option<Spread>,
) -> Result<(Arc<Run>, Parts), Fault> {
    let mut recovered = Recovered::read(&*environment.store, &graph, &environment.memory)?;
    let mut wiring = Wiring::new(&graph);
    let peers = spread.as_ref().map(|spread| Arc::new(Peers::new(spread)));
    if let Some((spread, peers)) = spread.as_ref().zip(peers.as_ref()) {
        wiring.homes = spread.homes(&graph, &wiring);
        if !peers.seat.leads() {
            environment.logs = Some(peers.clone());
        }
    }
    let (mailboxes, outlets) = wiring.connect(&graph, &environment.memory);
    let (snapshots, gathered) = mpsc::channel(mailboxes.len().max(1));
    let epoch = recovered.meta.as_ref().map_or(0, |meta| meta.epoch);
    let run = Arc::new(Run::new(graph, wiring, mailboxes, environment, peers, epoch));
    // Every member must come to the same lineage, so it is drawn from the run's id.
    let meta = recovered.meta.clone().unwrap_or_else(|| Meta { lineage: !run.id, ..Meta::default() });
    let identity = Identity { lineage: meta.lineage, run: run.id };
    for roots in recovered.nodes.iter().flat_map(|node| &node.open_roots) {
        run.with_ledger(|ledger| ledger.pass_sequence(roots.sequence));
    }

    let mut parts: Vec<(_, Part)> = Vec::new();
    for (id, outlet) in outlets.into_iter().enumerate() {
        let node = &mut recovered.nodes[run.node_of(id)];
        let open_roots = std::mem::take(&mut node.open_roots);
        if !run.is_here(id) {
            continue;
        }
        let mut worker = Worker::new(run.clone(), id, outlet, snapshots.clone(), node);
        open_roots.into_iter().for_each(|roots| worker.restore(roots));
        let task: Part = match worker.spec().body.clone() {
            Body::Source(factory) => Box::pin(Spout::new(worker, factory, node.positions.clone()).run()),
            Body::Operator(factory) | Body::Sink(factory) => {
                Box::pin(Bolt::new(worker, factory, identity, node)?.run())
            }
        };
        parts.push((Some(id), task));
    }
    let pump = spread.zip(run.peers.clone()).map(|(it, peers)| Pump::new(it, run.clone(), peers, snapshots.clone()));
    let lead: Pin<Box<dyn Future<Output = Outcome> + Send>> = match run.peers.clone().filter(|_| !run.seat.leads()) {
        Some(peers) => Box::pin(Deputy::new(run.clone(), peers, gathered).run()),
        None => Box::pin(Coordinator::new(run.clone(), gathered, meta, recovered).run()),
    };
    let lead = async move {
        // While this sender lives, a task that halts is not taken for a failed commit.
        let _open = snapshots;
        Err(lead.await)
    };
    parts.push((None, Box::pin(lead)));
    Ok((run, Parts { parts, pump }))
}

impl Parts {
    pub async fn supervise(mut self, run: &Run, abort: &Notify) -> Outcome {
        let (mut running, (alive, mut all_gone)) = (JoinSet::new(), mpsc::channel::<Infallible>(1));
        for (task, part) in self.parts {
            // A tuple drops its fields in order, so the sender outlives the part.
            let mut watched = (part, alive.clone());
            let work = std::future::poll_fn(move |context| {
                let whole = &mut watched;
                whole.0.as_mut().poll(context)
            });
            running.spawn(run.environment.on_own_cpu(work, task.map(|task| run.meters[task].cpu_nanoseconds.clone())));
        }
        drop(alive);
        // Not on the tenant's threads, where a queue of plugins could make this member seem dead.
        let pumping = async {
            match &mut self.pump {
                Some(pump) => pump.run().await,
                None => pending().await,
            }
        };
        let outcome = tokio::select! {
            biased;
            Some(ended) = running.join_next() => match ended {
                Ok(Err(outcome)) => outcome,
                Err(panic) => Outcome::Halted(format!("a fault in Arashi itself, which is worth reporting: {panic}")),
            },
            () = abort.notified() => Outcome::Aborted,
            outcome = pumping => outcome,
        };
        running.shutdown().await;
        all_gone.recv().await;
        if let Some(pump) = self.pump {
            pump.take_leave(&outcome).await;
        }
        outcome
    }
}
