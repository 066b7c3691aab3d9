//! Runs a graph: tasks, groupings, acking, epochs, event time and commits.
//!
//! Each task is a loop over its mailbox that makes one call at a time. One coordinator asks the
//! tasks for snapshots, commits them, and leads the end of input. The engine knows spouts, bolts,
//! the store and the clock only by their traits. `docs/architecture.md` explains the protocols.

mod acking;
mod assembly;
mod bolt;
mod coordinator;
mod counters;
mod cpu;
pub mod dead_letters;
mod environment;
mod epochs;
mod flow;
mod metrics;
mod patience;
mod run;
mod spout;
mod spread;
mod status;
mod stored;
mod tap;
mod time;
mod topology;
mod worker;

pub use cpu::{Cores, CpuAccount, CpuShare};
pub use environment::{DeadLetterOutlet, Environment};
pub use metrics::{ComponentMetrics, EdgeMetrics, Metrics, TaskMetrics, Totals};
pub use spread::{Replica, Spread, Transport, task_homes};
pub use status::{ComponentStatus, Outcome, Status};
pub use stored::admin;
pub use topology::{Topology, rehearse};
