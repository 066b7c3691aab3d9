//! Under `exactly-once` a root is acked by the commit that covers it. This remembers when each was emitted.

use std::time::Duration;

use tokio::time::Instant;

use crate::metrics::Meter;

/// Rows that follow the last entry this closely share its time.
const FIRST_GRAIN: Duration = Duration::from_micros(100);
/// The grain doubles after each so many entries, which bounds them however long a commit takes.
const ENTRIES_PER_GRAIN: usize = 128;

#[derive(Default)]
pub struct Uncommitted {
    fresh: Vec<(Instant, usize)>,
    in_snapshot: Vec<(Instant, usize)>,
}

impl Uncommitted {
    pub fn add(&mut self, rows: usize) {
        let (now, grain) =
            (Instant::now(), FIRST_GRAIN * 2u32.saturating_pow((self.fresh.len() / ENTRIES_PER_GRAIN) as u32));
        match self.fresh.last_mut() {
            Some((at, count)) if now - *at < grain => *count += rows,
            _ => self.fresh.push((now, rows)),
        }
    }

    pub fn on_snapshot(&mut self) {
        self.in_snapshot.append(&mut self.fresh);
    }

    pub fn on_committed(&mut self, meter: &Meter) {
        self.in_snapshot.drain(..).for_each(|(at, rows)| meter.count_acked(at.elapsed(), rows));
    }
}
