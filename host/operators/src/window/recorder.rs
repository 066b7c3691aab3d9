//! Reads the windows of a call's keys, writes them back, and moves each key's timer to match.

use arashi_model::{
    Call, Column, Fault, Keyed, MapWrites, TimeDomain, Timer, TimerWrite, Type, ValueWrites, Writes, step::Measure,
};

use super::{
    progress::Progress,
    shelf::{PAGES, Shelf, TUPLES},
    stored::{Stored, take},
};

/// When a window by count that never fills is due: the last second of the year 9999, which only the
/// end of the input reaches.
pub const END_OF_INPUT: i64 = 253_402_300_799_000_000;

/// A bolt's own timers have lower tags.
const TAG: u64 = 1 << 32;

pub fn is_window_timer(timer: &Timer) -> bool {
    timer.tag == TAG
}

pub struct Recorder<'a> {
    keyed: Keyed<'a>,
    measure: Measure,
    now: i64,
    values: ValueWrites,
    maps: [MapWrites; 2],
    timers: Vec<TimerWrite>,
    value: Vec<u8>,
}

impl<'a> Recorder<'a> {
    pub fn new(measure: Measure, state: usize, keyed: Keyed<'a>, call: &Call<'_>) -> Self {
        let (keys, stored) = (keyed.keys.distinct.len(), &keyed.keys.values[state]);
        let values = Column::with_capacity(Type::Bytes, keys, stored.data().len());
        let maps = [PAGES, TUPLES].map(|map| MapWrites {
            state: state + map,
            cleared: Vec::new(),
            keys: Vec::new(),
            sub_keys: Column::new(Type::Bytes),
            values: Column::new(Type::Bytes),
        });
        let values = ValueWrites { state, keys: Vec::with_capacity(keys), values };
        Self { keyed, measure, now: call.now, values, maps, timers: Vec::new(), value: Vec::new() }
    }

    #[inline]
    pub fn read(&self, key: u32) -> Result<(Progress, Shelf<'a>), Fault> {
        let mut stored = self.keyed.keys.values[self.values.state].cell(key as usize);
        let progress = stored.as_mut().map_or(Ok(Progress::FRESH), take)?;
        Ok((progress, Shelf::open(self.keyed, self.values.state, key, stored)?))
    }

    fn next_timer(&self, progress: &Progress) -> Option<i64> {
        match (self.measure, progress.due?) {
            (Measure::Count, due) if due <= progress.count => Some(self.now),
            (Measure::Count, _) => (progress.count > progress.sealed).then_some(END_OF_INPUT),
            (_, due) => Some(due),
        }
    }

    pub fn write_timer(&mut self, key: u32, at: Option<i64>, set: bool) {
        let domain = if self.measure == Measure::EventTime { TimeDomain::Event } else { TimeDomain::Processing };
        self.timers.extend(at.map(|at| TimerWrite { key, timer: Timer { domain, at, tag: TAG }, set }));
    }

    /// Says how many bytes the key's value takes.
    pub fn record(&mut self, key: u32, progress: &mut Progress, shelf: &mut Shelf<'_>) -> usize {
        let next = self.next_timer(progress);
        if next != progress.timer {
            self.write_timer(key, progress.timer, false);
            self.write_timer(key, next, true);
            progress.timer = next;
        }
        self.value.clear();
        progress.write(&mut self.value);
        for write in shelf.save(&mut self.value) {
            let map = &mut self.maps[write.map - PAGES];
            map.keys.push(key);
            map.sub_keys.push_cell(Some(&write.sub_key));
            map.values.push_cell(write.value.as_deref());
        }
        let is_needed = progress.due.is_some() || self.measure == Measure::Count;
        self.values.keys.push(key);
        self.values.values.push_cell(is_needed.then_some(&self.value));
        self.value.len()
    }

    pub fn finish(self, writes: &mut Writes) {
        writes.values.push(self.values);
        writes.maps.extend(self.maps.into_iter().filter(|map| !map.keys.is_empty()));
        writes.timers.extend(self.timers);
    }
}
