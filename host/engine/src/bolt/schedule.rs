//! Decides what a bolt's task does next.

use arashi_model::{Fault, Guarantee};
use tokio::time::Instant;

use super::{
    Bolt,
    job::{Job, Kind},
};
use crate::{
    run::Condition,
    time::Stamper,
    worker::{Next, earliest},
};

/// Timers and ticks go before input, but may not starve it.
const MAX_CHORES_IN_A_ROW: u32 = 64;

pub enum Action {
    Snapshot,
    Work(Box<Job>),
    Pause(Next),
}

impl Bolt {
    pub(super) fn choose(&mut self, wants_snapshot: bool) -> Result<Action, Fault> {
        let is_exact = self.worker.run.guarantee() == Guarantee::ExactlyOnce;
        let is_at_barrier = wants_snapshot && is_exact && self.worker.mailbox().is_aligned();
        self.follow_inputs(is_at_barrier)?;
        self.report_load()?;
        let is_ready = !is_exact || (is_at_barrier && self.input_job.is_none());
        if wants_snapshot && is_ready && !self.worker.has_inherited_roots() {
            return Ok(Action::Snapshot);
        }
        let (is_blocked, is_pressed) = (self.is_blocked(), self.worker.run.any(Condition::Pressed));
        self.holds.run_clock(!is_blocked && !is_pressed && !self.worker.is_waiting());
        if is_blocked {
            return Ok(Action::Pause(Next::Block(None)));
        } else if self.worker.replay() {
            return Ok(Action::Pause(Next::Step));
        }
        let replay_at = self.worker.next_replay();
        let due = earliest([self.holds.next_deadline(), replay_at]);
        let has_news = self.find_work(is_pressed)?;
        let is_chore = self.is_turn_of_chore();
        let slot = if is_chore { &mut self.chore_job } else { &mut self.input_job };
        if let Some(job) = slot.take_if(|job| job.search.not_before.is_none_or(|until| until <= Instant::now())) {
            self.chores_in_a_row = if is_chore { self.chores_in_a_row.saturating_add(1) } else { 0 };
            return Ok(Action::Work(Box::new(job)));
        } else if let Some(job) = slot {
            return Ok(Action::Pause(Next::Wait(earliest([job.search.not_before, due]))));
        }
        let was_waiting = self.worker.is_waiting();
        self.worker.stop_waiting();
        Ok(Action::Pause(match (has_news || was_waiting, is_pressed) {
            (true, _) => Next::Step,
            (false, true) => Next::Block(due),
            (false, false) => {
                let idle_in = self.worker.stamper.as_ref().and_then(Stamper::next_idle);
                let until = earliest([due, self.next_chore_at()?, idle_in.map(|left| Instant::now() + left)]);
                if replay_at.is_some() { Next::Linger(until) } else { Next::Rest(until) }
            }
        }))
    }

    /// Fills the slots for jobs. Says whether it is worth looking again even if they stay empty.
    fn find_work(&mut self, is_pressed: bool) -> Result<bool, Fault> {
        if self.worker.run.is_draining() {
            self.chore_job.take_if(|job| job.kind == Kind::FinishKeys || job.may_be_endless());
            self.finishing = None;
        }
        let is_input_owed = self.chores_in_a_row >= MAX_CHORES_IN_A_ROW || is_searching(&self.input_job);
        if self.chore_job.is_none() {
            self.chore_job = match self.next_delivery() {
                None if !is_pressed && !is_input_owed => self.next_chore()?,
                delivery => delivery,
            };
        }
        if self.input_job.is_some() || !self.chore_job.as_ref().is_none_or(|job| is_input_owed && job.may_be_endless())
        {
            return Ok(true);
        }
        let has_news = self.take_input()?;
        if self.input_job.is_none() {
            self.chores_in_a_row = 0;
        }
        Ok(has_news || is_input_owed)
    }

    /// A job that is looking for an item to blame must have the new instance, so it goes first.
    fn is_turn_of_chore(&self) -> bool {
        let (Some(chore), Some(_)) = (&self.chore_job, &self.input_job) else { return self.chore_job.is_some() };
        let must_give_way = chore.may_be_endless() && self.chores_in_a_row >= MAX_CHORES_IN_A_ROW;
        is_searching(&self.chore_job) || !(must_give_way || is_searching(&self.input_job))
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
}

fn is_searching(job: &Option<Job>) -> bool {
    job.as_ref().is_some_and(|job| job.search.next_size().is_some())
}
