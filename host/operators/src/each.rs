//! An ordinary bolt, as a function or a filter.

use arashi_model::{Batch, Call, Effects, Event, Fault, Operator, Task, Tuples, step::Plugin};
use async_trait::async_trait;

use crate::{
    grouping, limit,
    plugin::{Embedded, Export},
    rows,
};

pub struct Each {
    plugin: Embedded,
    bolt: Box<dyn Operator>,
    role: Role,
    /// How many times over the kept columns multiplied the bolt's last output. It shrinks the next budget.
    growth: usize,
}

enum Role {
    Function { keep: Vec<usize> },
    Filter,
}

impl Each {
    pub async fn function(bolt: &Plugin<Export>, keep: Vec<usize>, task: &Task) -> Result<Self, Fault> {
        Self::open(bolt, Role::Function { keep }, task).await
    }

    pub async fn filter(bolt: &Plugin<Export>, task: &Task) -> Result<Self, Fault> {
        Self::open(bolt, Role::Filter, task).await
    }

    async fn open(bolt: &Plugin<Export>, role: Role, task: &Task) -> Result<Self, Fault> {
        let plugin = Embedded::new(bolt, &task.inputs[0].fields, task);
        Ok(Self { bolt: plugin.open_bolt().await?, plugin, role, growth: 1 })
    }

    fn needs_parents(&self) -> bool {
        !matches!(&self.role, Role::Function { keep } if keep.is_empty())
    }

    fn prepend(&mut self, kept: &Batch, effects: &mut Effects) -> Result<(), Fault> {
        let emitted: usize = effects.outputs.iter().map(|output| limit::size(&output.batch)).sum();
        let added: usize = effects.outputs.iter().map(|output| kept.bytes_of(&output.parents)).sum();
        self.growth = 1 + added / emitted.max(1);
        if added > limit::MAX_OUTPUT_BYTES {
            let what = "the copies of this tuple's fields, one for each row that it gives,";
            return Err(limit::too_large(what, "use `flat-map`, or `project` the large fields away"));
        }
        for output in &mut effects.outputs {
            output.batch = grouping::beside(kept.take(&output.parents), std::mem::take(&mut output.batch));
        }
        Ok(())
    }
}

#[async_trait]
impl Operator for Each {
    async fn call(&mut self, call: Call<'_>) -> Result<Effects, Fault> {
        let Event::Tuples(tuples) = call.event else {
            let effects = self.bolt.call(call).await?;
            if self.needs_parents() && effects.outputs.iter().any(|output| !output.batch.is_empty()) {
                return Err(Fault::fatal(
                    "its bolt emitted from a timer, a tick or `finish`, where there is no tuple whose fields to keep; \
                     use `flat-map`",
                ));
            }
            return Ok(effects);
        };
        let event = Event::Tuples(Tuples { batch: &self.plugin.pick(tuples.batch), ..tuples });
        let output_budget = call.output_budget.div_ceil(self.growth);
        let mut effects = self.bolt.call(Call { event, output_budget, ..call }).await?;
        match &self.role {
            Role::Function { keep } if keep.is_empty() => {}
            Role::Function { keep } => self.prepend(&tuples.batch.project(keep), &mut effects)?,
            Role::Filter => {
                let mut passed: Vec<_> = effects.outputs.drain(..).flat_map(|output| output.parents).collect();
                passed.sort();
                passed.dedup();
                effects.outputs = rows::keeping(tuples.batch, passed).outputs;
            }
        }
        Ok(effects)
    }

    fn least_items(&self) -> usize {
        self.bolt.least_items()
    }

    fn take_restarts(&mut self) -> Vec<String> {
        self.bolt.take_restarts()
    }
}
