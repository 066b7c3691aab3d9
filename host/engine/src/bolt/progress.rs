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
            let mark = self.output_mark()?;
            self.worker.announce(self.inputs.frontier(), mark);
        }
        Ok(())
    }

    fn output_mark(&self) -> Result<Mark, Fault> {
        let before_timers = self.next_timer(TimeDomain::Event)?.map(|at| Some(at.saturating_sub(1)));
        let holds = [before_timers, self.stash.watermark()].into_iter().flatten();
        let inherited = holds.fold(self.inputs.mark(), Mark::held_to);
        let Some(stamper) = &self.worker.stamper else { return Ok(inherited) };
        let inherits = |stream| self.worker.wiring().timed_streams[stream] && stamper.field(stream).is_none();
        let any_inherits = (0..self.worker.spec().streams.len()).any(inherits);
        Ok(if any_inherits { Mark::meet([stamper.mark(), inherited].into_iter()) } else { stamper.mark() })
    }
}
