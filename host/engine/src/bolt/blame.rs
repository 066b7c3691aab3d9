//! What becomes of an item that failed. This is where the three guarantees differ.

use arashi_model::{Fault, FaultKind, Guarantee, Level, TimerWrite, Type, Writes, json, key};
use tokio::time::Instant;

use super::{
    Bolt,
    job::{Items, Job, Kind},
};
use crate::{
    Outcome,
    acking::{Cause, Failed, Root},
    patience::back_off,
    stored::Tuple,
    worker::Casualty,
};

#[derive(PartialEq, Eq)]
pub enum Ruling {
    /// It is tried again, here and in order.
    Stays,
    /// It was given up on, or its root is sent again.
    Gone,
}

impl Bolt {
    /// Rules on the `nth` item that is left of a job, which failed alone.
    pub(super) fn blame(
        &mut self,
        job: &mut Job,
        nth: usize,
        fault: &Fault,
        was_told: bool,
    ) -> Result<Ruling, Outcome> {
        let (item, run) = (job.done + nth, self.worker.run.clone());
        let root = job.items.tags.roots[item];
        self.worker.meter().failed.add(1);
        job.search.attempts += 1;
        let last_of = match run.guarantee() {
            _ if fault.kind == FaultKind::Invalid => Some(1),
            // A step that wraps a bolt needs to know that a timer's attempt is the last.
            Guarantee::BestEffort if job.kind == Kind::Timers && !was_told => return Ok(Ruling::Stays),
            Guarantee::BestEffort => Some(1),
            Guarantee::AtLeastOnce if root.is_tree() => self.fail_tree(root, Cause::Tuple),
            _ if job.search.attempts >= run.graph.settings.max_attempts => Some(job.search.attempts),
            _ => {
                job.search.not_before = Some(Instant::now() + back_off(job.search.attempts));
                return Ok(Ruling::Stays);
            }
        };
        if let Some(attempts) = last_of {
            self.give_up(&job.items, item, fault, attempts)?;
        }
        self.cancel_timer(&job.items, item).map_err(|fault| self.worker.halt(fault))?;
        self.worker.meter().executed.add(usize::from(job.kind.has_tuples()));
        run.with_ledger(|ledger| ledger.ack(&[root]));
        run.mark_dirty();
        Ok(Ruling::Gone)
    }

    /// Has a tuple's roots sent again. If they have no attempt left, returns how many they had.
    fn fail_tree(&self, root: Root, cause: Cause) -> Option<u32> {
        match self.worker.run.with_ledger(|ledger| ledger.fail(root, cause, Instant::now())) {
            Some(Failed::Replayed) => None,
            Some(Failed::Exhausted(attempts)) => Some(attempts),
            None => Some(1),
        }
    }

    pub(super) fn give_up(&mut self, items: &Items, item: usize, fault: &Fault, attempts: u32) -> Result<(), Outcome> {
        let (task, root) = (&self.worker.task, items.tags.roots[item]);
        let casualty = match (items.spans().find(|(_, _, span)| span.contains(&item)), &items.keys) {
            (Some((input, batch, span)), keys) => {
                let batch = batch.slice(item - span.start..item - span.start + 1);
                let values = json::object(&task.inputs[input].fields, &batch, 0);
                let key = keys.as_ref().map(|keys| keys.raw(item).to_vec());
                let tuple = Tuple { batch, key, time: items.tags.times.get(item).copied() };
                Casualty {
                    values,
                    input: Some(input),
                    root,
                    origin: items.origin.as_deref().cloned(),
                    tuple: Some(tuple),
                }
            }
            (None, Some(keys)) => {
                let types: Vec<Type> = task.key.iter().map(|field| field.ty).collect();
                Casualty::new(json::object(&task.key, &key::decode(&keys.slice(item..item + 1), &types), 0), root)
            }
            (None, None) => Casualty::new("{}".to_owned(), root),
        };
        self.worker.give_up(casualty, &fault.message, attempts)
    }

    fn cancel_timer(&self, items: &Items, item: usize) -> Result<(), Fault> {
        let (Some(state), Some(keys), Some(&timer)) = (&self.state, &items.keys, items.timers.get(item)) else {
            return Ok(());
        };
        let writes = Writes { timers: vec![TimerWrite { key: 0, timer, set: false }], ..Writes::default() };
        state.apply(&state.load(&keys.slice(item..item + 1))?, &writes)
    }

    pub(super) fn fail_held(&mut self, held: Items, fault: Fault) -> Result<(), Outcome> {
        let cause = match fault.kind {
            FaultKind::Fatal | FaultKind::Closed => return Err(self.worker.halt(fault)),
            FaultKind::Invalid => None,
            FaultKind::Retry => Some(Cause::Tuple),
            FaultKind::Crashed => Some(Cause::Instance),
            FaultKind::Unavailable => Some(Cause::Outside),
        };
        self.worker.meter().failed.add(1);
        self.worker.counters().streak.refresh();
        // A held tuple that is in no tree has nobody to send it again.
        let root = held.tags.roots[0];
        if let Some(attempts) = cause.filter(|_| root.is_tree()).map_or(Some(1), |cause| self.fail_tree(root, cause)) {
            self.give_up(&held, 0, &fault, attempts)?;
        }
        self.worker.run.with_ledger(|ledger| ledger.ack(&[root]));
        self.worker.run.mark_dirty();
        Ok(())
    }

    pub(super) fn time_out_holds(&mut self) -> Result<(), Outcome> {
        let timeout = self.worker.run.graph.settings.timeout;
        while self.holds.next_deadline().is_some_and(|deadline| deadline <= Instant::now())
            && let Some(held) = self.holds.pop()
        {
            let reason =
                format!("timed out: it was held for {timeout:?} with no ack; ack it, extend it, or raise `timeout`");
            self.fail_held(held, Fault::retry(reason))?;
        }
        Ok(())
    }

    /// Throws away an instance that crashed, and with it all that it held.
    pub(super) fn discard_instance(&mut self, fault: &Fault, is_first: bool) -> Result<(), Outcome> {
        if self.sink_position.is_some() {
            // A new one would go back to that position, and only the last commit knows what came after.
            return Err(self.worker.halt(fault.clone()));
        }
        self.instance = None;
        self.worker.count_restart(&fault.message);
        // A search for the tuple to blame repeats its crash, and ends in a report of its own.
        if is_first {
            self.worker.task.log.write(
                Level::Warn,
                self.worker.task.index,
                &format!("replacing its instance: {fault}"),
            );
        }
        while let Some(held) = self.holds.pop() {
            self.fail_held(held, Fault::crashed(format!("the instance that held it was lost: {fault}")))?;
        }
        Ok(())
    }
}
