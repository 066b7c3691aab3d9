//! How far a task's inputs have got, in epochs and in event time.

use super::Mark;
use crate::flow::{Mailbox, NodeWiring, Progress};

pub struct InputProgress {
    lanes: Vec<Lane>,
    /// Heard, but behind rows that are not yet dealt with.
    pending: Vec<(usize, Progress)>,
    frontier: u64,
    mark: Mark,
}

struct Lane {
    /// A back edge waits for this task, so this task cannot wait for it.
    counts: bool,
    is_timed: bool,
    progress: Progress,
}

impl InputProgress {
    /// `watermark` is the one that the last run had reached.
    pub fn new(mailbox: &Mailbox, wiring: &NodeWiring, watermark: Option<i64>) -> Self {
        let lanes = mailbox.lanes.iter().map(|lane| Lane {
            counts: !lane.is_back_edge,
            is_timed: wiring.inputs[lane.input].is_timed,
            progress: Progress::default(),
        });
        let mut inputs = Self { lanes: lanes.collect(), pending: Vec::new(), frontier: 0, mark: Mark::at(watermark) };
        inputs.meet();
        inputs
    }

    pub fn hear(&mut self, progress: Vec<(usize, Progress)>) {
        self.pending.extend(progress);
    }

    /// Takes in what was heard, and says whether the watermark moved.
    pub fn advance(&mut self) -> bool {
        let before = self.mark.watermark;
        if !self.pending.is_empty() {
            self.pending.drain(..).for_each(|(lane, progress)| self.lanes[lane].progress = progress);
            self.meet();
        }
        self.mark.watermark != before
    }

    fn meet(&mut self) {
        let lanes = self.lanes.iter().filter(|lane| lane.counts);
        self.frontier = lanes.clone().map(|lane| lane.progress.frontier).min().unwrap_or(u64::MAX);
        let met = Mark::meet(lanes.filter(|lane| lane.is_timed).map(|lane| lane.progress.mark));
        let has_ended = self.lanes.iter().all(|lane| lane.counts && lane.progress.mark.has_ended);
        self.mark = Mark { watermark: met.watermark.max(self.mark.watermark), has_ended, ..met };
    }

    pub fn frontier(&self) -> u64 {
        self.frontier
    }

    pub fn mark(&self) -> Mark {
        self.mark
    }

    pub fn watermark(&self) -> Option<i64> {
        self.mark.watermark
    }
}
