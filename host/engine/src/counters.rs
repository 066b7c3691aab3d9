//! What each component has done, shared by its tasks.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use arashi_model::{Log, PluginMetrics};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::ComponentStatus;

/// A streak that has not grown for this long no longer holds commits back.
const STREAK_FRESH_FOR: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, count: usize) {
        self.0.fetch_add(count as u64, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

pub struct Counters {
    pub executed: Counter,
    pub emitted: Counter,
    pub failed: Counter,
    pub replayed: Counter,
    pub late: Counter,
    pub dead_letters: Counter,
    pub dropped: Counter,
    restarts: Mutex<(u64, Option<String>)>,
    pub streak: Streak,
    /// It has had input since the coordinator last looked, so its `finish` is due again.
    pub is_touched: AtomicBool,
    pub log: Arc<Log>,
    pub plugin_metrics: Arc<PluginMetrics>,
}

impl Counters {
    pub fn new(log: Log) -> Self {
        let [executed, emitted, failed, replayed, late, dead_letters, dropped] = Default::default();
        Self {
            executed,
            emitted,
            failed,
            replayed,
            late,
            dead_letters,
            dropped,
            restarts: Mutex::default(),
            streak: Streak::default(),
            is_touched: AtomicBool::new(false),
            log: Arc::new(log),
            plugin_metrics: Arc::default(),
        }
    }

    pub fn count_restart(&self, reason: &str) {
        let mut restarts = self.restarts.lock();
        *restarts = (restarts.0 + 1, Some(reason.to_owned()));
    }

    pub fn status(&self, name: &str, tasks: usize, acked: u64) -> ComponentStatus {
        let (restarts, last_restart_reason) = self.restarts.lock().clone();
        ComponentStatus {
            name: name.to_owned(),
            tasks,
            executed: self.executed.get(),
            emitted: self.emitted.get(),
            acked,
            failed: self.failed.get(),
            replayed: self.replayed.get(),
            late: self.late.get(),
            dead_letters: self.dead_letters.get(),
            dropped: self.dropped.get(),
            restarts,
            last_restart_reason,
            log_lines_left_out: self.log.left_out(),
            metrics: self.plugin_metrics.read(),
        }
    }
}

/// The tuples that a component has given up on since its last success.
#[derive(Default)]
pub struct Streak {
    length: AtomicU64,
    last_failure: Mutex<Option<Instant>>,
    /// Calls under way, any of which may lengthen or end it.
    pub calls: AtomicUsize,
}

impl Streak {
    pub fn end(&self) {
        self.length.store(0, Relaxed);
    }

    /// Returns the new length.
    pub fn lengthen(&self) -> u64 {
        self.refresh();
        self.length.fetch_add(1, Relaxed) + 1
    }

    /// Something failed, though it may be tried again.
    pub fn refresh(&self) {
        *self.last_failure.lock() = Some(Instant::now());
    }

    pub fn may_grow(&self) -> bool {
        let is_fresh = || self.last_failure.lock().is_some_and(|at| at.elapsed() < STREAK_FRESH_FOR);
        self.length.load(Relaxed) > 0 && (self.calls.load(Relaxed) > 0 || is_fresh())
    }
}
