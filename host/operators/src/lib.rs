//! Runs the steps that [`arashi_model::step`] describes: row steps, aggregates, windows and joins.
//!
//! They are operators like any other. Each call is a transaction, and all that outlives one is in
//! keyed state, so the engine can retry, replace or rescale them as it does a plugin's bolt.

mod aggregate;
mod blame;
mod cells;
mod each;
mod grouping;
mod join;
mod limit;
mod lookup;
mod plugin;
mod rows;
mod store;
mod window;

use std::{convert::Infallible, sync::Arc};

use arashi_model::{
    AggregatorFactory, Fault, Operator, OperatorFactory, Task,
    step::{Step, WindowContent},
};
use async_trait::async_trait;

use crate::{
    aggregate::{Combine, EpochAggregate, PersistentAggregate},
    each::Each,
    join::EpochJoin,
    lookup::{Lookup, Source},
    plugin::Export,
    rows::{Distinct, FilterNull},
    store::Store,
    window::Windowing,
};

/// The node that runs it must have the streams, states and features of [`Step::shape`].
pub fn factory<E: OperatorFactory + AggregatorFactory + 'static>(step: Step<E>) -> Arc<dyn OperatorFactory> {
    let Ok(step) = step.try_map(|export, _| Ok::<_, Infallible>(Export::new(export)));
    Arc::new(Factory(step))
}

struct Factory(Step<Export>);

impl Factory {
    fn check_inputs(&self, inputs: usize) -> Result<(), Fault> {
        let fits = match self.0 {
            Step::Join(_) | Step::Window { content: WindowContent::Join(_), .. } => inputs == 2,
            Step::Distinct { .. } | Step::Aggregate { .. } | Step::PersistentAggregate { emits: true, .. } => {
                inputs == 1
            }
            _ => inputs > 0,
        };
        if fits { Ok(()) } else { Err(Fault::fatal(format!("this step cannot have {inputs} inputs"))) }
    }
}

#[async_trait]
impl OperatorFactory for Factory {
    async fn open(&self, task: &Task, _position: Option<&[u8]>) -> Result<Box<dyn Operator>, Fault> {
        self.check_inputs(task.inputs.len())?;
        Ok(match self.0.clone() {
            Step::Pass => Box::new(FilterNull { fields: Vec::new() }),
            Step::FilterNull { fields } => Box::new(FilterNull { fields }),
            Step::Distinct { key } => Box::new(Distinct::new(key)),
            Step::Each { bolt, keep } => Box::new(Each::function(&bolt, keep, task).await?),
            Step::Filter { bolt } => Box::new(Each::filter(&bolt, task).await?),
            Step::Combine(aggregate) => Box::new(Combine::open(aggregate, task).await?),
            Step::Aggregate { aggregate, combined } => Box::new(EpochAggregate::open(aggregate, combined, task).await?),
            Step::PersistentAggregate { aggregate, combined, .. } => {
                Box::new(PersistentAggregate::open(aggregate, combined, task).await?)
            }
            Step::Store { sub_key, values, .. } => Box::new(Store::new(sub_key, values, task)),
            Step::StateQuery { state, key, sub_key, value } => {
                let source = match sub_key {
                    Some(sub_key) => Source::Map { key, sub_key: sub_key.ty },
                    None => Source::Value { key },
                };
                Box::new(Lookup::new(state, source, value.ty, task))
            }
            Step::StateScan { state, key, sub_key, value } => {
                let key = key.iter().map(|field| field.ty).collect();
                let source = Source::Everything { key, sub_key: sub_key.map(|field| field.ty) };
                Box::new(Lookup::new(state, source, value.ty, task))
            }
            Step::Join(join) => Box::new(EpochJoin::new(join, task)),
            Step::Window { window, content } => Box::new(Windowing::open(window, content, task).await?),
        })
    }
}
