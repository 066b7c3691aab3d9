//! Takes up the roots that the last run left open.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Worker;
use crate::{
    acking::{Provenance, Root, Trees},
    flow::{Parcel, Tags},
    stored::{Kind, OpenRoots, RecoveredRoots},
};

impl Worker {
    pub fn restore(&mut self, RecoveredRoots { sequence, stream, roots }: RecoveredRoots) {
        let first_sent = roots.span();
        let OpenRoots { partition, places, ids, failures, attempts, rows, batch, times, late, targets } = roots;
        let mut tags = Tags { times, late, targets, ..Tags::default() };
        tags.roots = rows.iter().map(|&row| Root::new(0, row, 1)).collect();
        self.fit_to_graph(stream, &mut tags);
        let parcel = Parcel { batch, tags };
        if !self.run.has_ledger() || rows.is_empty() {
            // They go out before the first snapshot, so that commit is the one to forget them.
            self.snapshot.records.remove(self.key(Kind::OpenRoots).number(sequence));
            return self.inherited.extend((!rows.is_empty()).then_some((stream, parcel)));
        }
        let component = self.task.component.clone();
        let provenance = Arc::new(Provenance { component, partition, places, ids, failures: Mutex::new(failures) });
        let mut trees = Trees::new(self.id, self.node, stream, first_sent, provenance);
        trees.is_complete.fill(true);
        rows.iter().for_each(|&row| trees.is_complete[row as usize] = false);
        attempts.into_iter().for_each(|(row, attempts)| trees.troubles.entry(row).or_default().attempts = attempts);
        let trees = Trees { sequence, parcel, open: rows.len(), is_stored: true, is_changed: false, ..trees };
        self.run.with_ledger(|ledger| ledger.restore(trees));
    }

    /// The graph may have changed since they were stored.
    fn fit_to_graph(&self, stream: usize, tags: &mut Tags) {
        match self.wiring().timed_streams[stream] {
            true => tags.default_times(|| self.run.now()),
            false => tags.drop_times(),
        }
        tags.epochs = vec![0; if self.wiring().reads_epochs { tags.len() } else { 0 }];
        let targets = self.direct_targets(stream).max(1) as u32;
        tags.targets.iter_mut().for_each(|target| *target %= targets);
    }

    pub fn has_inherited_roots(&self) -> bool {
        !self.inherited.is_empty()
    }
}
