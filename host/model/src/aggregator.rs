//! Aggregators, built in or from plugins. See `wit/aggregator.wit`.

use async_trait::async_trait;

use crate::{Batch, Column, Fault, Task};

#[async_trait]
pub trait AggregatorFactory: Send + Sync {
    async fn open(&self, task: &Task) -> Result<Box<dyn Aggregator>, Fault>;
}

/// Accumulators are a column with one row for each group, null where a group has seen nothing.
/// A plugin's are `bytes`.
#[async_trait]
pub trait Aggregator: Send {
    /// Adds row `n` of `tuples` to the accumulator `groups[n]`, in order.
    async fn add(&mut self, accumulators: &Column, groups: &[u32], tuples: &Batch) -> Result<Column, Fault>;

    /// As `add`, with other accumulators in place of tuples. Only for one that `combines`.
    async fn merge(&mut self, accumulators: &Column, groups: &[u32], others: &Column) -> Result<Column, Fault>;

    /// Any number of rows for each accumulator, and the group of each, never decreasing.
    async fn result(&mut self, accumulators: &Column) -> Result<(Batch, Vec<u32>), Fault>;
}
