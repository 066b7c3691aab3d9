//! Runs one test of a topology: the real engine and plugins, with listed inputs and a virtual clock.
//!
//! The engine has one thread, whose clock jumps ahead whenever nothing can run. Plugins are called on
//! another, while that one stands still. So a call takes no virtual time, and may still wait for the network.

mod clock;
mod compare;
mod feed;
mod real_time;
mod record;

use std::{collections::HashMap, sync::Arc, time::Duration};

use arashi_engine::{Environment, Outcome, Topology};
use arashi_model::{Body, Fault, Graph};
use arashi_plan::{Checks, Plan, Recipe, Test};
use tokio::{
    runtime::Builder,
    time::{Instant, sleep, timeout},
};

pub use self::compare::Difference;
use self::{clock::VirtualClock, feed::Feed, real_time::RealTime, record::Recording};
use crate::{Plugins, Rows, Server, assemble, query::Queries};

const MAX_REAL_TIME: Duration = Duration::from_secs(60);
/// How much virtual time the engine may spend on retries and commits after a step.
const MAX_SETTLING: Duration = Duration::from_secs(60);
/// At the end, held tuples may have to time out, once for each attempt.
const MAX_ENDING: Duration = Duration::from_secs(3600);
/// Just longer than a timer can be late.
const GLANCE: Duration = Duration::from_millis(2);

#[derive(Default)]
pub struct Findings {
    pub differences: Vec<Difference>,
    /// Why it could not be run to its end.
    pub failure: Option<String>,
    pub log: Vec<String>,
}

impl Findings {
    pub fn passed(&self) -> bool {
        self.differences.is_empty() && self.failure.is_none()
    }
}

struct Trial<'a> {
    plan: &'a Plan,
    topology: Topology,
    queries: Queries,
    clock: Arc<VirtualClock>,
    real_time: RealTime,
    feeds: HashMap<usize, Feed>,
    recording: Arc<Recording>,
    differences: Vec<Difference>,
}

impl Server {
    /// Blocks. Each test starts with no state, and keeps none.
    pub fn try_out(&self, plan: &Plan, plugins: &Plugins, test: &Test) -> anyhow::Result<Findings> {
        let runtime = Builder::new_current_thread().enable_time().start_paused(true).build()?;
        Ok(runtime.block_on(async {
            let mut trial = Trial::start(self, plan, plugins, test)?;
            let topology = trial.topology.clone();
            let watchdog = self.runtime().spawn(async move {
                sleep(MAX_REAL_TIME).await;
                topology.abort();
            });
            let failure = trial.follow(test).await.err();
            watchdog.abort();
            trial.topology.abort();
            trial.topology.outcome().await;
            Ok::<_, Fault>(Findings { differences: trial.differences, failure, log: trial.recording.take_log() })
        })?)
    }
}

impl<'a> Trial<'a> {
    fn start(server: &Server, plan: &'a Plan, plugins: &Plugins, test: &Test) -> Result<Self, Fault> {
        let (clock, recording) = (Arc::new(VirtualClock::new(test.start)), Arc::<Recording>::default());
        let real_time = RealTime::new(server.runtime().clone());
        let environment = Environment {
            dead_letters: Some(recording.clone()),
            logs: Some(recording.clone()),
            ..Environment::new(arashi_state::memory_store(), clock.clone())
        };
        let queries = Queries::new(plan, plugins, &environment, &server.shares(Arc::default()).queries)?;
        let (mut graph, mut feeds): (Graph<Body>, _) = (assemble::graph(&plan.graph, plugins)?, HashMap::new());
        for (index, node) in graph.nodes.iter_mut().enumerate() {
            node.body = match node.body.clone() {
                Body::Source(own) => {
                    let is_listed = test.steps.iter().flat_map(|step| &step.inputs).any(|input| input.node == index);
                    let runs = !is_listed && is_self_contained(&plan.graph.nodes[index].body);
                    let feed = Feed::new(runs.then(|| real_time.source(own)));
                    feeds.insert(index, feed.clone());
                    Body::Source(Arc::new(feed))
                }
                Body::Operator(own) => Body::Operator(real_time.operator(own)),
                Body::Sink(_) => Body::Sink(recording.sink(index)),
            };
        }
        let topology = Topology::start(graph, environment)?;
        Ok(Self { plan, topology, queries, clock, real_time, feeds, recording, differences: Vec::new() })
    }

