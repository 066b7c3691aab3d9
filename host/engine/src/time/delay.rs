//! Under `at-least-once`, holds a watermark back until the roots before it are complete, so that a
//! root that is sent again does not arrive late.

use std::collections::VecDeque;

use super::Mark;
use crate::acking::Ledger;

const MAX_WAITING: usize = 64;

pub struct Delay {
    /// The nodes whose roots can hold it back.
    nodes: Vec<usize>,
    /// Each with the sequence that it comes before.
    waiting: VecDeque<(u64, Mark)>,
    released: Mark,
}

impl Delay {
    pub fn new(nodes: Vec<usize>) -> Self {
        Self { nodes, waiting: VecDeque::new(), released: Mark::default() }
    }

    /// What a task whose own mark is `mark` may announce.
    pub fn pass(&mut self, mark: Mark, task: usize, ledger: &mut Ledger) -> Mark {
        if mark != self.waiting.back().map_or(self.released, |&(_, newest)| newest) {
            self.waiting.truncate(MAX_WAITING - 1);
            self.waiting.push_back((ledger.next_sequence(), mark));
        }
        let oldest_open = ledger.oldest_open(&self.nodes);
        while let Some((_, mark)) = self.waiting.pop_front_if(|(sequence, _)| *sequence <= oldest_open) {
            self.released = mark;
        }
        if !self.waiting.is_empty() {
            ledger.watch(task);
        }
        if self.waiting.is_empty() { self.released } else { Mark::at(self.released.watermark) }
    }
}
