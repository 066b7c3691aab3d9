//! A plugin's aggregator.

use std::sync::Arc;

use arashi_model::{Aggregator, Batch, Column, Description, Fault, Task};
use async_trait::async_trait;

use crate::{
    Export, check,
    instance::{Fallible, Instance},
    wit::{aggregator, lent, types},
};

/// Takes accumulators, the group of each row, and the rows.
type Fold<Rows> = Fallible<(lent::Column<'static>, &'static [u32], Rows), types::Column>;

pub struct Functions {
    open: Fallible<(String, types::Task), ()>,
    add: Fold<lent::Batch<'static>>,
    merge: Fold<lent::Column<'static>>,
    result: Fallible<(lent::Column<'static>,), aggregator::Results>,
}

impl Functions {
    pub fn find(instance: &mut Instance) -> Result<Self, Fault> {
        Ok(Self {
            open: instance.function("aggregator", "open")?,
            add: instance.function("aggregator", "add")?,
            merge: instance.function("aggregator", "merge")?,
            result: instance.function("aggregator", "result")?,
        })
    }
}

pub struct PluginAggregator {
    instance: Instance,
    functions: Functions,
    description: Arc<Description>,
}

impl PluginAggregator {
    pub async fn open(export: &Export, task: &Task) -> Result<Self, Fault> {
        let mut instance = export.instantiate(task).await?;
        let functions = Functions::find(&mut instance)?;
        instance.try_call(functions.open, export.identity(task)).await?;
        Ok(Self { instance, functions, description: export.description.clone() })
    }
}

#[async_trait]
impl Aggregator for PluginAggregator {
    async fn add(&mut self, accumulators: &Column, groups: &[u32], tuples: &Batch) -> Result<Column, Fault> {
        let added = self.instance.try_call(self.functions.add, (accumulators.into(), groups, tuples.into())).await?;
        check::accumulators(accumulators.len(), added).map_err(|violation| self.instance.blame(violation))
    }

    async fn merge(&mut self, accumulators: &Column, groups: &[u32], others: &Column) -> Result<Column, Fault> {
        let merged = self.instance.try_call(self.functions.merge, (accumulators.into(), groups, others.into())).await?;
        check::accumulators(accumulators.len(), merged).map_err(|violation| self.instance.blame(violation))
    }

    async fn result(&mut self, accumulators: &Column) -> Result<(Batch, Vec<u32>), Fault> {
        let results = self.instance.try_call(self.functions.result, (accumulators.into(),)).await?;
        check::results(&self.description, accumulators.len(), results)
            .map_err(|violation| self.instance.blame(violation))
    }
}
