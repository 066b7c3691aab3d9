//! The task of a bolt, a sink or a pipeline step.

mod appetite;
mod apply;
mod blame;
mod chores;
mod driver;
mod finish;
mod holds;
mod instance;
mod intake;
mod job;
mod load;
mod outbox;
mod progress;
mod schedule;
mod setup;
mod stash;
mod walk;

use std::{convert::Infallible, ops::Range, sync::Arc};

use arashi_model::{FaultKind, Operator, OperatorFactory, TaskState};
use tokio::time::Instant;

pub use self::setup::Identity;
use self::{
    appetite::Appetite,
    chores::Ticker,
    finish::{Clock, Finished, Finishing},
    holds::Holds,
    job::{Job, Kind},
    outbox::Outbox,
    schedule::Action,
    stash::Stash,
};
use crate::{
    Outcome,
    run::Condition,
    stored::{NodeTimes, Revival},
    time::InputProgress,
    worker::{News, Next, Worker},
};

pub struct Bolt {
    worker: Worker,
    identity: Identity,
    factory: Arc<dyn OperatorFactory>,
    instance: Option<Box<dyn Operator>>,
    /// The instance has not been called yet.
    is_fresh: bool,
    is_sink: bool,
    stages_input: bool,
    sink_position: Option<Vec<u8>>,

    state: Option<Arc<dyn TaskState>>,
    groups: Range<u16>,
    max_uncommitted_bytes: usize,
    times: NodeTimes,

    inputs: InputProgress,
    newest_epoch: u64,
    received: u64,
    next_id: u64,
    stash: Stash,
    holds: Holds,
    outbox: Outbox,
    /// Dead letters to replay, the next one last.
    revivals: Vec<Revival>,
    ticker: Option<Ticker>,
    finished: Finished,
    finishing: Option<Finishing>,
    /// Fires its event timers once its own input has ended, without waiting for the whole topology's to.
    early_end: Option<Clock>,

    /// Work from the mailbox, which a barrier waits for, and other work, which it does not.
    input_job: Option<Job>,
    chore_job: Option<Job>,
    chores_in_a_row: u32,
    input_appetite: Appetite,
    chore_appetite: Appetite,
    timer_page: usize,
    blocked_since: Option<Instant>,
}

impl Bolt {
    pub async fn run(mut self) -> Result<Infallible, Outcome> {
        self.instance = Some(self.take_instance().await?);
        self.report_load().map_err(|fault| self.worker.halt(fault))?;
        self.worker.set(Condition::Starting, false);
        let partition = self.worker.own_partition();
        self.worker.stamper.iter_mut().for_each(|stamper| stamper.list(std::slice::from_ref(&partition)));
        loop {
            let (next, started) = (self.step().await?, Instant::now());
            let is_resting = matches!(next, Next::Rest(_));
            self.worker.pause(next).await;
            if let Some(stamper) = self.worker.stamper.as_mut().filter(|_| is_resting) {
                stamper.listen(started.elapsed(), false);
            }
        }
    }

    async fn step(&mut self) -> Result<Next, Outcome> {
        let News { wants_snapshot, is_committed } = self.worker.begin();
        if is_committed {
            self.state.iter().for_each(|state| state.on_committed());
            self.outbox.on_committed();
        }
        let order = self.worker.run.finish_orders[self.worker.id].lock().take();
        order.into_iter().for_each(|order| self.begin_finish(order));
        self.time_out_holds()?;
        match self.choose(wants_snapshot) {
            Ok(Action::Snapshot) => self.snapshot().await?,
            Ok(Action::Work(mut job)) => {
                self.work_on(&mut job).await?;
                self.worker.snapshot.revived.extend(job.revives.filter(|_| job.left() == 0));
                let slot = if job.is_input() { &mut self.input_job } else { &mut self.chore_job };
                *slot = job.rest();
            }
            Ok(Action::Pause(next)) => return Ok(next),
            Err(fault) if fault.kind == FaultKind::Unavailable => {
                return Ok(Next::Wait(Some(self.worker.wait_for(&fault))));
            }
            Err(fault) => return Err(self.worker.halt(fault)),
        }
        self.report_load().map_err(|fault| self.worker.halt(fault))?;
        Ok(Next::Step)
    }

    fn appetite(&mut self, kind: Kind) -> &mut Appetite {
        if kind.has_tuples() { &mut self.input_appetite } else { &mut self.chore_appetite }
    }
}
