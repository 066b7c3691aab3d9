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
mod outbox;
mod setup;
mod stash;
mod walk;

use std::{convert::Infallible, ops::Range, sync::Arc};

use arashi_model::{Fault, FaultKind, Guarantee, Operator, OperatorFactory, TaskState, TimeDomain};
use tokio::time::Instant;

pub use self::setup::Identity;
use self::{
    appetite::Appetite,
    chores::Ticker,
    finish::{Finished, Finishing},
    holds::Holds,
    job::{Job, Kind},
    outbox::Outbox,
    stash::Stash,
};
use crate::{
    Outcome,
    run::Condition,
    stored::NodeTimes,
    time::{InputProgress, Mark, Stamper},
    worker::{Next, Worker, earliest},
};

/// Timers go before input, but may not starve it.
const MAX_CHORES_IN_A_ROW: u32 = 64;

/// Past this much in a stash, the spouts wait.
const STASH_BYTES: usize = 32 << 20;

/// Back edges are never held back, so a loop that multiplies its tuples has to be stopped.
const MAX_LOOP_BYTES: usize = 256 << 20;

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
    ticker: Option<Ticker>,
    finished: Finished,
    finishing: Option<Finishing>,

    /// Work from the mailbox, which a barrier waits for, and other work, which it does not.
    input_job: Option<Job>,
    chore_job: Option<Job>,
    chores_in_a_row: u32,
    input_appetite: Appetite,
    chore_appetite: Appetite,
    timer_page: usize,
    blocked_since: Option<Instant>,
}

enum Action {
    Snapshot,
    Work(Job),
    Pause(Next),
}

