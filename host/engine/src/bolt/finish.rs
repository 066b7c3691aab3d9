//! A task's part in the end of input: its timers, then each of its keys, then `finish` itself.
//!
//! Progress is committed by key group, with the output that it gave, so a finish that a crash cut
//! short goes on where it was, at any parallelism.

use std::{collections::BTreeMap, ops::Range};

use arashi_model::{Column, Fault, TimeDomain, Timer, key};

use super::{
    Bolt,
    job::{Job, Kind},
    walk::KeyWalk,
};
use crate::{
    run::FinishOrder,
    stored::{self, FinishedKeys},
};

/// What earlier runs had finished, of this task's share.
#[derive(Default)]
pub struct Finished {
    pub keys: BTreeMap<u64, FinishedKeys>,
    pub task_round: Option<u64>,
}

pub struct Finishing {
    round: Option<u64>,
    clocks: [Clock; 2],
    walk: Option<KeyWalk>,
    is_called: bool,
}

#[derive(Clone, Copy)]
pub struct Clock {
    domain: TimeDomain,
    /// The last timer to fire. A plugin that always sets one more must still end.
    pub horizon: Option<i64>,
    /// Its timers fire even if they are not due.
    is_flushed: bool,
}

impl Bolt {
    pub(super) fn closing_clock(&self, domain: TimeDomain, now: Option<i64>, is_flushed: bool) -> Clock {
        let latest = self.times.timers[domain as usize].filter(|_| is_flushed);
        Clock { domain, horizon: now.max(latest), is_flushed }
    }

    /// The timers of built-in steps, such as a window's, are followed to their end.
    pub(super) fn on_timer_set(&mut self, timer: Timer) {
        let clocks = self.finishing.iter_mut().flat_map(|finishing| &mut finishing.clocks).chain(&mut self.early_end);
        for clock in clocks.filter(|clock| clock.domain == timer.domain) {
            if clock.is_flushed && timer.tag > u32::MAX.into() {
                clock.horizon = clock.horizon.max(Some(timer.at));
            }
        }
    }

    pub(super) fn begin_finish(&mut self, FinishOrder { round }: FinishOrder) {
        let features = self.worker.spec().features;
        let clocks = [
            self.closing_clock(TimeDomain::Event, self.inputs.watermark(), round.is_some()),
            self.closing_clock(
                TimeDomain::Processing,
                Some(self.worker.run.now()),
                round.is_some() && features.flushes_timers,
            ),
        ];
        let earlier = std::mem::take(&mut self.finished);
        let begun = earlier.keys.into_iter().filter(|(_, finished)| Some(finished.round) == round);
        let after = begun.map(|(group, finished)| (group as u16, finished.key)).collect();
        self.finishing = Some(Finishing {
            round,
            clocks,
            walk: (round.is_some() && features.finish_keys).then(|| KeyWalk::new(self.groups.clone(), after)),
            is_called: round.is_none() || earlier.task_round == round,
        });
    }

    pub(super) fn next_of_finish(&mut self) -> Result<Option<Job>, Fault> {
        let Some(clocks) = self.finishing.as_ref().map(|finishing| finishing.clocks) else { return Ok(None) };
        for Clock { domain, horizon, .. } in clocks {
            if let Some(job) = self.due_timers(domain, horizon)? {
                return Ok(Some(job));
            }
        }
        let Some(finishing) = &mut self.finishing else { return Ok(None) };
        if let (Some(walk), Some(state)) = (&mut finishing.walk, &self.state)
            && let Some(keys) = walk.next_page(state.as_ref(), self.chore_appetite.items())?
        {
            return Ok(Some(self.chore(Kind::FinishKeys, Some(keys))));
        }
        if !std::mem::replace(&mut finishing.is_called, true) {
            return Ok(Some(self.chore(Kind::Finish, None)));
        }
        self.finishing = None;
        Ok(None)
    }

    pub(super) fn on_keys_finished(&mut self, keys: &Column, rows: Range<usize>) {
        let Some(round) = self.finishing.as_ref().and_then(|finishing| finishing.round) else { return };
        let groups: Vec<(u16, usize)> = rows.map(|row| (key::group(keys.raw(row)), row)).collect();
        for &(group, last) in groups.chunk_by(|a, b| a.0 == b.0).filter_map(<[_]>::last) {
            let record = self.worker.key(stored::Kind::FinishedKeys).number(group.into());
            self.worker.snapshot.records.put(record, &FinishedKeys { round, key: keys.raw(last).to_vec() });
        }
    }

    pub(super) fn on_task_finished(&mut self) {
        if let Some(round) = self.finishing.as_ref().and_then(|finishing| finishing.round) {
            let record = self.worker.key(stored::Kind::FinishedTask).number(self.worker.task.index as u64);
            self.worker.snapshot.records.put(record, &round);
        }
    }
}
