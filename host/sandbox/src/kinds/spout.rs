//! A plugin's spout as a source.

use std::{collections::BTreeSet, sync::Arc};

use arashi_model::{Description, Fault, Polled, Positions, Source, Subscriber, Task, Verdict};
use async_trait::async_trait;

use crate::{
    Export,
    check::{self, Outlets, Reading},
    instance::{Fallible, Instance},
    wit::{spout, types},
};

pub struct Functions {
    open: Fallible<(String, types::Task, Vec<spout::Position>), Vec<String>>,
    next: Fallible<(u32,), spout::Polled>,
    settle: Fallible<(Vec<spout::Verdict>,), ()>,
}

impl Functions {
    pub fn find(instance: &mut Instance) -> Result<Self, Fault> {
        Ok(Self {
            open: instance.function("spout", "open")?,
            next: instance.function("spout", "next")?,
            settle: instance.function("spout", "settle")?,
        })
    }
}

pub struct Spout {
    instance: Instance,
    functions: Functions,
    description: Arc<Description>,
    subscribers: Vec<Subscriber>,
    partitions: BTreeSet<String>,
}

impl Spout {
    pub async fn open(export: &Export, task: &Task, positions: &Positions) -> Result<Self, Fault> {
        let mut instance = export.instantiate(task).await?;
        let functions = Functions::find(&mut instance)?;
        let (name, identity) = export.identity(task);
        let positions =
            positions.iter().map(|(partition, at)| spout::Position { partition: partition.clone(), at: at.clone() });
        let arguments = (name, identity, positions.collect());
        let partitions = instance.open(functions.open, arguments).await?;
        let partitions = check::partitions(partitions).map_err(|violation| instance.blame(violation))?;
        let (description, subscribers) = (export.description.clone(), task.subscribers.clone());
        Ok(Self { instance, functions, description, subscribers, partitions })
    }
}

#[async_trait]
impl Source for Spout {
    fn partitions(&self) -> Vec<String> {
        self.partitions.iter().cloned().collect()
    }

    async fn poll(&mut self, max_rows: usize) -> Result<Polled, Fault> {
        // Half of the limit leaves room for a spout that overshoots.
        let max_rows = max_rows.min(check::MAX_POLLED_ROWS / 2) as u32;
        let polled = self.instance.try_call(self.functions.next, (max_rows,)).await?;
        let reading = Reading {
            outlets: Outlets { streams: &self.description.streams, subscribers: &self.subscribers },
            partitions: &self.partitions,
            hears_acks: self.description.features.hears_acks,
        };
        check::polled(&reading, polled).map_err(|violation| self.instance.blame(violation))
    }

    async fn settle(&mut self, verdicts: Vec<Verdict>) -> Result<(), Fault> {
        let convert = |Verdict { partition, ids, failure }| spout::Verdict { partition, ids: ids.into(), failure };
        let verdicts = verdicts.into_iter().map(convert).collect();
        self.instance.try_call(self.functions.settle, (verdicts,)).await
    }
}
