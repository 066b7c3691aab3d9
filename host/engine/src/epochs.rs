//! Numbers the spouts' polls.
//!
//! Where a step works on whole epochs, the spouts that feed it are *paced*: their nth batches share
//! a number, none runs far ahead, and a commit cuts them all after the same epoch.

use std::time::Duration;

use tokio::time::Instant;

/// A spout that has had too much pending for this long may be waiting for the very epoch that waits for it.
const LONGEST_STARVATION: Duration = Duration::from_secs(1);

/// How many epochs a paced spout may run ahead of another that has more to read.
const MAX_LEAD: u64 = 16;

pub struct Epochs {
    /// By task. Only those of spouts are used.
    readers: Vec<Reader>,
    paced: Vec<usize>,
    /// While draining, the last epoch to read.
    last: Option<u64>,
}

#[derive(Clone, Copy, Default)]
struct Reader {
    is_paced: bool,
    /// It has read all that it has of this epoch.
    done: u64,
    /// As `done`, counting a poll that is under way.
    claimed: u64,
    /// It has nothing to read, so it follows the others.
    is_resting: bool,
    /// Since when it has had too many open trees to read more.
    starved_since: Option<Instant>,
    /// The last epoch of the commit under way.
    cut: Option<u64>,
}

impl Epochs {
    pub fn new(tasks: usize, paced: Vec<usize>, done: u64) -> Self {
        let reader = |task| Reader { is_paced: paced.contains(&task), done, claimed: done, ..Reader::default() };
        Self { readers: (0..tasks).map(reader).collect(), paced, last: None }
    }

    /// The tasks that may be waiting for this one.
    pub fn peers(&self, task: usize) -> Vec<usize> {
        self.paced.iter().copied().filter(|&peer| peer != task && self.readers[task].is_paced).collect()
    }

    fn paced(&self) -> impl Iterator<Item = &Reader> {
        self.paced.iter().map(|&task| &self.readers[task])
    }

    fn newest(&self, of: impl Fn(&Reader) -> u64) -> u64 {
        self.paced().map(of).max().unwrap_or(0)
    }

    /// The epoch that a task is complete through.
    pub fn frontier(&mut self, task: usize) -> u64 {
        if self.readers[task].is_paced && self.readers[task].is_resting {
            let newest = self.newest(|reader| reader.done);
            (self.readers[task].done, self.readers[task].claimed) = (newest, newest);
        }
        self.readers[task].done
    }

    /// The epoch of a task's next poll, if it may poll. One that is paused polls only to catch up.
    pub fn claim(&mut self, task: usize, is_paused: bool) -> Option<u64> {
        let next = self.frontier(task) + 1;
        let reader = self.readers[task];
        let may_poll = match (reader.is_paced, reader.cut.or(self.last)) {
            (false, _) => !is_paused && self.last.is_none(),
            (true, Some(limit)) => next <= limit,
            (true, None) if is_paused => next <= self.newest(|reader| reader.done),
            (true, None) => self.paced().all(|other| other.is_resting || next <= other.done + MAX_LEAD),
        };
        if may_poll {
            self.readers[task] = Reader { claimed: next, is_resting: false, starved_since: None, ..reader };
        }
        may_poll.then_some(next)
    }

    pub fn starve(&mut self, task: usize) {
        self.readers[task].starved_since.get_or_insert_with(Instant::now);
    }

    /// Ends a poll. One that gave no rows has not used its number.
    pub fn release(&mut self, task: usize, has_rows: bool, has_more: bool) {
        let reader = &mut self.readers[task];
        reader.done += u64::from(has_rows);
        (reader.claimed, reader.is_resting) = (reader.done, !has_more);
    }

    /// Fixes the last epoch of a commit: the newest that any paced spout has begun.
    pub fn cut(&mut self) {
        let newest = self.newest(|reader| reader.claimed);
        self.paced.iter().for_each(|&task| self.readers[task].cut = Some(newest));
    }

    /// Whether a task has read its part of the commit. If so, it may go on.
    pub fn pass_cut(&mut self, task: usize) -> bool {
        let reader = &mut self.readers[task];
        reader.cut.take_if(|cut| reader.is_resting || reader.done >= *cut);
        reader.cut.is_none()
    }

    pub fn drain(&mut self) {
        self.last = self.last.or(Some(self.newest(|reader| reader.claimed)));
    }

    pub fn is_drained(&self, task: usize) -> bool {
        let reader = &self.readers[task];
        self.last.is_some_and(|last| !reader.is_paced || reader.is_resting || reader.done >= last)
    }

    /// Ends an epoch that no spout has a part in, to free the rows that timers have put in it.
    pub fn skip_one(&mut self) {
        let newest = self.newest(|reader| reader.done);
        let is_stuck = |reader: &Reader| reader.starved_since.is_some_and(|since| since.elapsed() > LONGEST_STARVATION);
        let is_level = |reader: &Reader| reader.done == newest && reader.claimed == newest;
        if self.paced().all(|reader| reader.is_resting || is_stuck(reader) || is_level(reader)) {
            for &task in &self.paced {
                (self.readers[task].done, self.readers[task].claimed) = (newest + 1, newest + 1);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(epochs: &mut Epochs, task: usize, is_paused: bool) -> Vec<u64> {
        std::iter::from_fn(|| epochs.claim(task, is_paused).inspect(|_| epochs.release(task, true, true)))
            .take(100)
            .collect()
    }

    #[test]
    fn a_paced_spout_waits_for_a_slower_one_but_not_for_a_resting_one() {
        let mut epochs = Epochs::new(2, vec![0, 1], 0);
        assert_eq!(read(&mut epochs, 0, false), (1..=MAX_LEAD).collect::<Vec<_>>());
        epochs.claim(1, false);
        epochs.release(1, false, false);
        assert_eq!(read(&mut epochs, 0, false).len(), 100);
        assert_eq!(epochs.frontier(1), MAX_LEAD + 100);
    }

    #[test]
    fn a_cut_takes_in_a_poll_under_way_and_even_a_paused_spout_catches_up() {
        let mut epochs = Epochs::new(2, vec![0, 1], 7);
        assert_eq!(epochs.claim(0, false), Some(8));
        epochs.cut();
        assert!(!epochs.pass_cut(1));
        assert_eq!(read(&mut epochs, 1, true), [8]);
        assert!(epochs.pass_cut(1));
    }
}
