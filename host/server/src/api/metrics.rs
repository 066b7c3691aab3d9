//! What a topology is doing. Counts are exact, and are those of its latest run.

use std::collections::BTreeMap;

use arashi_model::Reading;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::TopologySummary;

/// Every topology of a tenant, in brief.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Overview {
    pub topologies: Vec<TopologyOverview>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TopologyOverview {
    #[serde(flatten)]
    pub summary: TopologySummary,
    pub activity: Activity,
    pub bottleneck: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct TopologyMetrics {
    /// How far back every `activity`, rate and latency reaches: a few seconds.
    pub window_seconds: f32,
    pub activity: Activity,
    /// The component that limits the topology's speed, if any does.
    pub bottleneck: Option<String>,
    pub commits: u64,
    pub commit_latency: Option<Latency>,
    /// How long the oldest work that is not committed has waited.
    pub commit_age_seconds: f32,
    /// State, positions, pending output and dead letters, on disk.
    pub stored_bytes: Option<u64>,
    /// Empty if it has not run since the server started.
    pub components: Vec<ComponentMetrics>,
    pub edges: Vec<EdgeMetrics>,
    pub queries: Vec<QueryMetrics>,
}

/// Of a task, a component or a whole topology, over a few seconds.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Activity {
    /// Tuples a second. For a topology, by its sinks.
    pub executed: f32,
    /// Tuples a second. For a topology, by its spouts.
    pub emitted: f32,
    /// Attempts a second.
    pub failed: f32,
    /// Dead letters and drops a second.
    pub given_up: f32,
    /// The share of the time, 0 to 1, that the busiest task was working or backing off. Near 1 it cannot keep up.
    pub capacity: f32,
    /// The share of the time that the most blocked task was held back by others.
    pub blocked: f32,
    pub cpu_cores: f32,
    /// The mean for one tuple.
    pub execute_seconds: Option<f32>,
    /// The mean from a root's emit to its ack.
    pub complete_seconds: Option<f32>,
    pub queue_bytes: u64,
    /// What is yet to be read, for spouts that count it in records.
    pub lag_records: Option<u64>,
    /// The same, for those that count it in bytes.
    pub lag_bytes: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ComponentMetrics {
    pub name: String,
    /// `spout`, `bolt` or `sink`.
    pub kind: String,
    pub tasks: usize,
    #[serde(flatten)]
    pub measures: Measures,
    pub execute_latency: Option<Latency>,
    pub complete_latency: Option<Latency>,
    /// The busiest task's tuples over the mean of all the tasks'. At 1 they share evenly.
    pub skew: Option<f32>,
    /// Only for the component that the request names.
    pub by_task: Vec<Measures>,
    /// What its plugin measures for itself, as in the status.
    #[schema(value_type = Object)]
    pub metrics: BTreeMap<String, Reading>,
}

/// Of a task, or of all of a component's.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Measures {
    pub activity: Activity,
    pub totals: Totals,
    /// State that is cached, or not yet committed.
    pub state_bytes: u64,
    pub plugin_bytes: u64,
    /// The oldest, in RFC 3339.
    pub watermark: Option<String>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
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
    pub busy_seconds: f64,
    pub blocked_seconds: f64,
    pub waiting_seconds: f64,
    pub cpu_seconds: f64,
}

/// In seconds. The mean is exact; a percentile is the bound of its bucket, in steps of 1, 2, 5.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Latency {
    pub mean: f32,
    pub p50: f32,
    pub p99: f32,
}

/// One subscription.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct EdgeMetrics {
    pub from: String,
    pub to: String,
    pub stream: String,
    pub grouping: String,
    pub by: Vec<String>,
    pub tuples: u64,
    /// Tuples a second.
    pub rate: f32,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct QueryMetrics {
    pub name: String,
    pub requests: u64,
    pub failed: u64,
    /// Requests a second.
    pub rate: f32,
    pub latency: Option<Latency>,
    /// What its plugins measure for themselves.
    #[schema(value_type = Object)]
    pub metrics: BTreeMap<String, Reading>,
}

/// The last hour, across revisions. It does not outlast the server's process.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct History {
    pub interval_seconds: u64,
    /// The oldest first.
    pub points: Vec<Point>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Point {
    /// The end of its interval, in seconds since 1970.
    pub at: i64,
    #[serde(flatten)]
    pub activity: Activity,
}
