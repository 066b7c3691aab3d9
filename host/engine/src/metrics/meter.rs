//! What one task measures of itself.

use std::{sync::Arc, time::Duration};

use arashi_model::{Histogram, Lag, MemoryBudget};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{TaskMetrics, Totals};
use crate::counters::Counter;

/// A task is always in one of these. See [`Totals`].
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Phase {
    Busy,
    Blocked,
    Waiting,
    #[default]
    Idle,
}

#[derive(Default)]
pub struct Meter {
    pub executed: Counter,
    pub emitted: Counter,
    pub failed: Counter,
    pub replayed: Counter,
    pub late: Counter,
    pub dead_letters: Counter,
    pub dropped: Counter,
    pub restarts: Counter,
    pub cpu_nanoseconds: Arc<Counter>,
    pub plugin_memory: Arc<MemoryBudget>,
    rest: Mutex<Rest>,
}

#[derive(Default)]
struct Rest {
    phase: Phase,
    since: Option<Instant>,
    /// By phase, until `since`.
    spent: [Duration; 4],
    execute_seconds: Histogram,
    complete_seconds: Histogram,
    state_bytes: usize,
    watermark: Option<i64>,
    lag: Option<Lag>,
}

impl Rest {
    fn catch_up(&mut self) {
        let now = Instant::now();
        self.spent[self.phase as usize] += self.since.replace(now).map_or(Duration::ZERO, |since| now - since);
    }
}

impl Meter {
    pub fn enter(&self, phase: Phase) {
        let mut rest = self.rest.lock();
        if rest.phase != phase {
            rest.catch_up();
            rest.phase = phase;
        }
    }

    pub fn time_call(&self, took: Duration, tuples: usize) {
        if tuples > 0 {
            self.rest.lock().execute_seconds.observe(took.as_secs_f64() / tuples as f64, tuples as u64);
        }
    }

    pub fn count_acked(&self, took: Duration, roots: usize) {
        self.rest.lock().complete_seconds.observe(took.as_secs_f64(), roots as u64);
    }

    pub fn set_levels(&self, state_bytes: usize, watermark: Option<i64>, lag: Option<Lag>) {
        let rest = &mut *self.rest.lock();
        (rest.state_bytes, rest.watermark, rest.lag) = (state_bytes, watermark, lag);
    }

    /// Adds its latencies to its component's.
    pub fn add_to(&self, execute_seconds: &mut Histogram, complete_seconds: &mut Histogram) {
        let rest = self.rest.lock();
        execute_seconds.merge(&rest.execute_seconds);
        complete_seconds.merge(&rest.complete_seconds);
    }

    pub fn read(&self) -> TaskMetrics {
        let mut rest = self.rest.lock();
        rest.catch_up();
        let [busy, blocked, waiting, _] = rest.spent;
        let totals = Totals {
            executed: self.executed.get(),
            emitted: self.emitted.get(),
            acked: rest.complete_seconds.count,
            failed: self.failed.get(),
            replayed: self.replayed.get(),
            late: self.late.get(),
            dead_letters: self.dead_letters.get(),
            dropped: self.dropped.get(),
            restarts: self.restarts.get(),
            busy,
            blocked,
            waiting,
            cpu: Duration::from_nanos(self.cpu_nanoseconds.get()),
        };
        TaskMetrics {
            totals,
            queue_bytes: 0,
            state_bytes: rest.state_bytes as u64,
            plugin_bytes: self.plugin_memory.used() as u64,
            watermark: rest.watermark,
            lag: rest.lag,
        }
    }
}
