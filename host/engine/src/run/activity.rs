//! Knows when the whole topology is quiet.
//!
//! A task is made busy by whoever gives it work, while that giver is still busy. So the count of
//! busy tasks is zero only when nothing is queued, running or about to run.

use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering::SeqCst};

const RESTING: u8 = 0;
const BUSY: u8 = 1;
/// Busy, with news that it has not yet looked at.
const ROUSED: u8 = 2;

pub struct Activity {
    tasks: Vec<AtomicU8>,
    busy: AtomicUsize,
}

impl Activity {
    /// Only `own` of the tasks run here. The others stay roused without being counted, so rousing them does nothing.
    pub fn new(tasks: usize, own: usize) -> Self {
        Self { tasks: (0..tasks).map(|_| AtomicU8::new(ROUSED)).collect(), busy: AtomicUsize::new(own) }
    }

    /// Says whether the task may need waking.
    pub fn rouse(&self, task: usize) -> bool {
        self.enter(task, ROUSED) != ROUSED
    }

    /// The task is about to look at all its news.
    pub fn begin(&self, task: usize) {
        self.enter(task, BUSY);
    }

    /// Counts first, so that the task cannot rest again before it has been counted.
    fn enter(&self, task: usize, state: u8) -> u8 {
        self.busy.fetch_add(1, SeqCst);
        let before = self.tasks[task].swap(state, SeqCst);
        if before != RESTING {
            self.busy.fetch_sub(1, SeqCst);
        }
        before
    }

    /// The task found nothing to do. It stays busy if news came while it looked.
    pub fn rest(&self, task: usize) {
        if self.tasks[task].compare_exchange(BUSY, RESTING, SeqCst, SeqCst).is_ok() {
            self.busy.fetch_sub(1, SeqCst);
        }
    }

    pub fn is_quiet(&self) -> bool {
        self.busy.load(SeqCst) == 0
    }
}
