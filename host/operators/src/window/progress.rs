//! How far one key's windows have got, and the timer that takes them further.

use arashi_model::{
    Call, Column, Fault, TimeDomain, Timer, TimerWrite, Type, ValueWrites, Writes,
    step::{Measure, WindowSpec},
};
use serde::{Deserialize, Serialize};

use super::shelf::{decode, encode};

/// When a window by count that never fills is due: the last second of the year 9999, which only the
/// end of the input reaches.
pub const END_OF_INPUT: i64 = 253_402_300_799_000_000;

/// A bolt's own timers have lower tags.
const TAG: u64 = 1 << 32;

pub fn is_window_timer(timer: &Timer) -> bool {
    timer.tag == TAG
}

/// Part of the stored format. Its times are positions in a window by count.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// The next position in a window by count.
    pub count: i64,
    /// When there is next something to close: none if the key has no panes.
    pub due: Option<i64>,
    /// No pane starts before this. Reading from here skips what the store has yet to forget.
    pub oldest: i64,
    /// No pane starts after this.
    pub newest: i64,
    /// Nothing may be added before this any more.
    pub sealed: i64,
    pub stacks: Stacks,
    pub session: Option<Session>,
    timer: Option<i64>,
}

/// See [`super::sliding`].
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stacks {
    pub split: i64,
    /// Each pane from here to `split` is merged with those that follow it, up to `split`.
    pub front_from: i64,
    /// The panes from `split` to `back_end`, merged.
    #[serde(with = "serde_bytes")]
    pub back: Option<Vec<u8>>,
    pub back_end: i64,
}

/// The panes so far of a session that goes on.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Session {
    pub start: i64,
    /// Where its tuples that are still stored begin, and their size.
    pub stored_from: i64,
    pub bytes: usize,
    #[serde(with = "serde_bytes")]
    pub accumulator: Option<Vec<u8>>,
    /// Why it will have no result.
    pub failure: Option<String>,
}

impl Stacks {
    pub fn split_at(split: i64) -> Self {
        Self { split, front_from: split, back: None, back_end: split }
    }
}

impl Progress {
    pub fn read(stored: &Column, key: u32) -> Result<Self, Fault> {
        let fresh = Self {
            count: 0,
            due: None,
            oldest: i64::MAX,
            newest: i64::MIN,
            sealed: i64::MIN,
            stacks: Stacks::split_at(i64::MIN),
            session: None,
            timer: None,
        };
        stored.cell(key as usize).map_or(Ok(fresh), decode)
    }

    /// The bytes of the accumulators that it holds.
    pub fn size(&self) -> usize {
        let session = self.session.as_ref().and_then(|session| session.accumulator.as_ref());
        self.stacks.back.iter().chain(session).map(Vec::len).sum()
    }
}

/// Writes keys' progress, and moves their timers to match.
pub struct Recorder {
    measure: Measure,
    now: i64,
    values: ValueWrites,
    timers: Vec<TimerWrite>,
}

impl Recorder {
    pub fn new(spec: WindowSpec, state: usize, call: &Call<'_>) -> Self {
        let values = ValueWrites { state, keys: Vec::new(), values: Column::new(Type::Bytes) };
        Self { measure: spec.measure, now: call.now, values, timers: Vec::new() }
    }

    fn next_timer(&self, progress: &Progress) -> Option<i64> {
        match (self.measure, progress.due?) {
            (Measure::Count, due) if due <= progress.count => Some(self.now),
            (Measure::Count, _) => (progress.count > progress.sealed).then_some(END_OF_INPUT),
            (_, due) => Some(due),
        }
    }

    fn write_timer(&mut self, key: u32, at: Option<i64>, set: bool) {
        let domain = if self.measure == Measure::EventTime { TimeDomain::Event } else { TimeDomain::Processing };
        self.timers.extend(at.map(|at| TimerWrite { key, timer: Timer { domain, at, tag: TAG }, set }));
    }

    /// `renew` sets the timer again even if its time is the same, for when it has fired.
    pub fn record(&mut self, key: u32, mut progress: Progress, stored: &Column, renew: bool) -> Result<(), Fault> {
        let next = self.next_timer(&progress);
        if renew || next != progress.timer {
            self.write_timer(key, progress.timer, false);
            progress.timer = next;
            self.write_timer(key, progress.timer, true);
        }
        let is_needed = progress.due.is_some() || self.measure == Measure::Count;
        let encoded = is_needed.then(|| encode(&progress)).transpose()?;
        if encoded.as_deref() != stored.cell(key as usize) {
            self.values.keys.push(key);
            self.values.values.push_cell(encoded.as_deref());
        }
        Ok(())
    }

    pub fn finish(self, writes: &mut Writes) {
        writes.values.push(self.values);
        writes.timers.extend(self.timers);
    }
}
