//! Wires bolts and pipelines in whatever order their fields become known, so that the file's order means nothing.

use super::{Planner, bolt::Bolt, pipeline::Progress};
use crate::report::Checked;

pub enum Job<'d> {
    Bolt(Box<Bolt<'d>>),
    Pipeline(Box<Progress<'d>>),
}

impl Job<'_> {
    fn name(&self) -> &str {
        match self {
            Self::Bolt(bolt) => &bolt.component.name,
            Self::Pipeline(progress) => &progress.pipeline.name,
        }
    }
}

impl Planner<'_> {
    pub(super) fn run(&mut self, mut jobs: Vec<Job>) -> Checked<()> {
        self.scope.unfinished = jobs.iter().map(|job| job.name().to_owned()).collect();
        while !jobs.is_empty() {
            self.may_go_on()?;
            let next = jobs.iter().position(|job| self.awaited(job).is_none());
            let next = next.unwrap_or_else(|| self.deadlocked(&jobs));
            let is_finished = match &mut jobs[next] {
                Job::Bolt(bolt) => {
                    self.wire_bolt(bolt);
                    true
                }
                Job::Pipeline(progress) => self.advance(progress),
            };
            if is_finished {
                self.scope.unfinished.shift_remove_index(next);
                jobs.remove(next);
            }
        }
        self.may_go_on()
    }

    /// The position of the job that must get further before this one can.
    fn awaited(&self, job: &Job) -> Option<usize> {
        let name = match job {
            Job::Bolt(bolt) => bolt.component.inputs.iter().flatten().find_map(|it| self.scope.awaited(&it.source)),
            Job::Pipeline(progress) => self.awaited_by_step(progress),
        };
        self.scope.unfinished.get_index_of(name?)
    }

    /// A job that waits, in the end, for itself. Going on with it reports what it cannot find.
    fn deadlocked(&self, jobs: &[Job]) -> usize {
        (0..jobs.len()).fold(0, |job, _| self.awaited(&jobs[job]).unwrap_or(job))
    }
}
