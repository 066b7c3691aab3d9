//! Turns what is in the mailbox into jobs.

use std::sync::{Arc, atomic::Ordering::SeqCst};

use arashi_model::{Batch, Column, Fault, key};

use super::{
    Bolt,
    job::{Items, Job, Kind},
    outbox::Delivery,
    stash::MAX_STASH_BYTES,
};
use crate::flow::Parcel;

impl Bolt {
    /// Makes the next job of input, if there is one. Says whether there was anything at all.
    pub(super) fn take_input(&mut self) -> Result<bool, Fault> {
        let taken = self.worker.mailbox().take();
        taken.freed.iter().for_each(|&sender| self.worker.run.rouse(sender));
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
            let kind = if self.is_sink { Kind::Deliver { series: None, first: self.received } } else { Kind::Tuples };
            self.received += parcel.rows() as u64;
            self.input_job = Some(Job::new(kind, self.items(vec![(input, parcel)])));
        }
        Ok(())
    }

    /// Makes a job of the stashed epochs through this one, if there are any.
    pub(super) fn release_epochs(&mut self, through: u64) {
        if self.stash.oldest_epoch().is_none_or(|oldest| oldest > through) {
            return;
        }
        let ready = self.stash.release(through, self.worker.task.inputs.len());
        let mut items =
            self.items(ready.iter().cloned().enumerate().filter_map(|(input, it)| Some((input, it?))).collect());
        for input in (0..ready.len()).filter(|&input| ready[input].is_none()) {
            let columns = self.worker.task.inputs[input].fields.iter().map(|field| Column::new(field.ty));
            items.batches.insert(input, (input, Batch::new(0, columns)));
        }
        self.input_job = Some(Job::new(Kind::Epochs, items));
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
