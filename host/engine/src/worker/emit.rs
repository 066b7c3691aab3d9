//! Sends a task's output: gives it times and roots, counts it in its trees, and sends it again if they fail.

use std::sync::Arc;

use arashi_model::{Fault, json};
use tokio::time::Instant;

use super::{Casualty, Worker};
use crate::{
    Outcome,
    acking::{Provenance, Root, Trees},
    flow::{Parcel, Progress},
    time::Mark,
};

impl Worker {
    /// Rows whose root is [`Root::NEW`] start trees. A spout says where they came from.
    pub fn emit(&mut self, stream: usize, mut parcel: Parcel, read: Option<Arc<Provenance>>) -> Result<(), Outcome> {
        self.check_output(stream, &parcel).map_err(|fault| self.halt(fault))?;
        let refused = self.stamp(stream, &mut parcel, read.as_deref());
        let is_refused = |row| refused.binary_search_by_key(&row, |(refused, _)| *refused).is_ok();
        let has_roots = read.is_some() || (self.run.has_ledger() && parcel.tags.roots.contains(&Root::NEW));
        let (is_spout, mut passed_from) = (read.is_some(), 0);
        let guards = if has_roots { self.plant(stream, &mut parcel, read, is_refused) } else { Vec::new() };
        for (row, fault) in &refused {
            self.count_successes(*row > std::mem::replace(&mut passed_from, row + 1));
            let values = json::object(&self.spec().streams[stream].fields, &parcel.batch, *row);
            self.dead_letter(Casualty::new(values, parcel.tags.roots[*row]), fault, 1)?;
        }
        self.count_successes(is_spout && parcel.rows() > passed_from);
        if !refused.is_empty() {
            parcel = parcel.filter(|row| !is_refused(row));
        }
        self.meter().emitted.add(parcel.rows());
        self.run.taps[self.node].offer(&self.task, stream, &self.spec().streams[stream], &parcel.batch);
        self.send(stream, &parcel, &guards);
        Ok(())
    }

    fn check_output(&self, stream: usize, parcel: &Parcel) -> Result<(), Fault> {
        let name = &self.spec().streams[stream].name;
        if parcel.rows() > Root::MAX_ROWS {
            let most = Root::MAX_ROWS;
            return Err(Fault::fatal(format!(
                "one call emitted more than {most} tuples on `{name}`; emit fewer at a time"
            )));
        }
        let targets = self.direct_targets(stream);
        match parcel.tags.targets.iter().find(|&&target| target as usize >= targets && targets > 0) {
            Some(target) => Err(Fault::fatal(format!(
                "it emitted to target {target} of the direct stream `{name}`, whose targets are 0 to {}",
                targets - 1
            ))),
            None => Ok(()),
        }
    }

    pub(super) fn direct_targets(&self, stream: usize) -> usize {
        self.task.subscribers.iter().filter(|it| it.stream == stream).map(|it| it.tasks).sum()
    }

    /// The partition under which a bolt keeps its watermark. Its tasks' shares change with their number.
    pub fn own_partition(&self) -> String {
        format!("{}/{}", self.task.index, self.task.count)
    }

    /// Returns the rows that have no usable time, with the reason.
    fn stamp(&mut self, stream: usize, parcel: &mut Parcel, read: Option<&Provenance>) -> Vec<(usize, String)> {
        let Some(field) = self.stamper.as_ref().and_then(|stamper| stamper.field(stream)) else { return Vec::new() };
        let partition = read.map_or_else(|| self.own_partition(), |read| read.partition.clone());
        let (times, now) = (&parcel.batch.columns[field], self.run.now());
        let refused = self.stamper.as_mut().map(|stamper| stamper.stamp(&partition, times, now, &mut parcel.tags));
        let name = &self.spec().streams[stream].fields[field].name;
        refused.into_iter().flatten().map(|(row, why)| (row, format!("its event time, `{name}`, {why}"))).collect()
    }

    /// Names the new roots. Returns the counts that keep their trees open until they are sent.
    fn plant(
        &self,
        stream: usize,
        parcel: &mut Parcel,
        read: Option<Arc<Provenance>>,
        is_refused: impl Fn(usize) -> bool,
    ) -> Vec<Root> {
        let own = || Arc::new(Provenance { component: self.task.component.clone(), ..Provenance::default() });
        let provenance = read.unwrap_or_else(own);
        let batch = self.run.with_ledger(|ledger| ledger.next_batch());
        let batch = batch.unwrap_or_else(|| self.run.origins.lock().add(provenance.clone()));
        let new = parcel.tags.roots.iter_mut().filter(|root| **root == Root::NEW);
        let name = |(root, row): (&mut Root, u32)| {
            *root = Root::new(batch, row, 0);
            *root
        };
        let guards: Vec<Root> = new.zip(0..).map(name).collect();
        if self.run.has_ledger() {
            let mut trees = Trees::new(self.id, self.node, stream, guards.len(), provenance);
            let is_kept = |row: usize| parcel.tags.roots[row].batch() == batch && !is_refused(row);
            trees.parcel = if (0..parcel.rows()).all(is_kept) { parcel.clone() } else { parcel.filter(is_kept) };
            self.run.with_ledger(|ledger| ledger.open(batch, trees));
        }
        guards
    }

    /// Counts rows before they are sent, since they may be acked at once.
    fn send(&mut self, stream: usize, parcel: &Parcel, guards: &[Root]) {
        let copies = self.outlet.copies(stream);
        self.run.with_ledger(|ledger| {
            ledger.add(&parcel.tags.roots, copies);
            ledger.ack(guards);
        });
        if parcel.rows() > 0 {
            self.outlet.send(&self.run, stream, parcel);
        }
    }

    pub fn next_replay(&self) -> Option<Instant> {
        self.run.with_ledger(|ledger| ledger.next_replay(self.id)).flatten()
    }

    /// Sends again some of the roots that are due, and says whether there were any.
    pub fn replay(&mut self) -> bool {
        let due = self.run.with_ledger(|ledger| match ledger.next_replay(self.id) {
            Some(_) => ledger.take_replays(self.id, Instant::now(), self.outlet.appetite(&self.run)),
            None => Vec::new(),
        });
        let due = due.unwrap_or_else(|| std::mem::take(&mut self.inherited));
        for (stream, parcel) in &due {
            self.meter().replayed.add(parcel.rows());
            self.send(*stream, parcel, &parcel.tags.roots);
            self.run.mark_dirty();
        }
        !due.is_empty()
    }

    /// Tells the subscribers how far its output has got.
    pub fn announce(&mut self, frontier: u64, mut mark: Mark) {
        if self.wiring().timed_streams.contains(&true) {
            mark = self.run.with_ledger(|ledger| self.delay.pass(mark, self.id, ledger)).unwrap_or(mark);
        }
        self.outlet.announce(&self.run, Progress { frontier, mark });
    }
}
