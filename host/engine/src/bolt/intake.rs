//! Turns what is in the mailbox into jobs.

use std::sync::{Arc, atomic::Ordering::SeqCst};

use arashi_model::{Batch, Column, Fault, TaskInput, Type, Value, key};

use super::{
    Bolt,
    job::{Items, Job, Kind},
    outbox::Delivery,
    stash::MAX_STASH_BYTES,
};
use crate::{
    flow::Parcel,
    stored::{Revival, Tuple},
};

impl Bolt {
    /// Makes the next job of input, if there is one. Says whether there was anything at all.
    pub(super) fn take_input(&mut self) -> Result<bool, Fault> {
        if let Some(revival) = self.revivals.pop() {
            self.revive(revival);
            return Ok(true);
        }
        let taken = self.worker.run.take(self.worker.id);
        let has_news = !taken.progress.is_empty() || !taken.parcels.is_empty();
        self.inputs.hear(taken.progress);
        if !taken.parcels.is_empty() {
            self.worker.counters().is_touched.store(true, SeqCst);
            self.accept(taken.input, Parcel::concat(taken.parcels))?;
        }
        Ok(has_news)
    }

    fn accept(&mut self, input: usize, mut parcel: Parcel) -> Result<(), Fault> {
        let (tags, watermark) = (&mut parcel.tags, self.inputs.watermark());
        self.newest_epoch = self.newest_epoch.max(tags.newest_epoch);
        if self.worker.wiring().reads_times {
            tags.default_times(|| self.present());
            tags.late.iter_mut().zip(&tags.times).for_each(|(late, &time)| *late |= Some(time) < watermark);
        }
        if self.stages_input {
            let Parcel { batch, mut tags } = parcel;
            tags.drop_times();
            self.outbox.stage(input, Parcel { batch: self.pick(input, &batch), tags });
            self.worker.run.mark_dirty();
        } else if self.worker.spec().features.whole_epochs {
            self.stash.add(input, parcel, watermark);
            if self.stash.bytes > MAX_STASH_BYTES {
                let most = MAX_STASH_BYTES >> 20;
                return Err(Fault::fatal(format!("one batch is larger than {most} MiB; use a window, or more tasks")));
            }
        } else {
            self.input_job = Some(self.tuples_job(self.items(vec![(input, parcel)])));
        }
        Ok(())
    }

    /// Makes a job of the stashed epochs through this one, if there are any.
    pub(super) fn release_epochs(&mut self, through: u64) {
        if self.stash.oldest_epoch().is_none_or(|oldest| oldest > through) {
            return;
        }
        let ready = self.stash.release(through, self.worker.task.inputs.len());
        let items = self.items(ready.into_iter().enumerate().filter_map(|(input, it)| Some((input, it?))).collect());
        self.input_job = Some(self.tuples_job(items));
    }

    fn tuples_job(&mut self, mut items: Items) -> Job {
        if self.is_sink {
            self.received += items.len() as u64;
            return Job::new(Kind::Deliver { series: None, first: self.received - items.len() as u64 }, items);
        } else if !self.worker.spec().features.whole_epochs {
            return Job::new(Kind::Tuples, items);
        }
        for (input, TaskInput { fields, .. }) in self.worker.task.inputs.iter().enumerate() {
            if items.batches.get(input).is_none_or(|(present, _)| *present != input) {
                items.batches.insert(input, (input, Batch::new(0, fields.iter().map(|field| Column::new(field.ty)))));
            }
        }
        Job::new(Kind::Epochs, items)
    }

    /// A dead letter is forgotten by the same snapshot that has the effects of its replay.
    fn revive(&mut self, Revival { number, input, origin, tuple: Tuple { batch, key, time }, .. }: Revival) {
        self.worker.counters().is_touched.store(true, SeqCst);
        self.worker.run.mark_dirty();
        let key =
            key.filter(|_| self.state.is_some()).map(|key| Column::from_values(Type::Bytes, [Value::Bytes(&key)]));
        let mut items = self.chore(Kind::Tuples, key).items;
        if let Some(time) = time.filter(|_| self.worker.wiring().reads_times) {
            (items.tags.times, items.tags.late) = (vec![time], vec![Some(time) < self.inputs.watermark()]);
        }
        if self.stages_input {
            items.tags.drop_times();
            self.outbox.stage(input, Parcel { batch, tags: items.tags });
            return self.worker.snapshot.revived.push(number);
        }
        items.batches.push((input, batch));
        items.origin = origin.map(Box::new);
        let job = self.tuples_job(items);
        self.input_job.insert(job).revives = Some(number);
    }

    pub(super) fn next_delivery(&mut self) -> Option<Job> {
        let Delivery { series, first, input, parcel: Parcel { batch, tags } } = self.outbox.next_delivery()?;
        let items = Items { batches: vec![(input, batch)], tags, ..Items::default() };
        Some(Job::new(Kind::Deliver { series: Some(series), first }, items))
    }

    fn items(&self, parcels: Vec<(usize, Parcel)>) -> Items {
        let mut items = Items::default();
        for (input, Parcel { batch, tags }) in parcels {
            let keys = self.state.as_ref().map(|_| key::encode(&batch, &self.worker.wiring().inputs[input].key));
            if items.batches.is_empty() {
                (items.keys, items.tags) = (keys, tags);
            } else {
                items.tags.extend(&tags);
                items
                    .keys
                    .iter_mut()
                    .zip(keys)
                    .for_each(|(all, keys)| Arc::make_mut(all).extend_from(&keys, 0..keys.len()));
            }
            items.batches.push((input, self.pick(input, &batch)));
        }
        items
    }

    /// The columns that the node reads, out of those that were sent.
    fn pick(&self, input: usize, sent: &Batch) -> Batch {
        let fields = self.worker.task.inputs[input].fields.iter().zip(&self.worker.wiring().inputs[input].picks);
        let columns = fields.map(|(field, pick)| match pick {
            Some(column) => sent.columns[*column].clone(),
            None => Arc::new(Column::nulls(field.ty, sent.rows)),
        });
        Batch { rows: sent.rows, columns: columns.collect() }
    }
}
