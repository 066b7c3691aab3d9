//! An instance's side of profiling: it is interrupted at every tick, and still yields once a slice.

use std::sync::{Arc, Weak, atomic::Ordering::Relaxed};

use wasmtime::WasmBacktrace;

use super::{CHANGES, RECORDINGS, Recording, Tasks};
use crate::{deadline::TICKS_PER_SLICE, ticker::Ticker};

pub struct Probe {
    /// None for an instance that only answers the catalog's questions.
    task: Option<Tasks>,
    ticker: Arc<Ticker>,
    changes_seen: u64,
    recordings: Vec<Weak<Recording>>,
    /// Of the slice, after the next interruption.
    ticks_left: u64,
}

impl Probe {
    pub fn new(task: Option<Tasks>, ticker: Arc<Ticker>) -> Self {
        Self { task, ticker, changes_seen: 0, recordings: Vec::new(), ticks_left: 0 }
    }

    /// Returns the ticks until its first interruption.
    pub fn begin_slice(&mut self) -> u64 {
        if self.changes_seen != CHANGES.load(Relaxed) {
            self.find_recordings();
        }
        let ticks = if self.is_sampling() { 1 } else { TICKS_PER_SLICE };
        self.ticks_left = TICKS_PER_SLICE - ticks;
        ticks
    }

    /// Returns the ticks until the next interruption, unless the slice is over.
    pub fn continue_slice(&mut self) -> Option<u64> {
        self.ticks_left = self.ticks_left.checked_sub(1)?;
        Some(1)
    }

    pub fn is_sampling(&self) -> bool {
        !self.recordings.is_empty()
    }

    pub fn record(&self, stack: &WasmBacktrace) {
        for recording in self.recordings.iter().filter_map(Weak::upgrade) {
            recording.samples.lock().add(stack.frames());
        }
    }

    #[cold]
    fn find_recordings(&mut self) {
        let all = RECORDINGS.lock();
        self.changes_seen = CHANGES.load(Relaxed);
        self.recordings.clear();
        for recording in all.iter().filter(|it| self.task.as_ref().is_some_and(|task| it.tasks.includes(task))) {
            recording.ticking.get_or_init(|| self.ticker.keep_awake());
            self.recordings.push(Arc::downgrade(recording));
        }
    }
}
