//! A spout, bolt, aggregator or sink of a plugin, configured and ready to open as tasks.

use std::{sync::Arc, time::Duration};

use arashi_model::{
    Aggregator, AggregatorFactory, Charge, Description, Fault, Kind, Limits, Operator, OperatorFactory, Positions,
    Source, SourceFactory, Task,
};
use async_trait::async_trait;

use crate::{
    Reach,
    code::Code,
    imports::Surroundings,
    instance::Instance,
    kinds::{Bolt, PluginAggregator, Sink, Spout},
    pool::Pool,
    wit::{self, types},
};

/// For instantiating and for `open`, whatever `limits.call-time` says: a deploy waits for them.
const MAX_START_TIME: Duration = Duration::from_secs(30);

/// Use it as the factory that its description's kind calls for.
#[derive(Clone)]
pub struct Export {
    pub(crate) who: String,
    pub(crate) code: Arc<Code>,
    /// For the code.
    pub(crate) _charge: Arc<Charge>,
    pub(crate) name: String,
    pub(crate) config: String,
    pub(crate) description: Arc<Description>,
    pub(crate) limits: Limits,
    pub(crate) reach: Arc<Reach>,
}

impl Export {
    pub(crate) async fn instantiate(&self, task: &Task) -> Result<Instance, Fault> {
        let surroundings = Surroundings::of_task(task, self.description.clone(), self.reach.clone());
        Instance::new(&self.code, self.who.clone(), self.limits, MAX_START_TIME, surroundings).await
    }

    /// The arguments that every kind's `open` starts with.
    pub(crate) fn identity(&self, task: &Task) -> (String, types::Task) {
        (self.name.clone(), wit::task(task, &self.config))
    }
}

#[async_trait]
impl SourceFactory for Export {
    async fn open(&self, task: &Task, positions: &Positions) -> Result<Box<dyn Source>, Fault> {
        Ok(Box::new(Spout::open(self, task, positions).await?))
    }
}

#[async_trait]
impl OperatorFactory for Export {
    async fn open(&self, task: &Task, _position: Option<&[u8]>) -> Result<Box<dyn Operator>, Fault> {
        Ok(match self.description.kind {
            Kind::Sink => Box::new(Sink::new(self, task).await?),
            _ if self.limits.concurrency > 1 => {
                let single = Self { limits: Limits { concurrency: 1, ..self.limits }, ..self.clone() };
                Box::new(Pool::open(Arc::new(single), self.limits.concurrency, task).await?)
            }
            _ => Box::new(Bolt::new(self, task).await?),
        })
    }
}

#[async_trait]
impl AggregatorFactory for Export {
    async fn open(&self, task: &Task) -> Result<Box<dyn Aggregator>, Fault> {
        Ok(Box::new(PluginAggregator::new(self, task).await?))
    }
}
