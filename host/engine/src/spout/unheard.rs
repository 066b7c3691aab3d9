//! Without trees, a spout hears of each tuple once a commit has covered its position.

use std::sync::Arc;

use arashi_model::Verdict;

use crate::acking::Provenance;

#[derive(Default)]
pub struct Unheard {
    read: Vec<Arc<Provenance>>,
    in_commit: Vec<Arc<Provenance>>,
    /// Those of `read`.
    pub rows: usize,
}

impl Unheard {
    pub fn add(&mut self, provenance: Arc<Provenance>) {
        self.rows += rows(&provenance);
        self.read.push(provenance);
    }

    pub fn on_snapshot(&mut self) {
        self.in_commit.append(&mut self.read);
        self.rows = 0;
    }

    pub fn on_committed(&mut self) -> impl Iterator<Item = Verdict> {
        self.in_commit.drain(..).flat_map(|batch| batch.verdicts(0..rows(&batch)))
    }
}

fn rows(provenance: &Provenance) -> usize {
    provenance.ids.as_ref().map_or(0, |ids| ids.len())
}
