//! Which input records the rows of a batch of roots were.

use std::{
    collections::{BTreeMap, VecDeque, hash_map::Entry},
    sync::Arc,
};

use arashi_model::{Column, Origin, Places, Verdict, shorten};
use foldhash::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Root, Stretch};
use crate::spread::Seat;

/// Some 20,000 polls. That is more than queues hold, so an origin is still known when its row fails.
const RECENT_BYTES: usize = 2 << 20;
const MAX_REASON_BYTES: usize = 1024;
/// The most tuples in a verdict, and that a spout hears of in one call.
pub const MAX_VERDICT_IDS: usize = 1024;

/// Other members are sent only what they need to name an origin.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Provenance {
    pub component: String,
    pub partition: String,
    /// Each entry covers the rows from its own first row to the next entry's.
    pub places: Vec<(u32, Places)>,
    /// Each row's name, for a spout that hears acks.
    #[serde(skip)]
    pub ids: Option<Column>,
    /// For such a spout, why part of a row's tree was given up on.
    #[serde(skip)]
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
            self.failures.lock().entry(row as u32).or_insert_with(|| brief(reason));
        }
    }

    /// On those of `rows` that have ids, in order. Acks that follow one another share a verdict.
    pub fn verdicts(&self, rows: impl Iterator<Item = usize>) -> Vec<Verdict> {
        let Some(ids) = &self.ids else { return Vec::new() };
        let rows: Vec<u32> = rows.filter(|&row| !ids.is_null(row)).map(|row| row as u32).collect();
        let mut failures = self.failures.lock();
        let alike = rows.chunk_by(|row, next| failures.get(row) == failures.get(next));
        let verdict = |rows: &[u32]| Verdict {
            partition: self.partition.clone(),
            ids: ids.take(rows),
            failure: failures.get(&rows[0]).cloned(),
        };
        let verdicts = alike.flat_map(|rows| rows.chunks(MAX_VERDICT_IDS)).map(verdict).collect();
        rows.iter().for_each(|row| drop(failures.remove(row)));
        verdicts
    }

    pub fn bytes(&self) -> usize {
        let of_places = |(_, places): &(u32, Places)| match places {
            Places::Each { numbers, .. } => 96 + 8 * numbers.len(),
            _ => 96,
        };
        256 + self.places.iter().map(of_places).sum::<usize>() + self.ids.as_ref().map_or(0, Column::bytes)
    }
}

/// A reason as a spout hears it.
pub fn brief(reason: &str) -> String {
    shorten(reason.to_owned(), MAX_REASON_BYTES)
}

/// The provenance of the latest batches, for the guarantees that keep no trees.
pub struct RecentOrigins {
    seat: Seat,
    batches: HashMap<u32, Arc<Provenance>>,
    oldest_first: VecDeque<u32>,
    newest: u32,
    bytes: usize,
}

impl RecentOrigins {
    pub fn new(seat: Seat) -> Self {
        Self { seat, batches: HashMap::default(), oldest_first: VecDeque::new(), newest: 0, bytes: 0 }
    }

    /// Gives the batch a number that no other member uses.
    pub fn add(&mut self, provenance: Arc<Provenance>) -> u32 {
        let next = u32::try_from(self.seat.own_number_from(u64::from(self.newest) + 1));
        self.newest = next.unwrap_or(self.seat.own_number_from(1) as u32);
        self.adopt(self.newest, provenance);
        self.newest
    }

    pub fn adopt(&mut self, batch: u32, provenance: Arc<Provenance>) {
        // One that its spout still holds is awaiting verdicts.
        while self.bytes > RECENT_BYTES
            && let Some(oldest) =
                self.oldest_first.pop_front_if(|oldest| Arc::strong_count(&self.batches[&*oldest]) == 1)
        {
            self.bytes -= self.batches.remove(&oldest).map_or(0, |gone| gone.bytes());
        }
        if let Entry::Vacant(place) = self.batches.entry(batch) {
            self.bytes += place.insert(provenance).bytes();
            self.oldest_first.push_back(batch);
        }
    }

    /// For another member to adopt.
    pub fn behind(&self, stretches: &[Stretch]) -> BTreeMap<u32, Arc<Provenance>> {
        let batches = stretches.chunk_by(|a, b| a.root.batch() == b.root.batch()).map(|same| same[0].root.batch());
        batches.filter_map(|batch| Some((batch, self.batches.get(&batch)?.clone()))).collect()
    }

    /// Notes that part of a tree was given up on, and says where the tree began.
    pub fn condemn(&self, root: Root, reason: &str) -> Option<Origin> {
        let provenance = self.batches.get(&root.batch())?;
        provenance.condemn(root.row(), reason);
        Some(provenance.origin(root.row()))
    }
}
