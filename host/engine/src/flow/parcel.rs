//! Rows in flight, with what the engine knows of each.

use std::ops::Range;

use arashi_model::Batch;
use serde::{Deserialize, Serialize};

use crate::acking::Root;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Parcel {
    pub batch: Batch,
    pub tags: Tags,
}

/// Each list has an entry for every row, or is empty because nobody downstream needs it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tags {
    /// Never left out.
    pub roots: Vec<Root>,
    pub times: Vec<i64>,
    pub late: Vec<bool>,
    pub epochs: Vec<u64>,
    /// On a direct stream, until the rows are routed.
    pub targets: Vec<u32>,
    pub newest_epoch: u64,
}

/// Builds tags by doing the same to each list that is present.
macro_rules! map_lists {
    ($tags:expr, |$list:ident| $mapped:expr) => {
        map_lists!($tags, |$list| $mapped; roots, times, late, epochs, targets)
    };
    ($tags:expr, |$list:ident| $mapped:expr; $($name:ident),*) => {
        Tags {
            newest_epoch: $tags.newest_epoch,
            $($name: match &$tags.$name[..] {
                [] => Vec::new(),
                $list => $mapped,
            }),*
        }
    };
}

impl Tags {
    pub fn len(&self) -> usize {
        self.roots.len()
    }

    pub fn take(&self, rows: &[u32]) -> Self {
        map_lists!(self, |list| rows.iter().map(|&row| list[row as usize]).collect())
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        map_lists!(self, |list| list[rows.clone()].to_vec())
    }

    pub fn extend(&mut self, other: &Self) {
        self.roots.extend(&other.roots);
        self.times.extend(&other.times);
        self.late.extend(&other.late);
        self.epochs.extend(&other.epochs);
        self.targets.extend(&other.targets);
        self.newest_epoch = self.newest_epoch.max(other.newest_epoch);
    }

    /// Gives a time to rows that have none.
    pub fn default_times(&mut self, time: impl FnOnce() -> i64) {
        if self.times.is_empty() {
            self.times = vec![time(); self.len()];
        }
        self.late.resize(self.len(), false);
    }

    pub fn drop_times(&mut self) {
        (self.times, self.late) = Default::default();
    }

    pub fn bytes(&self) -> usize {
        8 * (self.roots.len() + self.times.len() + self.epochs.len()) + self.late.len() + 4 * self.targets.len()
    }
}

impl Parcel {
    /// So that a flood of tiny parcels counts for the memory that it takes.
    const OVERHEAD_BYTES: usize = 256;

    pub fn rows(&self) -> usize {
        self.batch.rows
    }

    pub fn bytes(&self) -> usize {
        Self::OVERHEAD_BYTES + self.batch.bytes() + self.tags.bytes()
    }

    pub fn take(&self, rows: &[u32]) -> Self {
        Self { batch: self.batch.take(rows), tags: self.tags.take(rows) }
    }

    pub fn filter(&self, keep: impl Fn(usize) -> bool) -> Self {
        self.take(&(0..self.rows() as u32).filter(|&row| keep(row as usize)).collect::<Vec<_>>())
    }

    /// Joins parcels of one stream, end to end.
    pub fn concat(mut parcels: Vec<Self>) -> Self {
        if parcels.len() <= 1 {
            return parcels.pop().unwrap_or_default();
        }
        let batch = Batch::concat(&parcels.iter().map(|parcel| &parcel.batch).collect::<Vec<_>>());
        let mut tags = Tags { roots: Vec::with_capacity(batch.rows), ..Tags::default() };
        parcels.iter().for_each(|parcel| tags.extend(&parcel.tags));
        Self { batch, tags }
    }
}
