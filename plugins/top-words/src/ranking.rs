use std::{cmp::Reverse, collections::BTreeSet};

use arashi_sdk::prelude::*;
use serde::Deserialize;

#[derive(Deserialize)]
struct Config {
    n: usize,
}

#[derive(Tuple)]
pub struct Counted<'a> {
    word: &'a str,
    count: i64,
}

#[derive(Tuple)]
struct Ranked<'a> {
    rank: i64,
    word: &'a str,
    count: i64,
}

/// The highest count first, and equal counts by word.
type Leaders = BTreeSet<(Reverse<i64>, String)>;

/// Numbers the `n` words with the highest counts.
pub struct Ranking {
    n: usize,
    ranked: Stream<Ranked<'static>>,
}

impl Aggregator for Ranking {
    type Input<'a> = Counted<'a>;
    type Accumulator = Leaders;

    fn new(setup: &mut Setup) -> Result<Self> {
        let Config { n } = setup.config()?;
        setup.enable(Feature::Combines);
        setup.enable(Feature::ManyRows);
        Ok(Self { n, ranked: setup.stream("default") })
    }

    fn init(&self) -> Leaders {
        Leaders::new()
    }

    fn add(&self, leaders: &mut Leaders, input: Counted) -> Result {
        if input.count > 0 {
            self.admit(leaders, (Reverse(input.count), input.word.to_owned()));
        }
        Ok(())
    }

    fn merge(&self, leaders: &mut Leaders, others: Leaders) -> Result {
        others.into_iter().for_each(|other| self.admit(leaders, other));
        Ok(())
    }

    fn complete(&self, leaders: Leaders) -> Result {
        for (rank, (Reverse(count), word)) in (1..).zip(leaders) {
            self.ranked.emit(Ranked { rank, word: &word, count });
        }
        Ok(())
    }
}

impl Ranking {
    fn admit(&self, leaders: &mut Leaders, candidate: (Reverse<i64>, String)) {
        leaders.insert(candidate);
        if leaders.len() > self.n {
            leaders.pop_last();
        }
    }
}
