//! The panes of one key that a call has read, so that closing several windows reads each only once.

use std::{collections::BTreeMap, ops::Range};

use super::shelf::Pane;

/// Past this much it starts afresh.
const MAX_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct Fetched {
    panes: BTreeMap<i64, Pane>,
    /// It has every pane that starts in these. No two of them touch.
    known: Vec<Range<i64>>,
    bytes: usize,
}

impl Fetched {
    pub fn known_until(&self, from: i64) -> Option<i64> {
        self.known.iter().find(|known| known.contains(&from)).map(|known| known.end)
    }

    pub fn panes(&self, starts: Range<i64>) -> impl Iterator<Item = &Pane> {
        self.panes.range(starts).map(|(_, pane)| pane)
    }

    /// Takes all the panes that start in a range, and says how far it now knows them from there.
    pub fn add(&mut self, mut starts: Range<i64>, panes: Vec<Pane>) -> i64 {
        if self.bytes > MAX_BYTES {
            *self = Self::default();
        }
        self.bytes += panes.iter().map(Pane::size).sum::<usize>();
        self.panes.extend(panes.into_iter().map(|pane| (pane.start, pane)));
        let Range { start, end } = starts;
        for touching in self.known.extract_if(.., |known| known.start <= end && start <= known.end) {
            starts = starts.start.min(touching.start)..starts.end.max(touching.end);
        }
        self.known.push(starts.clone());
        starts.end
    }
}
