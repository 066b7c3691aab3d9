//! Exact measurements of a run. Tasks keep their own, once for each call, and nothing is sampled.

mod commits;
mod meter;
mod read;

use std::{collections::BTreeMap, time::Duration};

use arashi_model::{Histogram, Kind, Lag, Reading};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

pub(crate) use self::{
    commits::CommitMeter,
    meter::{Meter, Phase},
};

#[derive(Clone, Debug, Default)]
pub struct Metrics {
    /// Tells one run from the next, whose totals start again from zero.
    pub run: u64,
    pub began: Option<Instant>,
    /// In the graph's order.
    pub components: Vec<ComponentMetrics>,
    pub edges: Vec<EdgeMetrics>,
    /// From asking for snapshots until they are durable.
    pub commit_seconds: Histogram,
    /// How long the oldest work that is not committed has waited.
    pub commit_age: Duration,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ComponentMetrics {
    pub name: String,
    pub kind: Kind,
    pub tasks: Vec<TaskMetrics>,
    /// For each tuple, its share of the call that it was in.
    pub execute_seconds: Histogram,
    /// For each root, the time from being emitted to being acked.
    pub complete_seconds: Histogram,
    pub plugin: BTreeMap<String, Reading>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct TaskMetrics {
    pub totals: Totals,
    pub queue_bytes: u64,
    /// Cached or not yet committed.
    pub state_bytes: u64,
    pub plugin_bytes: u64,
    pub watermark: Option<i64>,
    pub lag: Option<Lag>,
}

/// They only grow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    pub executed: u64,
    pub emitted: u64,
    pub acked: u64,
    pub failed: u64,
    pub replayed: u64,
    pub late: u64,
    pub dead_letters: u64,
    pub dropped: u64,
    pub restarts: u64,
    /// Working, or in line for a core.
    pub busy: Duration,
    /// Held back by others: a full queue, too much pending work, or a commit that must come first.
    pub blocked: Duration,
    /// Backing off, or waiting for something that is unavailable.
    pub waiting: Duration,
    pub cpu: Duration,
}

/// One subscription.
#[derive(Clone, Debug)]
pub struct EdgeMetrics {
    pub from: usize,
    pub to: usize,
    pub stream: String,
    pub grouping: &'static str,
    pub by: Vec<String>,
    pub tuples: u64,
}

impl Metrics {
    /// As it stands once its tasks are gone.
    pub(crate) fn at_rest(mut self) -> Self {
        for task in self.components.iter_mut().flat_map(|component| &mut component.tasks) {
            *task = TaskMetrics { totals: task.totals, watermark: task.watermark, ..TaskMetrics::default() };
        }
        Self { commit_age: Duration::ZERO, ..self }
    }
}

impl ComponentMetrics {
    pub fn totals(&self) -> Totals {
        self.tasks.iter().map(|task| task.totals).sum()
    }
}

impl Totals {
    pub fn since(self, earlier: Self) -> Self {
        self.combine(earlier, u64::saturating_sub, Duration::saturating_sub)
    }

    fn combine(self, other: Self, count: fn(u64, u64) -> u64, time: fn(Duration, Duration) -> Duration) -> Self {
        Self {
            executed: count(self.executed, other.executed),
            emitted: count(self.emitted, other.emitted),
            acked: count(self.acked, other.acked),
            failed: count(self.failed, other.failed),
            replayed: count(self.replayed, other.replayed),
            late: count(self.late, other.late),
            dead_letters: count(self.dead_letters, other.dead_letters),
            dropped: count(self.dropped, other.dropped),
            restarts: count(self.restarts, other.restarts),
            busy: time(self.busy, other.busy),
            blocked: time(self.blocked, other.blocked),
            waiting: time(self.waiting, other.waiting),
            cpu: time(self.cpu, other.cpu),
        }
    }
}

impl std::iter::Sum for Totals {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, next| sum.combine(next, u64::saturating_add, Duration::saturating_add))
    }
}
