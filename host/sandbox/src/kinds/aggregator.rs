//! A plugin's aggregator.

use arashi_model::{Aggregator, Batch, Column, Fault};
use async_trait::async_trait;

use super::opened::{Interface, Opened};
use crate::{
    check,
    instance::{Fallible, Instance},
    wit::{aggregator, lent, types},
};

/// Takes accumulators, the group of each row, and the rows.
type Fold<Rows> = Fallible<(lent::Column<'static>, &'static [u32], Rows), types::Column>;

pub struct Functions {
    add: Fold<lent::Batch<'static>>,
    merge: Fold<lent::Column<'static>>,
    result: Fallible<(lent::Column<'static>,), aggregator::Results>,
}

impl Interface for Functions {
    const NAME: &str = "aggregator";

    fn find(instance: &mut Instance) -> Result<Self, Fault> {
        Ok(Self {
            add: instance.function(Self::NAME, "add")?,
            merge: instance.function(Self::NAME, "merge")?,
            result: instance.function(Self::NAME, "result")?,
        })
    }
}

pub type PluginAggregator = Opened<Functions>;

#[async_trait]
impl Aggregator for PluginAggregator {
    async fn add(&mut self, accumulators: &Column, groups: &[u32], tuples: &Batch) -> Result<Column, Fault> {
        self.mend().await?;
        let added = self.instance.try_call(self.functions.add, (accumulators.into(), groups, tuples.into())).await?;
        check::accumulators(accumulators.len(), added).map_err(|violation| self.instance.blame(violation))
    }

    async fn merge(&mut self, accumulators: &Column, groups: &[u32], others: &Column) -> Result<Column, Fault> {
        self.mend().await?;
        let merged = self.instance.try_call(self.functions.merge, (accumulators.into(), groups, others.into())).await?;
        check::accumulators(accumulators.len(), merged).map_err(|violation| self.instance.blame(violation))
    }

    async fn result(&mut self, accumulators: &Column) -> Result<(Batch, Vec<u32>), Fault> {
        self.mend().await?;
        let results = self.instance.try_call(self.functions.result, (accumulators.into(),)).await?;
        check::results(&self.export.description, accumulators.len(), results)
            .map_err(|violation| self.instance.blame(violation))
    }
}
