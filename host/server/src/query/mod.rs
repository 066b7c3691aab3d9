//! Queries (Storm's DRPC): a pipeline run once for each request, against one commit.
//!
//! They run outside the dataflow, so they neither wait for ingestion nor stall it. Each query has
//! its own allowance of running and waiting requests, so one that is slow crowds out no other.

mod answer;
mod error;
mod flow;
mod meter;

use std::{sync::Arc, time::Duration};

use arashi_engine::{CpuShare, Environment};
use arashi_model::{Fault, FaultKind};
use arashi_plan::Plan;
use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, timeout},
};

pub use self::{answer::Rows, error::QueryError, meter::QueryReading};
use self::{
    flow::{Flow, Instances},
    meter::Meter,
};
use crate::Plugins;

pub const MAX_ARGUMENT_BYTES: usize = 1 << 20;
const MAX_RUNNING: usize = 8;
const MAX_WAITING: usize = 128;
const MAX_WAIT: Duration = Duration::from_secs(10);

/// What the queries of one topology share.
#[derive(Clone)]
struct Surroundings {
    topology: String,
    environment: Environment,
    cpu: CpuShare,
}

/// The queries of one topology.
#[derive(Clone)]
pub(crate) struct Queries(Arc<[Arc<Query>]>);

impl Queries {
    pub fn new(plan: &Plan, plugins: &Plugins, environment: &Environment, cpu: &CpuShare) -> Result<Self, Fault> {
        let surroundings =
            Surroundings { topology: plan.graph.name.clone(), environment: environment.clone(), cpu: cpu.clone() };
        let queries = plan.queries.iter().map(|query| Query::new(query.clone(), plugins, &surroundings).map(Arc::new));
        queries.collect::<Result<_, _>>().map(Self)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|query| query.name())
    }

    pub fn readings(&self) -> Vec<QueryReading> {
        self.0.iter().map(|query| query.meter.read(&query.name)).collect()
    }

    pub fn get(&self, name: &str) -> Result<&Arc<Query>, QueryError> {
        let unknown = || QueryError::unknown(name, self.names());
        self.0.iter().find(|query| query.name() == name).ok_or_else(unknown)
    }
}

pub struct Query {
    name: String,
    timeout: Duration,
    flow: Flow,
    meter: Meter,
    surroundings: Surroundings,
    running: Arc<Semaphore>,
    waiting: Semaphore,
    /// Only a request that succeeds puts its instances back, so there are `MAX_RUNNING` at most.
    idle: Mutex<Vec<Instances>>,
}

impl Query {
    fn new(plan: arashi_plan::Query, plugins: &Plugins, surroundings: &Surroundings) -> Result<Self, Fault> {
        let meter = Meter::new();
        Ok(Self {
            name: plan.name,
            timeout: plan.timeout,
            flow: Flow::new(plan.nodes, plan.answer, plugins, surroundings, &meter.plugin)?,
            meter,
            surroundings: surroundings.clone(),
            running: Arc::new(Semaphore::new(MAX_RUNNING)),
            waiting: Semaphore::new(MAX_WAITING),
            idle: Mutex::default(),
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Answers one request, as one line of JSON. The work is done on the server's threads.
    pub async fn ask(self: &Arc<Self>, arguments: String, rows: Rows) -> Result<String, QueryError> {
        let began = Instant::now();
        let answer = self.answer_in_turn(arguments, rows).await;
        self.meter.count(began.elapsed(), answer.is_err());
        answer
    }

    async fn answer_in_turn(self: &Arc<Self>, arguments: String, rows: Rows) -> Result<String, QueryError> {
        if arguments.len() > MAX_ARGUMENT_BYTES {
            return Err(QueryError::ArgumentsTooLarge);
        }
        let turn = self.wait_for_turn().await?;
        let (query, cpu, limit) = (self.clone(), self.surroundings.cpu.clone(), self.timeout);
        let work = async move {
            let _turn = turn;
            query.answer(&arguments, rows).await
        };
        // Timed from outside, because a tenant that has spent its CPU quota may wait long for a core.
        match tokio::spawn(async move { timeout(limit, cpu.run(work)).await }).await {
            Ok(answer) => answer.unwrap_or(Err(QueryError::TimedOut(limit))),
            Err(error) => Err(QueryError::Internal(error.to_string())),
        }
    }

    async fn wait_for_turn(&self) -> Result<OwnedSemaphorePermit, QueryError> {
        let _place = self.waiting.try_acquire().map_err(|_| QueryError::Busy)?;
        let turn = timeout(MAX_WAIT, self.running.clone().acquire_owned()).await;
        turn.ok().and_then(Result::ok).ok_or(QueryError::Busy)
    }

    async fn answer(&self, arguments: &str, rows: Rows) -> Result<String, QueryError> {
        let Environment { store, clock, memory, .. } = &self.surroundings.environment;
        let committed = store.committed().map_err(|fault| QueryError::Internal(fault.message))?;
        let mut used = self.idle.lock().pop();
        loop {
            let is_fresh = used.is_none();
            let mut instances = match used.take() {
                Some(instances) => instances,
                None => self.flow.open().await?,
            };
            match self.flow.run(&mut instances, arguments, &committed, clock.now(), memory).await {
                Ok(batch) => {
                    // Idle instances count against the memory quota, and must not be what pauses the spouts.
                    if memory.is_tight() {
                        self.idle.lock().clear();
                    } else {
                        self.idle.lock().push(instances);
                    }
                    return answer::encode(self.flow.answer_fields(), &batch, rows);
                }
                // Earlier requests may have worn the instance out, by leaking its memory away.
                Err(QueryError::Failed { fault, .. }) if fault.kind == FaultKind::Crashed && !is_fresh => {}
                Err(error) => return Err(error),
            }
        }
    }
}
