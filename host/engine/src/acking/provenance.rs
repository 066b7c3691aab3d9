//! Which input records the rows of a batch of roots were.

use std::{collections::BTreeMap, collections::VecDeque, sync::Arc};

use arashi_model::{Column, Origin, Places, Verdict, shorten};
use foldhash::HashMap;
use parking_lot::Mutex;

use super::Root;

/// Some 20,000 polls. That is more than queues hold, so an origin is still known when its row fails.
const RECENT_BYTES: usize = 2 << 20;
const MAX_REASON_BYTES: usize = 1024;

#[derive(Debug, Default)]
pub struct Provenance {
    pub component: String,
    pub partition: String,
    /// Each entry covers the rows from its own first row to the next entry's.
    pub places: Vec<(u32, Places)>,
    /// Each row's name, for a spout that hears acks.
    pub ids: Option<Column>,
    /// For such a spout, why part of a row's tree was given up on.
    pub failures: Mutex<BTreeMap<u32, String>>,
}

impl Provenance {
    pub fn origin(&self, row: usize) -> Origin {
        let entry = self.places[..self.places.partition_point(|(first, _)| *first as usize <= row)].last();
        let place = entry.and_then(|(first_row, places)| {
            let nth = row - *first_row as usize;
            match places {
                Places::Unknown => None,
                Places::Run { unit, first } => Some(format!("{unit} {}", first + nth as u64)),
                Places::Each { unit, numbers } => numbers.get(nth).map(|number| format!("{unit} {number}")),
            }
        });
        Origin { component: self.component.clone(), partition: self.partition.clone(), place }
    }

    pub fn condemn(&self, row: usize, reason: &str) {
        if self.ids.is_some() {
            self.failures.lock().entry(row as u32).or_insert_with(|| shorten(reason.to_owned(), MAX_REASON_BYTES));
        }
    }

    pub fn verdict(&self, row: usize) -> Option<Verdict> {
        let id = self.ids.as_ref()?.cell(row)?.to_vec();
        Some(Verdict { partition: self.partition.clone(), id, failure: self.failures.lock().remove(&(row as u32)) })
    }

    pub fn bytes(&self) -> usize {
        let of_places = |(_, places): &(u32, Places)| match places {
            Places::Each { numbers, .. } => 96 + 8 * numbers.len(),
            _ => 96,
        };
        256 + self.places.iter().map(of_places).sum::<usize>() + self.ids.as_ref().map_or(0, Column::bytes)
    }
}

/// The provenance of the latest batches, for the guarantees that keep no trees.
#[derive(Default)]
pub struct RecentOrigins {
    batches: HashMap<u32, Arc<Provenance>>,
    oldest_first: VecDeque<u32>,
    newest: u32,
    bytes: usize,
}

impl RecentOrigins {
    /// Gives the batch its number.
    pub fn add(&mut self, provenance: Arc<Provenance>) -> u32 {
        // One that its spout still holds is awaiting verdicts.
        while self.bytes > RECENT_BYTES
            && let Some(oldest) =
                self.oldest_first.pop_front_if(|oldest| Arc::strong_count(&self.batches[&*oldest]) == 1)
        {
            self.bytes -= self.batches.remove(&oldest).map_or(0, |gone| gone.bytes());
        }
        self.newest = self.newest.checked_add(1).unwrap_or(1);
        self.bytes += provenance.bytes();
        self.batches.insert(self.newest, provenance);
        self.oldest_first.push_back(self.newest);
        self.newest
    }

    /// Notes that part of a tree was given up on, and says where the tree began.
    pub fn condemn(&self, root: Root, reason: &str) -> Option<Origin> {
        let provenance = self.batches.get(&root.batch())?;
        provenance.condemn(root.row(), reason);
        Some(provenance.origin(root.row()))
    }
}
