//! Reads event times from a field, and keeps a watermark for each partition.

use std::{collections::BTreeMap, time::Duration};

use arashi_model::{Column, EventTime, Value, json, micros};
use serde::{Deserialize, Serialize};

use super::Mark;
use crate::flow::Tags;

/// While a source has a backlog, a partition is idle only after it has missed this many turns.
const MISSED_TURNS: u32 = 8;

/// How far one partition has got. It is part of the stored format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Newest {
    time: Option<i64>,
    /// The last row's time, if it was too far past `time` to be believed alone.
    leap: Option<i64>,
}

impl Newest {
    #[inline]
    fn see(&mut self, time: i64, max_ahead: i64) {
        let is_near = |newest: Option<i64>| newest.is_some_and(|newest| time <= newest.saturating_add(max_ahead));
        if let Some(leap) = self.leap.take().filter(|_| !is_near(self.time)) {
            let agree = leap <= time.saturating_add(max_ahead);
            self.time = Some(if agree { leap } else { time });
        }
        match is_near(self.time) {
            true => self.time = self.time.max(Some(time)),
            false => self.leap = Some(time),
        }
    }

    #[inline]
    fn watermark(&self, lateness: i64) -> Option<i64> {
        self.time.map(|time| time.saturating_sub(lateness))
    }
}

#[derive(Default)]
struct Partition {
    newest: Newest,
    is_changed: bool,
    is_listed: bool,
    has_ended: bool,
    silence: Duration,
}

pub struct Stamper {
    rule: EventTime,
    stored: BTreeMap<String, Newest>,
    partitions: BTreeMap<String, Partition>,
    has_listed: bool,
}

impl Stamper {
    pub fn new(rule: EventTime, stored: BTreeMap<String, Newest>) -> Self {
        Self { rule, stored, partitions: BTreeMap::new(), has_listed: false }
    }

    pub fn field(&self, stream: usize) -> Option<usize> {
        self.rule.fields[stream]
    }

    pub fn partitions(&self) -> usize {
        self.partitions.len()
    }

    fn partition(&mut self, name: &str) -> &mut Partition {
        let newest = self.stored.get(name).copied().unwrap_or_default();
        self.partitions.entry(name.to_owned()).or_insert_with(|| Partition { newest, ..Partition::default() })
    }

    /// Notes the partitions that may yet give rows. Those that were listed before and are not now have ended.
    pub fn list(&mut self, names: &[String]) {
        self.has_listed = true;
        self.partitions.values_mut().for_each(|partition| partition.has_ended = partition.is_listed);
        for name in names {
            let partition = self.partition(name);
            (partition.is_listed, partition.has_ended) = (true, false);
        }
    }

    pub fn forget(&mut self, name: &str) {
        self.stored.remove(name);
        self.partitions.remove(name);
    }

    pub fn end(&mut self) {
        self.partitions.values_mut().for_each(|partition| partition.has_ended = true);
    }

    /// Lets time pass in which the partitions could have given rows. With a backlog they may only
    /// have been waiting their turn, as they do under back-pressure, so little of it counts.
    pub fn listen(&mut self, elapsed: Duration, has_backlog: bool) {
        let Some(timeout) = self.rule.idle_timeout else { return };
        let turns = MISSED_TURNS * self.partitions.len().max(1) as u32;
        let counted = if has_backlog { elapsed.min(timeout / turns) } else { elapsed };
        self.partitions
            .values_mut()
            .for_each(|partition| partition.silence = partition.silence.saturating_add(counted));
    }

    /// How much more silence would make a partition idle.
    pub fn next_idle(&self) -> Option<Duration> {
        let left = |partition: &Partition| self.rule.idle_timeout?.checked_sub(partition.silence);
        self.partitions.values().filter(|partition| !self.is_idle(partition)).filter_map(left).min()
    }

    fn is_idle(&self, partition: &Partition) -> bool {
        partition.has_ended || self.rule.idle_timeout.is_some_and(|timeout| partition.silence >= timeout)
    }

    /// Sets the rows' times and lateness, and returns the rows whose time is unusable, with the reason.
    pub fn stamp(&mut self, partition: &str, times: &Column, now: i64, tags: &mut Tags) -> Vec<(usize, String)> {
        let (lateness, max_ahead) = (micros(self.rule.lateness), micros(self.rule.max_ahead));
        let (latest, partition) = (now.saturating_add(max_ahead), self.partition(partition));
        (partition.silence, partition.is_changed) = (Duration::ZERO, true);
        (tags.times, tags.late) = (vec![0; times.len()], vec![false; times.len()]);
        let mut refused = Vec::new();
        for row in 0..times.len() {
            match times.int(row) {
                Some(time) if time <= latest => {
                    partition.newest.see(time, max_ahead);
                    let is_behind = Some(time) < partition.newest.watermark(lateness);
                    (tags.times[row], tags.late[row]) = (time, is_behind && !tags.roots[row].is_replay());
                }
                Some(time) => refused.push((row, too_far_ahead(time))),
                None => refused.push((row, "is null".to_owned())),
            }
        }
        refused
    }

    pub fn mark(&self) -> Mark {
        if !self.has_listed {
            // It may have partitions that it does not know of yet, so it is not idle.
            return Mark::default();
        }
        let lateness = micros(self.rule.lateness);
        let mark = |it: &Partition| Mark { is_idle: self.is_idle(it), ..Mark::at(it.newest.watermark(lateness)) };
        Mark::meet(self.partitions.values().map(mark))
    }

    pub fn take_changes(&mut self) -> impl Iterator<Item = (&str, Newest)> {
        let changed = self.partitions.iter_mut();
        changed.filter_map(|(name, it)| std::mem::take(&mut it.is_changed).then_some((name.as_str(), it.newest)))
    }
}

fn too_far_ahead(time: i64) -> String {
    let mut text = Vec::new();
    json::write_value(&mut text, Value::Timestamp(time));
    format!("is {}, too far in the future; check its unit, or raise `max-ahead`", String::from_utf8_lossy(&text))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn newest_after(times: &[i64]) -> Option<i64> {
        let mut newest = Newest::default();
        times.iter().for_each(|&time| newest.see(time, 100));
        newest.time
    }

    #[test]
    fn one_stray_time_never_moves_the_watermark() {
        assert_eq!(newest_after(&[1, 2, 9000, 3]), Some(3));
        assert_eq!(newest_after(&[9000, 1, 2]), Some(2));
        assert_eq!(newest_after(&[1, 2, 9000, 3, 9001, 4]), Some(4));
        assert_eq!(newest_after(&[1, 2, 9000, 500]), Some(500));
    }

    #[test]
    fn a_leap_counts_once_the_next_row_agrees() {
        assert_eq!(newest_after(&[50, 10]), Some(50));
        assert_eq!(newest_after(&[1, 2, 9000, 9001]), Some(9001));
        assert_eq!(newest_after(&[1000, 2000, 3000]), Some(2000));
    }
}
