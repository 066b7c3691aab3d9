//! How much of what a sink has delivered the engine has committed, and so never offers again.

use std::collections::BTreeMap;

/// By series.
#[derive(Default)]
pub struct Progress(BTreeMap<String, Reach>);

/// How far a series is delivered: now, at the last flush, and at the one before, which is committed by now.
struct Reach {
    delivered: u64,
    flushed: u64,
    settled: u64,
}

impl Progress {
    /// For a delivery that begins at `first`. Returns the row before which all are committed.
    pub fn on_offer(&mut self, series: &str, first: u64) -> u64 {
        let start = Reach { delivered: first, flushed: first, settled: first };
        let reach = self.0.entry(series.to_owned()).or_insert(start);
        reach.delivered = first;
        reach.settled
    }

    pub fn on_delivered(&mut self, series: &str, rows: usize) {
        self.0.get_mut(series).into_iter().for_each(|reach| reach.delivered += rows as u64);
    }

    pub fn on_flush(&mut self) {
        self.0.values_mut().for_each(|reach| (reach.settled, reach.flushed) = (reach.flushed, reach.delivered));
    }
}
