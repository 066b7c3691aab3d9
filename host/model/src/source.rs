//! Spouts, as the engine sees them.

use std::{any::Any, collections::BTreeMap, time::Duration};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{Batch, Column, Fault, Task};

/// How far each named partition has been read.
pub type Positions = BTreeMap<String, Vec<u8>>;

/// It is `Any` so that whoever has records to push can find the spout that takes them.
#[async_trait]
pub trait SourceFactory: Any + Send + Sync {
    /// `positions` has every partition of the spout, whichever task stored it.
    async fn open(&self, task: &Task, positions: &Positions) -> Result<Box<dyn Source>, Fault>;
}

/// After a fault the engine opens a new source, at the positions of the last good poll.
#[async_trait]
pub trait Source: Send {
    /// The partitions that this task reads, as far as it knows. One that it stops listing has ended.
    fn partitions(&self) -> Vec<String>;

    /// Where it begins, if that depends on when it was opened. The next commit stores these, polled or not.
    fn starts_at(&self) -> Positions {
        Positions::new()
    }

    /// Reads what is ready, never waiting for more: about `max_rows` at most. One poll is one epoch.
    async fn poll(&mut self, max_rows: usize) -> Result<Polled, Fault>;

    /// After [`Resume::WhenReady`], completes once a poll is worthwhile. It may be dropped at any point.
    async fn ready(&mut self) {}

    async fn settle(&mut self, _verdicts: Vec<Verdict>) -> Result<(), Fault> {
        Ok(())
    }

    /// A commit has made these positions durable. Those of other tasks' partitions may be out of date.
    fn on_committed(&mut self, _positions: &Positions) {}

    /// Follows [`Self::on_committed`] once it reads no more, when the process may be about to exit. It waits briefly.
    async fn flush(&mut self) {}

    /// Asked after polls: the partitions that are gone for good, whose positions need no longer be kept.
    fn take_forgotten(&mut self) -> Vec<String> {
        Vec::new()
    }

    /// Called in place of polls while the task is held up, for a source that learns its lag by polling.
    async fn refresh_lag(&mut self) {}

    /// How much this task has yet to read, if it knows without asking anyone.
    fn lag(&self) -> Option<Lag> {
        None
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Lag {
    Records(u64),
    Bytes(u64),
}

#[derive(Debug)]
pub struct Polled {
    pub chunks: Vec<Chunk>,
    pub resume: Resume,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resume {
    Now,
    After(Duration),
    WhenReady,
    Never,
}

/// What was read from one partition.
#[derive(Debug, Default)]
pub struct Chunk {
    /// Its name is stored, so it should not depend on the working directory or the parallelism.
    pub partition: String,
    pub position: Option<Vec<u8>>,
    pub outputs: Vec<SourceOutput>,
    pub rejects: Vec<Reject>,
}

#[derive(Debug, Default)]
pub struct SourceOutput {
    pub stream: usize,
    pub batch: Batch,
    /// On a direct stream, each row's target.
    pub targets: Vec<u32>,
    /// Each row's name in a [`Verdict`], for a source that hears acks.
    pub ids: Option<Column>,
    pub places: Places,
}

/// Where in their partition some rows were, for the origin of a dead letter.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Places {
    #[default]
    Unknown,
    /// Consecutive numbers in `unit`s, such as lines.
    Run {
        unit: String,
        first: u64,
    },
    Each {
        unit: String,
        numbers: Vec<u64>,
    },
}

/// A record that could not become a tuple.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reject {
    /// Such as `line 7`.
    pub place: String,
    /// The record, or its start.
    pub content: String,
    pub reason: String,
}

/// What became of some tuples of one partition.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    pub partition: String,
    /// Bytes, with no nulls.
    pub ids: Column,
    /// With none, the tuples were fully processed and committed.
    pub failure: Option<String>,
}
