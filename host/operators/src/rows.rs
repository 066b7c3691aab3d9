//! Steps that only choose among their rows.

use arashi_model::{Batch, Call, Effects, Event, Fault, Operator, Output};
use async_trait::async_trait;

use crate::grouping;

/// With no fields it passes everything on.
pub struct FilterNull {
    pub fields: Vec<usize>,
}

#[async_trait]
impl Operator for FilterNull {
    async fn call(&mut self, call: Call<'_>) -> Result<Effects, Fault> {
        let Event::Tuples(tuples) = call.event else { return Ok(Effects::consumed(call.items())) };
        let mut rows = grouping::all_rows(tuples.batch.rows);
        for column in self.fields.iter().map(|&field| &tuples.batch.columns[field]) {
            rows.retain(|&row| !column.is_null(row as usize));
        }
        Ok(keeping(tuples.batch, rows))
    }
}

pub struct Distinct {
    key: Vec<usize>,
    distinct: arashi_model::Distinct,
}

impl Distinct {
    pub fn new(key: Vec<usize>) -> Self {
        Self { key, distinct: Default::default() }
    }
}

#[async_trait]
impl Operator for Distinct {
    async fn call(&mut self, call: Call<'_>) -> Result<Effects, Fault> {
        let Event::Epochs([tuples]) = call.event else { return Ok(Effects::consumed(call.items())) };
        let groups = grouping::by_key(&mut self.distinct, tuples.batch, &self.key, tuples.epochs);
        Ok(keeping(tuples.batch, groups.first_rows))
    }
}

/// Consumes a batch, and emits these of its rows.
pub fn keeping(batch: &Batch, rows: Vec<u32>) -> Effects {
    Effects { outputs: emitting(Output::new(0, grouping::subset(batch, &rows), rows)), ..Effects::consumed(batch.rows) }
}

/// The outputs of a call that has only this one.
pub fn emitting(output: Output) -> Vec<Output> {
    if output.batch.is_empty() { Vec::new() } else { vec![output] }
}
