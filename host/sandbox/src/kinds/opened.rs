//! An instance that has been opened as one task of a bolt, a sink or an aggregator.

use arashi_model::{Fault, Task};

use crate::{
    Export,
    instance::{Fallible, Instance},
    wit::types,
};

/// The functions of an export interface, besides `open`.
pub trait Interface: Sized {
    const NAME: &str;

    fn find(instance: &mut Instance) -> Result<Self, Fault>;
}

pub struct Opened<F> {
    pub instance: Instance,
    pub functions: F,
    pub export: Export,
    pub task: Task,
}

impl<F: Interface> Opened<F> {
    pub async fn new(export: &Export, task: &Task) -> Result<Self, Fault> {
        let mut instance = export.instantiate(task).await?;
        let (open, functions) = Self::find(&mut instance)?;
        instance.open(open, export.identity(task)).await?;
        Ok(Self { instance, functions, export: export.clone(), task: task.clone() })
    }

    pub fn find(instance: &mut Instance) -> Result<(Open, F), Fault> {
        Ok((instance.function(F::NAME, "open")?, F::find(instance)?))
    }

    /// A call is also cut short when the store fails under it, a quota is full or its caller gives up. That
    /// is no crash, so nobody else would replace the instance, and the next tuple would get the blame.
    /// Only a bolt that holds tuples goes on to report a crash, since they are lost with it.
    pub async fn mend(&mut self) -> Result<(), Fault> {
        if self.instance.is_broken() && !self.export.description.features.holds {
            *self = Box::pin(Self::new(&self.export, &self.task)).await?;
        }
        Ok(())
    }
}

type Open = Fallible<(String, types::Task), ()>;