impl Bolt {
    pub async fn run(mut self) -> Result<Infallible, Outcome> {
        self.instance = Some(self.take_instance().await?);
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
        let (wants_snapshot, is_committed) = self.worker.begin();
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

    fn choose(&mut self, wants_snapshot: bool) -> Result<Action, Fault> {
        let is_exact = self.worker.run.guarantee() == Guarantee::ExactlyOnce;
        let is_at_barrier = wants_snapshot && is_exact && self.worker.mailbox().is_aligned();
        self.follow_inputs(is_at_barrier)?;
        self.report_load()?;
        let is_ready = !is_exact || (is_at_barrier && self.input_job.is_none());
        if wants_snapshot && is_ready && !self.worker.has_inherited_roots() {
            return Ok(Action::Snapshot);
        }
        let timeout_at = self.holds.next_deadline();
        if self.is_blocked() {
            return Ok(Action::Pause(Next::Wait(timeout_at)));
        }
        if self.worker.replay() {
            return Ok(Action::Pause(Next::Step));
        }
        let replay_at = self.worker.next_replay();
        let is_pressed = self.worker.run.any(Condition::Pressed);
        let has_news = self.find_work(is_pressed)?;
        if let Some(job) = self.chore_job.as_ref().or(self.input_job.as_ref()) {
            return Ok(match job.search.not_before.filter(|&until| until > Instant::now()) {
                Some(until) => Action::Pause(Next::Wait(earliest([Some(until), timeout_at, replay_at]))),
                None => self
                    .chore_job
                    .take()
                    .or_else(|| self.input_job.take())
                    .map_or(Action::Pause(Next::Step), Action::Work),
            });
        }
        if has_news {
            return Ok(Action::Pause(Next::Step));
        }
        self.worker.stop_waiting();
        if is_pressed {
            return Ok(Action::Pause(Next::Wait(earliest([timeout_at, replay_at]))));
        }
        let idle_in = self.worker.stamper.as_ref().and_then(Stamper::next_idle);
        let until = earliest([timeout_at, replay_at, self.next_chore_at()?, idle_in.map(|left| Instant::now() + left)]);
        Ok(Action::Pause(if replay_at.is_some() { Next::Wait(until) } else { Next::Rest(until) }))
    }

    /// Fills a job's slot if it can. Says whether it is worth looking again even if it did not.
    fn find_work(&mut self, is_pressed: bool) -> Result<bool, Fault> {
        if self.worker.run.is_draining() {
            self.chore_job.take_if(|job| matches!(job.kind, Kind::FinishKeys | Kind::Finish));
            self.finishing = None;
        }
        if self.chore_job.is_some() {
            return Ok(true);
        }
        let is_turn_of_input = self.chores_in_a_row >= MAX_CHORES_IN_A_ROW;
        self.chore_job = match self.next_delivery() {
            None if !is_pressed && !is_turn_of_input => self.next_chore()?,
            delivery => delivery,
        };
        if self.chore_job.is_some() {
            self.chores_in_a_row += 1;
            return Ok(true);
        }
        self.chores_in_a_row = 0;
        Ok(self.input_job.is_some() || self.take_input()? || is_turn_of_input)
    }

    fn is_blocked(&mut self) -> bool {
        let is_blocked = self.worker.outlet.is_blocked(&self.worker.run);
        if is_blocked {
            self.blocked_since.get_or_insert_with(Instant::now);
        } else if let Some(since) = self.blocked_since.take() {
            self.input_appetite.after_block(since.elapsed());
            self.chore_appetite.after_block(since.elapsed());
        }
        is_blocked
    }

    /// Between jobs of input, takes in how far the inputs have got, and passes on how far the output has.
    fn follow_inputs(&mut self, is_at_barrier: bool) -> Result<(), Fault> {
        if self.input_job.is_some() {
            return Ok(());
        }
        if self.inputs.advance() && self.state.is_some() {
            self.times.watermark = self.inputs.watermark();
            self.worker.run.mark_dirty();
        }
        self.release_epochs(if is_at_barrier || self.finishing.is_some() { u64::MAX } else { self.inputs.frontier() });
        if self.input_job.is_none() && self.chore_job.is_none() {
            let mark = self.output_mark()?;
            self.worker.announce(self.inputs.frontier(), mark);
        }
        Ok(())
    }

    fn output_mark(&self) -> Result<Mark, Fault> {
        let before_timers = self.next_timer(TimeDomain::Event)?.map(|at| Some(at.saturating_sub(1)));
        let inherited =
            [before_timers, self.stash.watermark()].into_iter().flatten().fold(self.inputs.mark(), Mark::held_to);
        let Some(stamper) = &self.worker.stamper else { return Ok(inherited) };
        let inherits = |stream| self.worker.wiring().timed_streams[stream] && stamper.field(stream).is_none();
        let any_inherits = (0..self.worker.spec().streams.len()).any(inherits);
        Ok(if any_inherits { Mark::meet([stamper.mark(), inherited].into_iter()) } else { stamper.mark() })
    }

    fn report_load(&mut self) -> Result<(), Fault> {
        let uncommitted = self.state.as_ref().map_or(0, |state| state.uncommitted_bytes());
        let is_pressed = uncommitted > self.max_uncommitted_bytes
            || self.outbox.is_full(self.input_appetite.items())
            || self.worker.has_many_dead_letters();
        let looping = if self.worker.wiring().is_in_cycle { self.worker.mailbox().overflow_bytes() } else { 0 };
        let is_swamped =
            looping > 0 || self.stash.bytes > STASH_BYTES || self.holds.is_full() || self.outbox.has_inherited();
        self.worker.set(Condition::Pressed, is_pressed);
        self.worker.set(Condition::Swamped, is_swamped);
        self.worker.set(Condition::Holding, !self.holds.is_empty());
        self.worker.set(Condition::Stashing, self.stash.bytes > 0);
        self.worker.mailbox().set_appetite(self.input_appetite.items());
        if looping > MAX_LOOP_BYTES {
            let most = MAX_LOOP_BYTES >> 20;
            return Err(Fault::fatal(format!(
                "more than {most} MiB of tuples are going round its loop; make sure that they leave it"
            )));
        }
        Ok(())
    }

    fn appetite(&mut self, kind: Kind) -> &mut Appetite {
        if kind.has_tuples() { &mut self.input_appetite } else { &mut self.chore_appetite }
    }
}
