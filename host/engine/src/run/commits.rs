//! The steps of a commit that each member takes for its own tasks.

use std::sync::atomic::Ordering::SeqCst;

use arashi_model::Verdict;

use super::{Condition, Run};
use crate::{
    spread::{LEADER, Notice},
    stored::{Key, Kind, Records},
};

impl Run {
    /// There is something to commit.
    pub fn mark_dirty(&self) {
        if !self.is_dirty.swap(true, SeqCst) {
            self.commits.lock().on_first_work();
            self.bell.notify_one();
            if !self.seat.leads() {
                self.tell(LEADER, &Notice::Dirty);
            }
        }
    }

    pub fn is_dirty(&self) -> bool {
        self.is_dirty.load(SeqCst) || self.any(Condition::Stashing)
    }

    pub fn is_settled(&self) -> bool {
        self.is_quiet() && !self.is_dirty() && self.requested.load(SeqCst) == self.committed.load(SeqCst)
    }

    /// Freezes the ledger. Returns the removals and the verdicts of the trees that this commit makes final.
    pub fn begin_commit(&self) -> (Records, Vec<(usize, Verdict)>) {
        self.commits.lock().on_begun();
        self.is_dirty.store(false, SeqCst);
        let (settled, mut records) =
            (self.with_ledger(|ledger| ledger.freeze()).unwrap_or_default(), Records::default());
        for (node, sequence) in settled.obsolete {
            records.remove(Key::new(Kind::OpenRoots).name(&self.graph.nodes[node].name).number(sequence));
        }
        (records, settled.verdicts)
    }

    pub fn request_snapshots(&self) {
        self.requested.fetch_add(1, SeqCst);
        self.rouse_all();
    }

    /// Only once every member has given its snapshots, or an ack could reach one that has not frozen yet.
    pub fn thaw(&self) {
        if self.with_ledger(|ledger| ledger.thaw()) == Some(true) {
            self.mark_dirty();
        }
    }

    /// A streak of dead letters that ends in a halt must not have been committed in part.
    pub fn has_growing_streak(&self) -> bool {
        self.counters.iter().any(|counters| counters.streak.may_grow())
    }

    /// The nodes that have had input since this was last asked.
    pub fn take_touched(&self) -> Vec<usize> {
        (0..self.counters.len()).filter(|&node| self.counters[node].is_touched.swap(false, SeqCst)).collect()
    }

    /// The commit is durable, and in this member's store.
    pub fn end_commit(&self, verdicts: Vec<(usize, Verdict)>) {
        verdicts.into_iter().for_each(|(sender, verdict)| self.release(sender, verdict));
        self.committed.fetch_add(1, SeqCst);
        self.rouse_all();
    }
}
