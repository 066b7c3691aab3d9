//! Passes a bolt's progress on, in epochs and in event time.

use arashi_model::{Fault, TimeDomain};

use super::Bolt;
use crate::time::Mark;

impl Bolt {
    /// Between jobs of input, takes in how far the inputs have got, and says how far the output has.
    pub(super) fn follow_inputs(&mut self, is_at_barrier: bool) -> Result<(), Fault> {
        if self.input_job.is_some() {
            return Ok(());
        }
        if self.inputs.advance() && self.state.is_some() {
            self.times.watermark = self.inputs.watermark();
            self.worker.run.mark_dirty();
        }
        self.release_epochs(if is_at_barrier || self.finishing.is_some() { u64::MAX } else { self.inputs.frontier() });
        if self.input_job.is_none() && self.chore_job.is_none() {
            let ends_early = self.inputs.mark().has_ended && self.worker.wiring().may_end_early;
            let flush = || self.closing_clock(TimeDomain::Event, None, true);
            self.early_end = ends_early.then(|| self.early_end.unwrap_or_else(flush));
            let mark = self.output_mark()?;
            self.worker.announce(self.inputs.frontier(), mark);
        }
        Ok(())
    }

    fn output_mark(&self) -> Result<Mark, Fault> {
        let timer = self.next_timer(TimeDomain::Event)?;
        let holds = [timer.map(|at| Some(at.saturating_sub(1))), self.stash.watermark()].into_iter().flatten();
        let mut inherited = holds.fold(self.inputs.mark(), Mark::held_to);
        if inherited.has_ended && timer.is_some_and(|at| self.early_end.is_none_or(|it| Some(at) <= it.horizon)) {
            // Its last windows are still to come, and later steps must wait for them.
            inherited = Mark::at(inherited.watermark);
        }
        let has_ended = inherited.has_ended && !self.keeps_rows()?;
        let Some(stamper) = &self.worker.stamper else { return Ok(Mark { has_ended, ..inherited }) };
        let mut own = stamper.mark();
        own.is_idle |= has_ended && self.early_end.is_some();
        let inherits = |stream| self.worker.wiring().timed_streams[stream] && stamper.field(stream).is_none();
        let any_inherits = (0..self.worker.spec().streams.len()).any(inherits);
        Ok(Mark { has_ended, ..if any_inherits { Mark::meet([own, inherited].into_iter()) } else { own } })
    }

    /// Whether rows wait for their epoch, or in a window that does not go by event time.
    fn keeps_rows(&self) -> Result<bool, Fault> {
        let has_windows = self.worker.spec().features.flushes_timers;
        Ok(self.stash.oldest_epoch().is_some() || (has_windows && self.next_timer(TimeDomain::Processing)?.is_some()))
    }
}