    async fn follow(&mut self, test: &Test) -> Result<(), String> {
        self.topology.started().await.map_err(why_stopped)?;
        for step in &test.steps {
            step.inputs.iter().for_each(|input| self.feeds[&input.node].push(input));
            self.settle().await?;
            if !step.wait.is_zero() {
                self.clock.let_pass(step.wait);
                self.unless_stopped(step.wait).await?;
                self.settle().await?;
            }
            self.check(&step.checks, test.line)?;
        }
        self.feeds.values().for_each(Feed::end);
        self.clock.let_pass(MAX_ENDING);
        match timeout(MAX_ENDING, self.topology.outcome()).await {
            Ok(Outcome::Finished) => {}
            Ok(outcome) => return Err(why_stopped(outcome)),
            Err(_) => return Err(self.why_busy()),
        }
        self.check(&test.checks, test.line)?;
        self.differences.extend(compare::dead_letters(&[], &self.recording.take_dead_letters(), test.line));
        let dropped = self.topology.status().components.iter().map(|it| it.dropped).sum();
        self.differences.extend(compare::dropped(test.dropped, dropped, test.line));
        Ok(())
    }

    /// Waits until all that has been fed is processed, committed and delivered.
    async fn settle(&self) -> Result<(), String> {
        let deadline = Instant::now() + MAX_SETTLING;
        while Instant::now() < deadline {
            self.unless_stopped(GLANCE).await?;
            if self.topology.is_settled() {
                return Ok(());
            }
        }
        Err(self.why_busy())
    }

    async fn unless_stopped(&self, wait: Duration) -> Result<(), String> {
        match timeout(wait, self.topology.outcome()).await {
            Ok(Outcome::Finished) | Err(_) => Ok(()),
            Ok(outcome) => Err(why_stopped(outcome)),
        }
    }

    fn why_busy(&self) -> String {
        match self.topology.status().waiting.first() {
            Some(reason) => format!("the topology is still waiting: {reason}"),
            None => "the topology never comes to rest; look for a tuple that is held or retried for ever".to_owned(),
        }
    }

    fn check(&mut self, checks: &Checks, line: usize) -> Result<(), String> {
        for (node, expected) in &checks.outputs {
            let what = format!("the output of `{}`", self.plan.graph.nodes[*node].name);
            self.differences.extend(compare::rows(what, expected, self.recording.take_rows(*node), checks.is_ordered));
        }
        if let Some(expected) = &checks.dead_letters {
            self.differences.extend(compare::dead_letters(expected, &self.recording.take_dead_letters(), line));
        }
        for expected in &checks.answers {
            let what = format!("the answer of `{}` to {:?}", expected.query, expected.arguments);
            let asking =
                async { self.queries.get(&expected.query)?.ask(expected.arguments.clone(), Rows::Objects).await };
            let answer = self.real_time.run(asking).map_err(|error| format!("{what} failed: {error}"))?;
            let rows = serde_json::from_str(&answer).map_err(|error| format!("{what} cannot be read: {error}"))?;
            self.differences.extend(compare::rows(what, &expected.rows, rows, checks.is_ordered));
        }
        Ok(())
    }
}

/// Whether a spout can run without reading a file or another system.
fn is_self_contained(recipe: &Recipe) -> bool {
    matches!(recipe, Recipe::Export(it) if it.export.plugin.is_some() || it.export.name == "fixed-batch")
}

fn why_stopped(outcome: Outcome) -> String {
    match outcome {
        Outcome::Halted(reason) => format!("the topology halted: {reason}"),
        _ => format!(
            "it was stopped after {} s of real time; if a spout never ends, list its rows under `inputs`",
            MAX_REAL_TIME.as_secs()
        ),
    }
}
