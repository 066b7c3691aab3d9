//! Aggregates that keep nothing: the combiner before a shuffle, and the aggregate of each epoch.

use arashi_model::{
    Anchors, Batch, Call, Column, Distinct, Effects, Event, Fault, Operator, Output, Task, step::Aggregate,
};
use async_trait::async_trait;

use super::{
    Folder,
    folder::Folded,
    summary::{self, Summary},
};
use crate::{blame::Blame, grouping, plugin::Export, rows};

/// Rows have epochs only when a later step works by them. Otherwise it combines across epochs.
pub struct Combine {
    folder: Folder,
    distinct: Distinct,
}

impl Combine {
    pub async fn open(aggregate: Aggregate<Export>, task: &Task) -> Result<Self, Fault> {
        Ok(Self { folder: Folder::open(aggregate, false, task).await?, distinct: Distinct::default() })
    }
}

#[async_trait]
impl Operator for Combine {
    async fn call(&mut self, call: Call<'_>) -> Result<Effects, Fault> {
        let Event::Tuples(tuples) = call.event else { return Ok(Effects::consumed(call.items())) };
        let key = self.folder.key();
        let groups = grouping::by_key(&mut self.distinct, tuples.batch, &key, tuples.epochs);
        let mut parents = groups.first_rows;
        let empty = Column::nulls(self.folder.ty, parents.len());
        let Folded { mut accumulators, failures } =
            self.folder.fold(&empty, &groups.indices, tuples.batch, Blame::Invalid).await?;
        if !failures.is_empty() {
            let first_rows = summary::first_rows(&groups.indices, parents.len(), &failures);
            let left: Vec<u32>;
            (left, parents) = (0..).zip(first_rows).filter_map(|(group, row)| Some((group, row?))).unzip();
            accumulators = accumulators.take(&left);
        }
        let keys = tuples.batch.project(&key).take(&parents);
        let output = Output::new(0, grouping::beside(keys, Batch::new(parents.len(), [accumulators])), parents);
        let outputs = rows::emitting(Output { anchors: Anchors::Everything, ..output });
        Ok(Effects { outputs, failures, ..Effects::consumed(call.items()) })
    }
}

pub struct EpochAggregate {
    folder: Folder,
    distinct: Distinct,
}

impl EpochAggregate {
    pub async fn open(aggregate: Aggregate<Export>, combined: bool, task: &Task) -> Result<Self, Fault> {
        Ok(Self { folder: Folder::open(aggregate, combined, task).await?, distinct: Distinct::default() })
    }

    /// A query whose steps left no rows still has its count or sum.
    async fn of_nothing(&mut self) -> Result<Output, Fault> {
        let mut results = self.folder.results(&Column::nulls(self.folder.ty, 1), Blame::Invalid).await?;
        match results.failures.pop() {
            Some((_, fault)) => Err(fault),
            None => Ok(Output::new(0, results.batch, results.groups)),
        }
    }
}

#[async_trait]
impl Operator for EpochAggregate {
    async fn call(&mut self, call: Call<'_>) -> Result<Effects, Fault> {
        let effects = Effects::consumed(call.items());
        let Event::Epochs([tuples]) = call.event else { return Ok(effects) };
        let key = self.folder.key();
        if tuples.batch.is_empty() {
            let outputs = if key.is_empty() { rows::emitting(self.of_nothing().await?) } else { Vec::new() };
            return Ok(Effects { outputs, ..effects });
        }
        let groups = grouping::by_key(&mut self.distinct, tuples.batch, &key, tuples.epochs);
        let empty = Column::nulls(self.folder.ty, groups.first_rows.len());
        let summary = Summary::of(&mut self.folder, &empty, &groups.indices, tuples.batch, Blame::Crashes).await?;
        let outputs = rows::emitting(summary.output(&tuples.batch.project(&key))?);
        Ok(Effects { outputs, failures: summary.failures, ..effects })
    }
}
