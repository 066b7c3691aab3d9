//! What one query has been asked, and how long it took.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use arashi_model::{Histogram, PluginMetrics, Reading};
use parking_lot::Mutex;
use tokio::time::Instant;

pub(super) struct Meter {
    began: Instant,
    /// With how many of them failed.
    requests: Mutex<(Histogram, u64)>,
    /// Shared by all of its steps.
    pub plugin: Arc<PluginMetrics>,
}

#[derive(Debug)]
pub struct QueryReading {
    pub name: String,
    /// When its counts were zero.
    pub began: Instant,
    pub seconds: Histogram,
    pub failed: u64,
    pub plugin: BTreeMap<String, Reading>,
}

impl Meter {
    pub fn new() -> Self {
        Self { began: Instant::now(), requests: Mutex::default(), plugin: Arc::default() }
    }

    pub fn count(&self, took: Duration, has_failed: bool) {
        let (seconds, failed) = &mut *self.requests.lock();
        seconds.observe(took.as_secs_f64(), 1);
        *failed += u64::from(has_failed);
    }

    pub fn read(&self, name: &str) -> QueryReading {
        let (seconds, failed) = self.requests.lock().clone();
        QueryReading { name: name.to_owned(), began: self.began, seconds, failed, plugin: self.plugin.read() }
    }
}
