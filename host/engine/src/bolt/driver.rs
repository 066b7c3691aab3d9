//! Makes one call for a job, and decides what its result means.

use std::{borrow::Cow, sync::atomic::Ordering::Relaxed};

use arashi_model::{Call, Effects, Event, Fault, FaultKind, Guarantee, Keyed, Keys, Operator, TimeDomain, Tuples};
use tokio::time::Instant;

use super::{
    Bolt,
    blame::Ruling,
    job::{Items, Job, Kind, Search},
};
use crate::Outcome;

const OUTPUT_BUDGET: usize = 1 << 20;

/// What one call was given.
pub struct Offer<'a> {
    pub kind: Kind,
    pub items: Cow<'a, Items>,
    pub keys: Option<Keys>,
    pub first_id: u64,
    pub is_last_attempt: bool,
}

/// What one call did for its job.
enum Step {
    /// This many items are dealt with. The next one may have failed.
    Consumed(usize, Option<Fault>),
    /// It only showed that these items are not to blame.
    Probed,
    /// A tick or a finish has more to emit.
    Again,
    Failed(Fault),
}

impl Bolt {
    pub(super) async fn work_on(&mut self, job: &mut Job) -> Result<(), Outcome> {
        let mut operator = self.take_instance().await?;
        job.search.has_fresh_instance |= std::mem::take(&mut self.is_fresh);
        let size = job.search.next_size().unwrap_or(if job.kind == Kind::Epochs {
            usize::MAX
        } else {
            self.appetite(job.kind).items()
        });
        let (started, size) = (Instant::now(), size.min(job.left()));
        let mut offer = self.offer(job, size);
        let result = self.call(operator.as_mut(), &mut offer, job.done).await;
        let (took, offered, is_last_attempt) = (started.elapsed(), offer.items.len(), offer.is_last_attempt);
        operator.take_restarts().iter().for_each(|reason| self.worker.count_restart(reason));
        self.instance = Some(operator);
        let step = match result {
            Ok(effects) if job.kind == Kind::Epochs => {
                match effects.failures.last().filter(|(_, it)| it.kind != FaultKind::Invalid) {
                    Some((_, fault)) => Step::Failed(fault.clone()),
                    None if size < job.left() && offered == size => Step::Probed,
                    None => self.conclude(&offer, effects)?,
                }
            }
            Ok(effects) => self.conclude(&offer, effects)?,
            Err(fault) => Step::Failed(fault),
        };
        drop(offer);
        if let (Step::Consumed(consumed, _), true) = (&step, job.kind.has_tuples()) {
            self.worker.meter().time_call(took, *consumed);
        }
        match step {
            Step::Probed => job.search.on_probe(offered),
            Step::Again => job.search.on_page(),
            Step::Failed(fault) => return self.on_failure(job, offered, fault, is_last_attempt),
            Step::Consumed(consumed, None) => {
                self.advance(job, consumed);
                self.appetite(job.kind).after_call(offered, consumed, took);
            }
            Step::Consumed(consumed, Some(fault)) => {
                self.advance(job, consumed);
                return self.on_failure(job, 1, fault, is_last_attempt);
            }
        }
        self.worker.stop_waiting();
        Ok(())
    }

    /// The fault lies among the first `suspects` items that are left of the job.
    fn on_failure(&mut self, job: &mut Job, suspects: usize, fault: Fault, was_told: bool) -> Result<(), Outcome> {
        let is_fair = std::mem::take(&mut job.search.has_fresh_instance) || fault.kind != FaultKind::Crashed;
        match fault.kind {
            FaultKind::Fatal | FaultKind::Closed => return Err(self.worker.halt(fault)),
            FaultKind::Unavailable => {
                // If it is memory that is short, less may fit.
                self.appetite(job.kind).halve(suspects);
                job.search.not_before = Some(self.worker.wait_for(&fault));
                return Ok(());
            }
            FaultKind::Crashed => {
                self.appetite(job.kind).halve(suspects);
                self.discard_instance(&fault, job.search.next_size().is_none())?;
            }
            FaultKind::Invalid | FaultKind::Retry => {}
        }
        self.worker.stop_waiting();
        self.worker.counters().streak.refresh();
        if job.kind == Kind::Epochs && job.halve_epochs() {
            return Ok(());
        }
        let Some(nth) = job.search.on_failure(suspects).filter(|_| is_fair) else { return Ok(()) };
        if self.blame(job, nth, &fault, was_told)? == Ruling::Gone {
            match nth {
                0 => self.advance(job, 1),
                _ => job.remove(nth),
            }
            job.search = Search::default();
        }
        Ok(())
    }

