//! Turns the engine's totals into rates, an hour of history and Prometheus's text.

mod history;
pub mod prometheus;
mod report;
mod window;

use std::{sync::Arc, time::Duration};

use arashi_engine::Metrics;
use arashi_model::MemoryBudget;
use parking_lot::Mutex;
use tokio::time::Instant;

use self::{history::History, window::Window};
use crate::{api, query::QueryReading};

pub const HISTORY_INTERVAL: Duration = Duration::from_secs(10);
/// Rates reach back at least this far, however often they are asked for.
const SHORTEST_WINDOW: Duration = Duration::from_secs(2);

/// A topology's measurements at one moment.
#[derive(Debug)]
pub struct Sample {
    pub at: Instant,
    pub engine: Metrics,
    pub queries: Vec<QueryReading>,
    pub stored_bytes: Option<u64>,
}

/// Remembers enough of one topology's samples to give rates. It outlasts its runs.
pub struct Monitor(Mutex<Remembered>);

struct Remembered {
    /// Rates are taken since the older. The newer takes its place once it is old enough.
    baselines: [Option<Arc<Sample>>; 2],
    last_recorded: Option<Arc<Sample>>,
    history: History,
}

impl Monitor {
    pub fn new(memory: Arc<MemoryBudget>) -> Self {
        Self(Mutex::new(Remembered { baselines: [None, None], last_recorded: None, history: History::new(memory) }))
    }

    /// Gives each task's figures for the component `detailed`.
    pub fn report(&self, now: Sample, detailed: Option<&str>) -> api::TopologyMetrics {
        let now = Arc::new(now);
        let before = self.0.lock().baseline(&now);
        report::topology(&Window::new(before.as_deref(), &now), detailed)
    }

    /// The topology's activity, and its bottleneck.
    pub fn glance(&self, now: Sample) -> (api::Activity, Option<String>) {
        let now = Arc::new(now);
        let before = self.0.lock().baseline(&now);
        let (whole, components) = Window::new(before.as_deref(), &now).activities();
        (whole, window::bottleneck(&components).map(|index| now.engine.components[index].name.clone()))
    }

    /// To be called once in each [`HISTORY_INTERVAL`].
    pub fn record(&self, now: Sample) {
        let (now, remembered) = (Arc::new(now), &mut *self.0.lock());
        remembered.baseline(&now);
        let before = remembered.last_recorded.replace(now.clone());
        let (whole, components) = Window::new(before.as_deref(), &now).activities();
        remembered.history.push(&now.engine, whole, components);
    }

    /// Of one component, or of the whole topology.
    pub fn history(&self, component: Option<&str>) -> api::History {
        api::History { interval_seconds: HISTORY_INTERVAL.as_secs(), points: self.0.lock().history.points(component) }
    }
}

impl Remembered {
    fn baseline(&mut self, now: &Arc<Sample>) -> Option<Arc<Sample>> {
        let [older, newer] = &mut self.baselines;
        if newer.as_ref().is_none_or(|newer| now.at.saturating_duration_since(newer.at) >= SHORTEST_WINDOW) {
            *older = newer.replace(now.clone());
        }
        older.clone()
    }
}
