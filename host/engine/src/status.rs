//! What a running topology reports, and how it ended.

use std::collections::BTreeMap;

use arashi_model::Reading;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    /// The input ended, every bolt finished, and all is committed and delivered.
    Finished,
    /// It was asked to stop, and all that it had read is committed.
    Drained,
    /// Whoever read its output has gone.
    Closed,
    /// It was stopped where it stood. The last commit holds.
    Aborted,
    /// It was spread over several nodes and lost touch with one, for this reason. The last commit holds.
    Severed(String),
    /// It could not go on, for this reason. The last commit holds.
    Halted(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Status {
    /// In the graph's order.
    pub components: Vec<ComponentStatus>,
    /// Commits made by this run.
    pub commits: u64,
    /// The newest epoch that is committed.
    pub epoch: u64,
    /// What it is waiting for, each with the component that waits.
    pub waiting: Vec<String>,
}

/// Exact counts for this run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ComponentStatus {
    pub name: String,
    pub tasks: usize,
    /// Tuples that it dealt with.
    pub executed: u64,
    pub emitted: u64,
    /// Roots of its own whose trees were completed; under `exactly-once`, that were committed.
    pub acked: u64,
    /// Attempts that failed here, timeouts included.
    pub failed: u64,
    /// Roots of its own that were sent again.
    pub replayed: u64,
    pub late: u64,
    pub dead_letters: u64,
    /// Tuples given up on under `best-effort`.
    pub dropped: u64,
    /// Instances that were replaced.
    pub restarts: u64,
    pub last_restart_reason: Option<String>,
    pub log_lines_left_out: u64,
    /// What its plugin measures for itself.
    pub metrics: BTreeMap<String, Reading>,
}

impl ComponentStatus {
    /// Adds the engine's counts of other tasks, or of an earlier run.
    pub fn add_counts(&mut self, other: &Self) {
        self.executed += other.executed;
        self.emitted += other.emitted;
        self.acked += other.acked;
        self.failed += other.failed;
        self.replayed += other.replayed;
        self.late += other.late;
        self.dead_letters += other.dead_letters;
        self.dropped += other.dropped;
        self.restarts += other.restarts;
        self.log_lines_left_out += other.log_lines_left_out;
    }
}
