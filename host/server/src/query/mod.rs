//! Queries (Storm's DRPC): a pipeline run once for each request, against one commit.
//!
//! They run outside the dataflow, so they neither wait for ingestion nor stall it. Each query has
//! its own allowance of running and waiting requests, so one that is slow crowds out no other.

mod answer;
mod error;
mod flow;

use std::{sync::Arc, time::Duration};

use arashi_model::{Clock, Fault, FaultKind, Store};
use parking_lot::Mutex;
use tokio::{
    runtime::Handle,
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use self::flow::{Flow, Instances};
pub use self::{answer::Rows, error::QueryError};
use crate::Plugins;

pub const MAX_ARGUMENT_BYTES: usize = 1 << 20;
const MAX_RUNNING: usize = 8;
const MAX_WAITING: usize = 128;
const MAX_WAIT: Duration = Duration::from_secs(10);

/// What the queries of one topology share.
#[derive(Clone)]
pub(crate) struct Surroundings {
    pub topology: String,
    pub store: Arc<dyn Store>,
    pub clock: Arc<dyn Clock>,
    pub runtime: Handle,
}

pub struct Query {
    name: String,
    timeout: Duration,
    flow: Flow,
    surroundings: Surroundings,
    running: Arc<Semaphore>,
    waiting: Semaphore,
    /// Only a request that succeeds puts its instances back, so there are `MAX_RUNNING` at most.
    idle: Mutex<Vec<Instances>>,
}

impl Query {
    pub(crate) fn new(plan: arashi_plan::Query, plugins: &Plugins, surroundings: &Surroundings) -> Result<Self, Fault> {
        Ok(Self {
            name: plan.name,
            timeout: plan.timeout,
            flow: Flow::new(plan.nodes, plan.answer, plugins, surroundings)?,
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
        if arguments.len() > MAX_ARGUMENT_BYTES {
            return Err(QueryError::ArgumentsTooLarge);
        }
        let turn = self.wait_for_turn().await?;
        let query = self.clone();
        let answering = self.surroundings.runtime.spawn(async move {
            let _turn = turn;
            let answer = timeout(query.timeout, query.answer(&arguments, rows)).await;
            answer.unwrap_or(Err(QueryError::TimedOut(query.timeout)))
        });
        answering.await.unwrap_or_else(|error| Err(QueryError::Internal(error.to_string())))
    }

    async fn wait_for_turn(&self) -> Result<OwnedSemaphorePermit, QueryError> {
        let _place = self.waiting.try_acquire().map_err(|_| QueryError::Busy)?;
        let turn = timeout(MAX_WAIT, self.running.clone().acquire_owned()).await;
        turn.ok().and_then(Result::ok).ok_or(QueryError::Busy)
    }

    async fn answer(&self, arguments: &str, rows: Rows) -> Result<String, QueryError> {
        let Surroundings { store, clock, .. } = &self.surroundings;
        let committed = store.committed().map_err(|fault| QueryError::Internal(fault.message))?;
        let mut used = self.idle.lock().pop();
        loop {
            let is_fresh = used.is_none();
            let mut instances = match used.take() {
                Some(instances) => instances,
                None => self.flow.open().await?,
            };
            match self.flow.run(&mut instances, arguments, &committed, clock.now()).await {
                Ok(batch) => {
                    self.idle.lock().push(instances);
                    return answer::encode(self.flow.answer_fields(), &batch, rows);
                }
                // Earlier requests may have worn the instance out, by leaking its memory away.
                Err(QueryError::Failed { fault, .. }) if fault.kind == FaultKind::Crashed && !is_fresh => {}
                Err(error) => return Err(error),
            }
        }
    }
}
