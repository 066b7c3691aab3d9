//! What a component's tasks share.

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

use crate::{ComponentStatus, Totals};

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
    pub last_restart_reason: Mutex<Option<String>>,
    pub streak: Streak,
    /// It has had input since the coordinator last looked, so its `finish` is due again.
    pub is_touched: AtomicBool,
    pub log: Arc<Log>,
    pub plugin_metrics: Arc<PluginMetrics>,
}

impl Counters {
    pub fn new(log: Log) -> Self {
        Self {
            last_restart_reason: Mutex::default(),
            streak: Streak::default(),
            is_touched: AtomicBool::new(false),
            log: Arc::new(log),
            plugin_metrics: Arc::default(),
        }
    }

    pub fn status(&self, name: &str, tasks: usize, totals: Totals) -> ComponentStatus {
        let Totals { executed, emitted, acked, failed, replayed, late, dead_letters, dropped, restarts, .. } = totals;
        ComponentStatus {
            name: name.to_owned(),
            tasks,
            executed,
            emitted,
            acked,
            failed,
            replayed,
            late,
            dead_letters,
            dropped,
            restarts,
            last_restart_reason: self.last_restart_reason.lock().clone(),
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
