//! Joins two inputs, with SQL's treatment of nulls.
//!
//! Rows of both sides are first *widened* to the output's columns, with nulls for the other side's.
//! A row that matches nothing is then simply paired with itself.

use std::sync::Arc;

use arashi_model::{
    Anchors, Batch, Call, Column, Distinct, Effects, Event, Fault, Field, Operator, Output, Task, step::Join,
};
use async_trait::async_trait;

use crate::{grouping, limit, rows};

pub struct Joiner {
    join: Join,
    fields: Vec<Field>,
    /// The first column that comes from the right side alone.
    right_from: usize,
}

/// The widened rows that make up each row of the output.
#[derive(Default)]
pub struct Pairs {
    pub left: Vec<u32>,
    right: Vec<u32>,
    pub bytes: usize,
}

impl Joiner {
    pub fn new(join: Join, task: &Task) -> Self {
        let inputs: Vec<_> = task.inputs.iter().map(|input| &input.fields[..]).collect();
        Self { join, fields: join.either_side(&inputs), right_from: inputs[0].len() }
    }

    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub fn key_fields(&self) -> usize {
        self.join.key_fields
    }

    pub fn widen(&self, side: usize, batch: &Batch) -> Batch {
        let absent = if side == 0 { self.right_from..self.fields.len() } else { self.key_fields()..self.right_from };
        let nulls = self.fields[absent.clone()].iter().map(|field| Arc::new(Column::nulls(field.ty, batch.rows)));
        let mut columns = batch.columns.clone();
        columns.splice(absent.start..absent.start, nulls);
        Batch { rows: batch.rows, columns }
    }

    /// Pairs the rows of each side that have one key, unless that takes `pairs` past the limit.
    pub fn pair(&self, wide: &Batch, sides: [&[u32]; 2], pairs: &mut Pairs) -> Result<(), Fault> {
        let [left, right] = sides;
        let is_null = |row: u32| wide.columns[..self.key_fields()].iter().any(|key| key.is_null(row as usize));
        let matches = !left.is_empty() && !right.is_empty() && !is_null(left[0]);
        let keeps = self.join.kind.keeps();
        let copies = if matches { [right.len(), left.len()] } else { keeps.map(usize::from) };
        let bytes = |side: usize| {
            let (own, rows) = (self.own_bytes(wide, side, sides[side]), sides[side].len());
            (own + rows * limit::ROW_BYTES).saturating_mul(copies[side])
        };
        let total = pairs.bytes.saturating_add(bytes(0)).saturating_add(bytes(1));
        if total > limit::MAX_OUTPUT_BYTES {
            let what = format!("the join of {} and {} tuples with one key", left.len(), right.len());
            return Err(limit::too_large(&what, "join on more fields, or in smaller batches or windows"));
        }
        pairs.bytes = total;
        if matches {
            pairs.left.extend(left.iter().flat_map(|&row| std::iter::repeat_n(row, right.len())));
            left.iter().for_each(|_| pairs.right.extend(right));
        } else {
            for side in (0..2).filter(|&side| keeps[side]) {
                pairs.left.extend(sides[side]);
                pairs.right.extend(sides[side]);
            }
        }
        Ok(())
    }

    fn own_bytes(&self, wide: &Batch, side: usize, rows: &[u32]) -> usize {
        let (left, right) = wide.columns.split_at(self.right_from);
        [left, right][side].iter().map(|column| column.bytes_of(rows)).sum()
    }

    pub fn joined(&self, wide: &Batch, pairs: &Pairs) -> Batch {
        let rows = |column| if column < self.right_from { &pairs.left } else { &pairs.right };
        Batch::new(pairs.left.len(), (0..self.fields.len()).map(|column| wide.columns[column].take(rows(column))))
    }
}

pub struct EpochJoin {
    joiner: Joiner,
    distinct: Distinct,
}

impl EpochJoin {
    pub fn new(join: Join, task: &Task) -> Self {
        Self { joiner: Joiner::new(join, task), distinct: Distinct::default() }
    }
}

#[async_trait]
impl Operator for EpochJoin {
    async fn call(&mut self, call: Call<'_>) -> Result<Effects, Fault> {
        let mut effects = Effects::consumed(call.items());
        let Event::Epochs([left, right]) = call.event else { return Ok(effects) };
        let wide = Batch::concat(&[&self.joiner.widen(0, left.batch), &self.joiner.widen(1, right.batch)]);
        let epochs = [left.epochs, right.epochs].concat();
        let mut by_epoch = grouping::all_rows(wide.rows);
        by_epoch.sort_by_key(|&row| epochs[row as usize]);
        let epochs: Vec<_> = by_epoch.iter().map(|&row| epochs[row as usize]).collect();
        let key: Vec<_> = (0..self.joiner.key_fields()).collect();
        let groups = grouping::by_key(&mut self.distinct, &wide.project(&key).take(&by_epoch), &key, &epochs);

        let mut pairs = Pairs::default();
        for mut rows in grouping::members(&groups.indices, groups.first_rows.len()) {
            rows.iter_mut().for_each(|row| *row = by_epoch[*row as usize]);
            let sides = rows.split_at(rows.partition_point(|&row| (row as usize) < left.batch.rows));
            match self.joiner.pair(&wide, sides.into(), &mut pairs) {
                Ok(()) => {}
                // The engine calls again with fewer epochs, which may fit.
                Err(fault) if epochs.first() != epochs.last() => return Err(fault),
                Err(fault) => effects.failures.extend(rows.iter().map(|&row| (row, fault.clone()))),
            }
        }
        effects.failures.sort_by_key(|(row, _)| *row);
        let output = Output::new(0, self.joiner.joined(&wide, &pairs), pairs.left);
        effects.outputs = rows::emitting(Output { anchors: Anchors::Everything, ..output });
        Ok(effects)
    }
}