    fn offer<'a>(&mut self, job: &'a Job, size: usize) -> Offer<'a> {
        let items = job.items.slice(job.done..job.done + size);
        let settings = &self.worker.run.graph.settings;
        let attempt = || {
            let root = Some(items.tags.roots[0]).filter(|root| root.is_tree());
            let of_tree = root.and_then(|root| self.worker.run.with_ledger(|ledger| ledger.attempt(root)));
            of_tree.map_or(job.search.attempts + 1, |attempt| attempt.unwrap_or(0))
        };
        let is_last_attempt = size == 1
            && job.kind != Kind::Epochs
            && (settings.guarantee == Guarantee::BestEffort || attempt() >= settings.max_attempts);
        let first_id = self.next_id;
        self.next_id += size as u64;
        Offer { kind: job.kind, items, keys: None, first_id, is_last_attempt }
    }

    /// `done` is how many items of the job came before these.
    async fn call(
        &mut self,
        operator: &mut dyn Operator,
        offer: &mut Offer<'_>,
        done: usize,
    ) -> Result<Effects, Fault> {
        if let (Some(state), Some(keys)) = (&self.state, &offer.items.keys) {
            let keys = state.load(keys)?;
            if keys.indices.len() < offer.items.len() {
                offer.items = Cow::Owned(offer.items.slice(0..keys.indices.len()).into_owned());
            }
            offer.keys = Some(keys);
        }
        let (items, tuples) = (&*offer.items, self.tuples(offer));
        let series;
        let event = match offer.kind {
            Kind::Tuples => Event::Tuples(tuples[0]),
            Kind::Epochs => Event::Epochs(&tuples),
            Kind::Deliver { series: task, first } => {
                series = self.series_name(task);
                Event::Deliver { tuples: tuples[0], series: &series, first: first + done as u64 }
            }
            Kind::Timers => Event::Timers(&items.timers),
            Kind::TickKeys => Event::TickKeys,
            Kind::Tick => Event::Tick,
            Kind::FinishKeys => Event::FinishKeys,
            Kind::Finish => Event::Finish,
        };
        // At the end of input, timers fire that the watermark will never reach.
        let last_timer = items.timers.last().filter(|timer| timer.domain == TimeDomain::Event).map(|timer| timer.at);
        let call = Call {
            event,
            keyed: offer.keys.as_ref().zip(self.state.as_ref()).map(|(keys, state)| Keyed { keys, state }),
            now: self.worker.run.now(),
            watermark: self.inputs.watermark().max(last_timer),
            epoch: items.tags.newest_epoch,
            output_budget: OUTPUT_BUDGET.min(self.worker.run.graph.settings.queue_bytes),
            last_attempt: offer.is_last_attempt,
            has_stable_numbers: matches!(offer.kind, Kind::Deliver { series: Some(_), .. }),
            committed: None,
        };
        let calls = &self.worker.counters().streak.calls;
        calls.fetch_add(1, Relaxed);
        let result = operator.call(call).await;
        calls.fetch_sub(1, Relaxed);
        result
    }

    fn tuples<'a>(&self, offer: &'a Offer<'_>) -> Vec<Tuples<'a>> {
        let tags = &offer.items.tags;
        let tuples = offer.items.spans().map(|(input, batch, span)| {
            let timed = if self.worker.wiring().inputs[input].is_timed { span.clone() } else { 0..0 };
            Tuples {
                input,
                batch,
                times: tags.times.get(timed.clone()).unwrap_or_default(),
                late: tags.late.get(timed).unwrap_or_default(),
                epochs: tags.epochs.get(span.clone()).unwrap_or_default(),
                first_id: offer.first_id + span.start as u64,
            }
        });
        tuples.collect()
    }

    /// Rows that were committed keep their series from run to run. Others belong to this run alone.
    fn series_name(&self, committed_by: Option<u64>) -> String {
        let task = &self.worker.task;
        match committed_by {
            Some(index) => format!("{:016x}/{}/{index}", self.identity.lineage, task.component),
            None => format!("{:016x}/{}/{}", self.identity.run, task.component, task.index),
        }
    }

    fn conclude(&mut self, offer: &Offer<'_>, mut effects: Effects) -> Result<Step, Outcome> {
        let retry = effects.failures.pop_if(|(_, fault)| fault.kind != FaultKind::Invalid).map(|(_, fault)| fault);
        effects.consumed -= usize::from(retry.is_some());
        if let Err(fault) = self.admit(offer, &effects).and_then(|()| self.write_state(offer, &mut effects)) {
            return Ok(Step::Failed(fault));
        }
        let is_again = effects.again && matches!(offer.kind, Kind::Tick | Kind::Finish) && retry.is_none();
        let consumed = effects.consumed;
        self.apply(offer, effects)?;
        Ok(if is_again { Step::Again } else { Step::Consumed(consumed, retry) })
    }

    fn advance(&mut self, job: &mut Job, count: usize) {
        let from = job.done;
        job.done += count;
        job.search.on_progress(count);
        match (job.kind, &job.items.keys) {
            _ if count == 0 => {}
            (Kind::Deliver { series: Some(series), first }, _) => {
                self.outbox.on_delivered(series, first + job.done as u64, job.left() == 0);
            }
            (Kind::FinishKeys, Some(keys)) => self.on_keys_finished(keys, from..job.done),
            (Kind::Finish, _) => self.on_task_finished(),
            (Kind::Tick, _) => self.ticker.iter_mut().for_each(|ticker| ticker.on_ticked()),
            _ => {}
        }
    }
}
