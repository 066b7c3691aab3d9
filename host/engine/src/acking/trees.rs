//! One batch of roots, kept until every tree in it is complete.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::{Provenance, Root};
use crate::{flow::Parcel, stored::OpenRoots};

pub struct Trees {
    /// Its age among all batches, and the key of its record.
    pub sequence: u64,
    /// The task that sends its rows again.
    pub task: usize,
    pub node: usize,
    pub stream: usize,
    pub provenance: Arc<Provenance>,
    /// At least the rows that are open, in order.
    pub parcel: Parcel,
    pub is_complete: Vec<bool>,
    pub open: usize,
    pub opened_at: Instant,
    pub troubles: BTreeMap<u32, Trouble>,
    pub is_stored: bool,
    /// Its record is missing or out of date.
    pub is_changed: bool,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Trouble {
    /// The attempts that have failed.
    pub attempts: u32,
    /// Failures that were not held against it.
    pub pardons: u32,
}

impl Trouble {
    pub fn worst(self, other: Self) -> Self {
        Self { attempts: self.attempts.max(other.attempts), pardons: self.pardons.max(other.pardons) }
    }
}

impl Trees {
    /// Rows of `0..rows` that are not in the parcel were refused at once, and are never sent.
    pub fn new(task: usize, node: usize, stream: usize, rows: usize, provenance: Arc<Provenance>) -> Self {
        Self {
            sequence: 0,
            task,
            node,
            stream,
            provenance,
            parcel: Parcel::default(),
            is_complete: vec![false; rows],
            open: rows,
            opened_at: Instant::now(),
            troubles: BTreeMap::new(),
            is_stored: false,
            is_changed: true,
        }
    }

    pub fn bytes(&self) -> usize {
        self.parcel.bytes() + self.provenance.bytes() + 6 * self.is_complete.len()
    }

    /// The rows of these roots, to be sent under their new names.
    pub fn rows_of(&self, roots: Vec<Root>) -> Parcel {
        let kept = &self.parcel.tags.roots;
        let index = |root: &Root| kept.partition_point(|kept| kept.row() < root.row()) as u32;
        let mut parcel = self.parcel.take(&roots.iter().map(index).collect::<Vec<_>>());
        parcel.tags.roots = roots;
        parcel
    }

    /// Lets go of the complete rows too, so that a straggler does not keep its whole batch in memory.
    pub fn record(&mut self) -> OpenRoots {
        if self.open < self.parcel.rows() {
            self.parcel = self.parcel.filter(|index| !self.is_complete[self.parcel.tags.roots[index].row()]);
        }
        (self.is_stored, self.is_changed) = (true, false);
        let (Parcel { batch, tags }, provenance) = (self.parcel.clone(), &self.provenance);
        OpenRoots {
            partition: provenance.partition.clone(),
            places: provenance.places.clone(),
            ids: provenance.ids.clone(),
            failures: provenance.failures.lock().clone(),
            attempts: self.troubles.iter().map(|(&row, trouble)| (row, trouble.attempts)).collect(),
            rows: tags.roots.iter().map(|root| root.row() as u32).collect(),
            batch,
            times: tags.times,
            late: tags.late,
            targets: tags.targets,
        }
    }
}
