//! A run whose tasks are spread over several nodes, its *members*.
//!
//! Each member has the whole graph and runs some of its tasks. What tasks would share in memory, members tell
//! each other in notices, over links that deliver all of them in order or end the run.

mod duties;
mod hearing;
mod homes;
mod link;
mod measured;
mod notice;
mod peers;
mod pump;
mod seat;
mod taps;

use std::{sync::Arc, time::Duration};

use arashi_model::Fault;
use async_trait::async_trait;

pub use self::homes::task_homes;
pub(crate) use self::{
    duties::Duty,
    notice::{Consignment, Notice},
    peers::Peers,
    pump::Pump,
    seat::{LEADER, Seat},
};

/// One member's part in a spread run. All members start the same graph from the same commit, in any order.
pub struct Spread {
    /// Random, and the same on every member.
    pub id: u64,
    /// Their names. The first leads: it has the coordinator, and alone writes commits.
    pub members: Vec<String>,
    pub me: usize,
    /// The components whose tasks must all be on the first member.
    pub pinned: Vec<String>,
    pub transport: Box<dyn Transport>,
    pub replica: Arc<dyn Replica>,
    /// How long a member may be silent.
    pub patience: Duration,
}

/// Carries frames between the members of one run. It may lose, repeat or delay them, and the engine notices.
#[async_trait]
pub trait Transport: Send {
    fn max_frame_bytes(&self) -> usize;

    async fn send(&mut self, member: usize, frame: Vec<u8>);

    /// It may be dropped at any point, and then loses no frame.
    async fn receive(&mut self) -> Vec<u8>;
}

/// This member's copy of the store, which follows the leader's commits.
#[async_trait]
pub trait Replica: Send + Sync {
    /// Names the last commit that it has. It only grows.
    fn version(&self) -> u64;

    /// Returns once it has that version, or a later one.
    async fn catch_up(&self, version: u64) -> Result<(), Fault>;
}
