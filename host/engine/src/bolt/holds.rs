//! The tuples that an instance holds, and when each times out.

use std::{collections::BTreeSet, time::Duration};

use foldhash::HashMap;
use tokio::time::Instant;

use super::job::Items;
use crate::acking::Root;

/// Past this, the spouts wait until some are let go or time out.
const MAX_HELD_BYTES: usize = 64 << 20;
const BOOKKEEPING_BYTES: usize = 512;

pub struct Holds {
    timeout: Duration,
    /// Each is a copy of one tuple, with its deadline on a clock that stops.
    tuples: HashMap<u64, (Items, Duration)>,
    deadlines: BTreeSet<(Duration, u64)>,
    bytes: usize,
    /// That clock's time when it last stopped, and when it has run since.
    stopped_at: Duration,
    running_since: Option<Instant>,
}

impl Holds {
    pub fn new(timeout: Duration) -> Self {
        let (tuples, deadlines, bytes, stopped_at) = Default::default();
        Self { timeout, tuples, deadlines, bytes, stopped_at, running_since: None }
    }

    fn now(&self) -> Duration {
        self.stopped_at + self.running_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// The clock stops while the host keeps the bolt from running, since it could not ack then.
    pub fn run_clock(&mut self, runs: bool) {
        if runs != self.running_since.is_some() {
            (self.stopped_at, self.running_since) = (self.now(), runs.then(Instant::now));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.tuples.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn is_full(&self) -> bool {
        self.bytes > MAX_HELD_BYTES
    }

    pub fn root(&self, id: u64) -> Option<Root> {
        self.tuples.get(&id).map(|(tuple, _)| tuple.tags.roots[0])
    }

    /// Starts its timeout.
    pub fn insert(&mut self, id: u64, tuple: Items) {
        let deadline = self.now() + self.timeout;
        self.bytes += BOOKKEEPING_BYTES + tuple.bytes();
        self.deadlines.insert((deadline, id));
        self.tuples.insert(id, (tuple, deadline));
    }

    pub fn remove(&mut self, id: u64) -> Option<Items> {
        let (tuple, deadline) = self.tuples.remove(&id)?;
        self.bytes -= BOOKKEEPING_BYTES + tuple.bytes();
        self.deadlines.remove(&(deadline, id));
        Some(tuple)
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        Some(self.running_since? + self.deadlines.first()?.0.saturating_sub(self.stopped_at))
    }

    /// The one that would time out first.
    pub fn pop(&mut self) -> Option<Items> {
        self.remove(self.deadlines.first()?.1)
    }
}
