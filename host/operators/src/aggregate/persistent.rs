//! Folds tuples into a named state.
//!
//! State 0 holds the results, for anyone to read. Unless they are also the accumulators, state 1 holds those.

use arashi_model::{
    Anchors, Batch, Call, Column, Effects, Event, Fault, Field, Keys, Operator, Output, Task, Tuples, Type,
    ValueWrites, json, step::Aggregate,
};
use async_trait::async_trait;

use super::{Folder, summary::Summary};
use crate::{blame::Blame, cells, grouping, limit, plugin::Export, rows, store};

pub struct PersistentAggregate {
    folder: Folder,
    results: Vec<Field>,
    accumulator_state: usize,
}

impl PersistentAggregate {
    pub async fn open(aggregate: Aggregate<Export>, combined: bool, task: &Task) -> Result<Self, Fault> {
        let (results, accumulator_state) = (aggregate.results(), usize::from(!aggregate.accumulator_is_result()));
        Ok(Self { folder: Folder::open(aggregate, combined, task).await?, results, accumulator_state })
    }

    /// Nothing reads the new values, so the tuples of any number of epochs are folded at once.
    async fn fold(&mut self, batch: &Batch, keys: &Keys) -> Result<Effects, Fault> {
        let accumulators = &keys.values[self.accumulator_state];
        let summary = Summary::of(&mut self.folder, accumulators, &keys.indices, batch, Blame::Invalid).await?;
        if let Some(fault) = summary.lost_group.clone().filter(|_| batch.rows > 1) {
            // With fewer tuples at a time, the engine finds the one that spoils the result.
            return Err(fault);
        }
        let mut effects = Effects::consumed(batch.rows);
        effects.writes.values = self.no_writes();
        self.write(&summary, |group| group, &mut effects.writes.values);
        effects.failures = summary.failures;
        Ok(effects)
    }

    async fn fold_epochs(&mut self, tuples: &Tuples<'_>, keys: &Keys, call: &Call<'_>) -> Result<Effects, Fault> {
        let mut current = cells::split(&keys.values[self.accumulator_state]);
        let (key, mut effects) = (self.folder.key(), Effects::default());
        effects.writes.values = self.no_writes();
        let (mut batches, mut parents, mut bytes) = (Vec::new(), Vec::new(), 0);
        for epoch in tuples.epochs.chunk_by(|a, b| a == b) {
            let (first, rows) = (effects.consumed as u32, effects.consumed..effects.consumed + epoch.len());
            let (indices, touched) = grouping::number(keys.indices[rows.clone()].iter().map(|&key| key as usize));
            let accumulators = cells::column(self.folder.ty, touched.iter().map(|&key| current[key].as_deref()));
            let batch = tuples.batch.slice(rows.clone());
            let summary = Summary::of(&mut self.folder, &accumulators, &indices, &batch, Blame::Crashes).await?;
            for (group, &key) in touched.iter().enumerate().filter(|(group, _)| summary.parents[*group].is_some()) {
                current[key] = summary.accumulators.cell(group).map(cells::Cell::from_slice);
            }
            self.write(&summary, |group| touched[group as usize] as u32, &mut effects.writes.values);
            let output = summary.output(&batch.project(&key))?;
            bytes += limit::size(&output.batch) + summary.accumulators.bytes();
            parents.extend(output.parents.iter().map(|row| first + row));
            batches.push(output.batch);
            effects.failures.extend(summary.failures.into_iter().map(|(row, fault)| (first + row, fault)));
            effects.consumed = rows.end;
            if bytes > call.output_budget {
                break;
            }
        }
        let output = Output::new(0, Batch::concat(&batches.iter().collect::<Vec<_>>()), parents);
        effects.outputs = rows::emitting(Output { anchors: Anchors::Everything, ..output });
        Ok(effects)
    }

    fn no_writes(&self) -> Vec<ValueWrites> {
        let types = [self.folder.aggregate.stored_type(), self.folder.ty];
        let empty = |state: usize| ValueWrites { state, keys: Vec::new(), values: Column::new(types[state]) };
        (0..=self.accumulator_state).map(empty).collect()
    }

    fn write(&self, summary: &Summary, key_of: impl Fn(u32) -> u32, writes: &mut [ValueWrites]) {
        let changed: Vec<u32> = (0..).zip(&summary.parents).filter_map(|(group, row)| row.map(|_| group)).collect();
        for write in writes {
            let values =
                if write.state == 0 { self.stored(summary, &changed) } else { summary.accumulators.take(&changed) };
            write.keys.extend(changed.iter().map(|&group| key_of(group)));
            write.values.extend_from(&values, 0..values.len());
        }
    }

    /// What the named state holds for each of these groups: a value, an object, or an array of objects.
    fn stored(&self, summary: &Summary, groups: &[u32]) -> Column {
        let mut rows = (0..).zip(&summary.groups).peekable();
        let mut next_row = |group: &u32| rows.next_if(|(_, of)| *of == group).map(|(row, _)| row);
        if !self.folder.aggregate.has_many_rows() {
            let values = store::stored(&self.results, &summary.results);
            return cells::column(values.ty(), groups.iter().map(|group| values.cell(next_row(group)?)));
        }
        let mut arrays = Column::new(Type::Json);
        for group in groups {
            let mut array = vec![b'['];
            while let Some(row) = next_row(group) {
                if array.len() > 1 {
                    array.push(b',');
                }
                json::write_object(&mut array, &self.results, &summary.results, row);
            }
            array.push(b']');
            arrays.push_cell(Some(&array));
        }
        arrays
    }
}

#[async_trait]
impl Operator for PersistentAggregate {
    async fn call(&mut self, call: Call<'_>) -> Result<Effects, Fault> {
        match (call.event, call.keyed) {
            (Event::Tuples(tuples), Some(keyed)) => self.fold(tuples.batch, keyed.keys).await,
            (Event::Epochs([tuples]), Some(keyed)) => self.fold_epochs(tuples, keyed.keys, &call).await,
            _ => Ok(Effects::consumed(call.items())),
        }
    }
}
