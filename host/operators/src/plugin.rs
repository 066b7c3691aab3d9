//! A plugin's export inside a step, which sees only the fields that it reads.

use std::sync::Arc;

use arashi_model::{
    Aggregator, AggregatorFactory, Batch, Column, Fault, Field, Operator, OperatorFactory, Task, step::Plugin,
};

#[derive(Clone)]
pub struct Export {
    bolt: Arc<dyn OperatorFactory>,
    aggregator: Arc<dyn AggregatorFactory>,
}

impl Export {
    pub fn new<E: OperatorFactory + AggregatorFactory + 'static>(export: E) -> Self {
        let export = Arc::new(export);
        Self { bolt: export.clone(), aggregator: export }
    }
}

#[derive(Clone)]
pub struct Embedded {
    export: Export,
    /// The step's task, as the plugin sees it.
    task: Task,
    picks: Vec<Option<usize>>,
    reads: Vec<Field>,
}

impl Embedded {
    /// `input` has the columns that the plugin's picks count in.
    pub fn new(plugin: &Plugin<Export>, input: &[Field], task: &Task) -> Self {
        let reads = plugin.reads(input);
        let mut task = task.clone();
        task.inputs.iter_mut().for_each(|input| input.fields.clone_from(&reads));
        Self { export: plugin.export.clone(), task, picks: plugin.picks.clone(), reads }
    }

    pub fn reads(&self) -> &[Field] {
        &self.reads
    }

    pub fn pick(&self, batch: &Batch) -> Batch {
        let column = |(pick, field): (&Option<usize>, &Field)| match *pick {
            Some(column) => batch.columns[column].clone(),
            None => Arc::new(Column::nulls(field.ty, batch.rows)),
        };
        Batch { rows: batch.rows, columns: self.picks.iter().zip(&self.reads).map(column).collect() }
    }

    pub async fn open_bolt(&self) -> Result<Box<dyn Operator>, Fault> {
        self.export.bolt.open(&self.task, None).await
    }

    pub async fn open_aggregator(&self) -> Result<Box<dyn Aggregator>, Fault> {
        self.export.aggregator.open(&self.task).await
    }
}
