//! Which part of a broker's log a spout reads.

use std::ops::Range;

use arashi_model::{Fault, Reject};

use crate::Config;

const DEFAULT_PREFETCH_BYTES: usize = 16 << 20;
const MIN_PREFETCH_BYTES: usize = 1 << 20;
const MAX_PREFETCH_BYTES: usize = 1 << 30;

#[derive(Clone, Copy)]
pub struct Reading {
    /// Where to begin when no position is stored.
    pub start: Start,
    /// If not, it ends where the log ended when it was opened.
    pub follows: bool,
    pub prefetch_bytes: usize,
    skips_lost: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Earliest,
    Latest,
    At(jiff::Timestamp),
}

impl Reading {
    pub fn configure(config: &mut Config<'_>) -> Self {
        let expected = "`earliest`, `latest`, or a time with its zone such as `2026-01-31T12:00:00Z`";
        let start = config.scalar("start", expected, |text| match text {
            "earliest" => Some(Start::Earliest),
            "latest" => Some(Start::Latest),
            time => time.parse().ok().map(|time: jiff::Timestamp| Start::At(time.max(jiff::Timestamp::UNIX_EPOCH))),
        });
        let prefetch_bytes = config.size("prefetch", MAX_PREFETCH_BYTES).unwrap_or(DEFAULT_PREFETCH_BYTES);
        if prefetch_bytes < MIN_PREFETCH_BYTES {
            config.problem(&["prefetch"], "`prefetch` must be at least `1MiB`");
        }
        Self {
            start: start.unwrap_or(Start::Earliest),
            follows: config.flag("follow").unwrap_or(true),
            prefetch_bytes,
            skips_lost: config.choice("if-lost", &[("halt", false), ("skip", true)]).unwrap_or(false),
        }
    }

    /// The broker has dropped these places, in `unit`s, unread. Gives the dead letter that says so, if it may go on.
    pub fn on_removed(&self, partition: &str, unit: &str, places: Range<u64>) -> Result<Reject, Fault> {
        let (first, last) = (places.start, places.end - 1);
        let reason = format!("{unit}s {first} to {last} were removed from the broker before they were read");
        self.on_lost(partition, format!("{unit} {first}"), reason)
    }

    /// As [`Self::on_removed`], for a position beyond the `end` of the log.
    pub fn on_cut_back(&self, partition: &str, unit: &str, position: u64, end: u64) -> Result<Reject, Fault> {
        let reason = format!(
            "it was read up to {unit} {position} but now ends before {unit} {end}, so it was made anew or lost records"
        );
        self.on_lost(partition, format!("{unit} {position}"), reason)
    }

    fn on_lost(&self, partition: &str, place: String, reason: String) -> Result<Reject, Fault> {
        if !self.skips_lost {
            let remedy = "set `if-lost: skip` to go on from the oldest record that is there";
            return Err(Fault::fatal(format!("{partition}: {reason}; {remedy}")));
        }
        Ok(Reject { place, content: String::new(), reason })
    }
}
