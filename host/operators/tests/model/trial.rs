//! Runs some steps between a scripted spout and sinks, stopping and rescaling them until they finish.

use std::{sync::Arc, time::Duration};

use arashi_engine::{Environment, Outcome, Status, Topology};
use arashi_model::{step::Step, *};
use arashi_state::{KvStore, MemoryBackend};
use fastrand::Rng;
use serde_json::Value as Json;
use tokio::time::{Instant, timeout};

use crate::{
    data::{self, Partition},
    doubles::{Collector, Lister, Script},
};

pub const SPOUT: usize = 0;

pub struct Trial {
    pub rng: Rng,
    /// The most times that it is stopped before it may finish.
    pub stops: usize,
    pub guarantee: Guarantee,
    nodes: Vec<Node<Body>>,
    partitions: usize,
}

pub struct Ending {
    /// What the last step emitted, by stream.
    pub streams: Vec<Vec<Vec<Json>>>,
    pub committed: Arc<dyn Committed>,
    /// Of the last run.
    pub status: Status,
}

/// Runs `check` for each seed, on paused time.
pub fn for_seeds(seeds: u64, check: impl AsyncFn(Rng)) {
    for seed in 0..seeds {
        println!("seed {seed}");
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        runtime.block_on(check(Rng::with_seed(seed)));
    }
}

struct PausedClock(Instant);

impl Clock for PausedClock {
    fn now(&self) -> i64 {
        1_000_000_000 + micros(self.0.elapsed())
    }
}

impl Trial {
    /// With a `lateness`, the spout's rows have event times.
    pub fn new(mut rng: Rng, partitions: &[Partition], lateness: Option<i64>) -> Self {
        let script = Script { partitions: partitions.to_vec(), pause: Duration::from_millis(rng.u64(0..4)) };
        let mut spout = Node::new("spout", Body::Source(Arc::new(script)));
        spout.streams.push(Stream::new(DEFAULT_STREAM, data::fields()));
        spout.event_time = lateness.map(|lateness| EventTime {
            fields: vec![Some(data::TIME)],
            lateness: Duration::from_micros(lateness as u64),
            idle_timeout: None,
            max_ahead: EventTime::DEFAULT_MAX_AHEAD,
        });
        let stops = rng.usize(0..6);
        Self { rng, stops, guarantee: Guarantee::ExactlyOnce, nodes: vec![spout], partitions: partitions.len() }
    }

    fn input(&self, from: usize, stream: usize, grouping: Grouping) -> Input {
        let fields = self.nodes[from].streams[stream].fields.clone();
        let state_key = if let Grouping::Fields(key) = &grouping { key.clone() } else { Vec::new() };
        Input { from, stream, grouping, picks: (0..fields.len()).map(Some).collect(), fields, state_key }
    }

    /// Adds a step that reads some nodes, and gives its own. Its key is what it is grouped by.
    pub fn add(&mut self, step: Step<Lister>, from: &[usize], grouping: Grouping) -> usize {
        let name = format!("step{}", self.nodes.len());
        let inputs: Vec<_> = from.iter().map(|&from| self.input(from, 0, grouping.clone())).collect();
        let shape = step.shape(&name, &inputs.iter().map(|input| &input.fields[..]).collect::<Vec<_>>());
        let key = step::pick_fields(&inputs[0].fields, &inputs[0].state_key);
        let keyed = (!shape.states.is_empty()).then_some(KeyedSchema { key, states: shape.states });
        let node = Node::new(name, Body::Operator(arashi_operators::factory(step)));
        self.nodes.push(Node { inputs, keyed, streams: shape.streams, features: shape.features, ..node });
        self.nodes.len() - 1
    }

    pub async fn run(mut self) -> Ending {
        let last = self.nodes.len() - 1;
        let collectors: Vec<_> = self.nodes[last].streams.iter().map(|_| Collector::default()).collect();
        for (stream, collector) in collectors.iter().enumerate() {
            let sink = Node::new(format!("sink{stream}"), Body::Sink(Arc::new(collector.clone())));
            self.nodes.push(Node { inputs: vec![self.input(last, stream, Grouping::Shuffle)], ..sink });
        }
        let (backend, clock) = (Arc::new(MemoryBackend::default()), Arc::new(PausedClock(Instant::now())));
        loop {
            self.nodes[SPOUT].parallelism = self.rng.usize(1..=self.partitions);
            self.nodes[1..=last].iter_mut().for_each(|node| node.parallelism = self.rng.usize(1..5));
            let commit_interval = Duration::from_millis(self.rng.u64(1..8));
            let settings = Settings { guarantee: self.guarantee, commit_interval, ..Settings::default() };
            let graph = Graph { name: "trial".into(), settings, nodes: self.nodes.clone() };
            let store = Arc::new(KvStore::new(backend.clone()));
            let environment = Environment::new(store.clone(), clock.clone());
            let topology = Topology::start(graph, environment).unwrap();
            if self.stops > 0 {
                self.stops -= 1;
                self.stop(&topology).await;
            }
            match timeout(Duration::from_secs(600), topology.outcome()).await.expect("it hangs") {
                Outcome::Aborted | Outcome::Drained => {}
                outcome => {
                    assert_eq!(outcome, Outcome::Finished);
                    let streams = collectors.iter().map(|collector| collector.0.lock().unwrap().clone()).collect();
                    return Ending { streams, committed: store.committed().unwrap(), status: topology.status() };
                }
            }
        }
    }

    async fn stop(&mut self, topology: &Topology) {
        tokio::time::sleep(Duration::from_millis(self.rng.u64(0..20))).await;
        // Much happens within one instant of paused time.
        for _ in 0..self.rng.usize(0..30) {
            tokio::task::yield_now().await;
        }
        if self.rng.u8(..4) == 0 { topology.drain() } else { topology.abort() }
    }
}

impl Ending {
    pub fn dead_letters(&self) -> u64 {
        self.status.components.iter().map(|component| component.dead_letters).sum()
    }
}

/// Compares rows in any order.
#[track_caller]
pub fn assert_same(actual: &[Vec<Json>], expected: &[Vec<Json>], context: impl std::fmt::Debug) {
    let texts = |rows: &[Vec<Json>]| rows.iter().map(|row| Json::from(row.clone()).to_string()).collect::<Vec<_>>();
    let (mut extra, mut missing) = (texts(actual), Vec::new());
    for row in texts(expected) {
        match extra.iter().position(|other| *other == row) {
            Some(found) => drop(extra.swap_remove(found)),
            None => missing.push(row),
        }
    }
    assert!(extra.is_empty() && missing.is_empty(), "{context:?}\nextra: {extra:?}\nmissing: {missing:?}");
}
