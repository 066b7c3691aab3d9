//! A spout that never ends, with two partitions that have a backlog and one that never has anything.

use std::time::Duration;

use arashi_sdk::prelude::*;
use serde::Deserialize;

#[derive(Tuple)]
struct Reading {
    at: Timestamp,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    /// Each busy partition has a reading at every millisecond from 0 to this one.
    last: i64,
}

pub struct Feeds {
    out: Stream<Reading>,
    config: Config,
}

impl Spout for Feeds {
    type Position = i64;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self { config: setup.config()?, out: setup.stream("default") })
    }

    fn partitions(&self, _: &Task) -> Vec<String> {
        ["fast", "slow", "empty"].map(String::from).into()
    }

    fn next(&mut self, next: &mut i64, poll: &Poll) -> Result<Next> {
        if poll.partition() == "empty" || *next > self.config.last {
            return Ok(Next::After(Duration::from_millis(20)));
        }
        let end = (*next + if poll.partition() == "fast" { 150 } else { 50 }).min(self.config.last + 1);
        (*next..end).for_each(|millis| self.out.emit(Reading { at: Timestamp::from_millis(millis) }));
        *next = end;
        Ok(Next::Now)
    }
}
