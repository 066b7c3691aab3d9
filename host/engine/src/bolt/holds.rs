//! The tuples that an instance holds, and when each times out.

use std::{collections::BTreeSet, sync::Arc};

use arashi_model::Batch;
use foldhash::HashMap;
use tokio::time::Instant;

use crate::acking::Root;

/// Past this, the spouts wait until some are let go or time out.
const MAX_HELD_BYTES: usize = 64 << 20;
const BOOKKEEPING_BYTES: usize = 96;

pub struct Held {
    pub root: Root,
    pub input: usize,
    /// The tuples that one call held, and this one's row among them.
    pub batch: Arc<Batch>,
    pub row: u32,
    pub deadline: Instant,
}

impl Held {
    fn bytes(&self) -> usize {
        BOOKKEEPING_BYTES + self.batch.bytes_of(&[self.row])
    }
}

#[derive(Default)]
pub struct Holds {
    tuples: HashMap<u64, Held>,
    deadlines: BTreeSet<(Instant, u64)>,
    bytes: usize,
}

impl Holds {
    pub fn is_empty(&self) -> bool {
        self.tuples.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.bytes > MAX_HELD_BYTES
    }

    pub fn root(&self, id: u64) -> Option<Root> {
        self.tuples.get(&id).map(|held| held.root)
    }

    pub fn insert(&mut self, id: u64, held: Held) {
        self.bytes += held.bytes();
        self.deadlines.insert((held.deadline, id));
        self.tuples.insert(id, held);
    }

    pub fn remove(&mut self, id: u64) -> Option<Held> {
        let held = self.tuples.remove(&id)?;
        self.bytes -= held.bytes();
        self.deadlines.remove(&(held.deadline, id));
        Some(held)
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.deadlines.first().map(|&(deadline, _)| deadline)
    }

    /// The one that would time out first.
    pub fn pop(&mut self) -> Option<Held> {
        self.remove(self.deadlines.first()?.1)
    }
}
