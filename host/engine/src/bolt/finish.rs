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
    /// For each clock, the last timer to fire. A plugin that always sets one more must still end.
    horizons: [Option<i64>; 2],
    /// The clocks whose timers all fire, however far off.
    is_flushed: [bool; 2],
    walk: Option<KeyWalk>,
    is_called: bool,
}

impl Finishing {
    /// The timers of built-in steps, such as a window's, are followed to their end.
    pub fn on_timer_set(&mut self, timer: Timer) {
        let clock = timer.domain as usize;
        if self.is_flushed[clock] && timer.tag > u32::MAX.into() {
            self.horizons[clock] = self.horizons[clock].max(Some(timer.at));
        }
    }
}

impl Bolt {
    pub(super) fn begin_finish(&mut self, FinishOrder { round }: FinishOrder) {
        let features = self.worker.spec().features;
        let is_flushed = [round.is_some() && features.flushes_timers, round.is_some()];
        let clocks = [Some(self.worker.run.now()), self.inputs.watermark()];
        let horizon = |clock: usize| clocks[clock].max(self.times.timers[clock].filter(|_| is_flushed[clock]));
        let earlier = std::mem::take(&mut self.finished);
        let begun = earlier.keys.into_iter().filter(|(_, finished)| Some(finished.round) == round);
        let after = begun.map(|(group, finished)| (group as u16, finished.key)).collect();
        self.finishing = Some(Finishing {
            round,
            horizons: [0, 1].map(horizon),
            is_flushed,
            walk: (round.is_some() && features.finish_keys).then(|| KeyWalk::new(self.groups.clone(), after)),
            is_called: round.is_none() || earlier.task_round == round,
        });
    }

    pub(super) fn next_of_finish(&mut self) -> Result<Option<Job>, Fault> {
        let Some(horizons) = self.finishing.as_ref().map(|finishing| finishing.horizons) else { return Ok(None) };
        for domain in [TimeDomain::Event, TimeDomain::Processing] {
            if let Some(job) = self.due_timers(domain, horizons[domain as usize])? {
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
