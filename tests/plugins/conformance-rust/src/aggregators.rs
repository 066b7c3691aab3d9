//! One aggregator of each form.

use arashi_sdk::prelude::*;
use serde::Deserialize;

use crate::{Number, Word};

pub struct Total;

impl Combiner for Total {
    type Input<'a> = Number;
    type Value = i64;

    fn new(_: &mut Setup) -> Result<Self> {
        Ok(Self)
    }

    fn init(&self, Number { n }: Number) -> Result<i64> {
        Ok(n)
    }

    fn combine(&self, left: i64, right: i64) -> Result<i64> {
        left.checked_add(right).ok_or_else(|| Error::invalid("the sum does not fit 64 bits"))
    }

    fn zero(&self) -> i64 {
        0
    }
}

pub struct Joined;

impl Reducer for Joined {
    type Input<'a> = Word<'a>;
    type Value = String;

    fn new(_: &mut Setup) -> Result<Self> {
        Ok(Self)
    }

    fn init(&self) -> String {
        String::new()
    }

    fn reduce(&self, joined: String, Word { word }: Word) -> Result<String> {
        Ok(joined + word)
    }
}

#[derive(Deserialize)]
struct LargestConfig {
    keep: usize,
}

#[derive(Tuple)]
struct Ranked {
    rank: i64,
    n: i64,
}

pub struct Largest {
    keep: usize,
    out: Stream<Ranked>,
}

impl Aggregator for Largest {
    type Input<'a> = Number;
    type Accumulator = Vec<i64>;

    fn new(setup: &mut Setup) -> Result<Self> {
        setup.enable(Feature::Combines);
        setup.enable(Feature::ManyRows);
        let LargestConfig { keep } = setup.config()?;
        Ok(Self { keep, out: setup.stream("default") })
    }

    fn init(&self) -> Vec<i64> {
        Vec::new()
    }

    fn add(&self, largest: &mut Vec<i64>, Number { n }: Number) -> Result {
        self.merge(largest, vec![n])
    }

    fn merge(&self, largest: &mut Vec<i64>, others: Vec<i64>) -> Result {
        largest.extend(others);
        largest.sort_by(|left, right| right.cmp(left));
        largest.truncate(self.keep);
        Ok(())
    }

    fn complete(&self, largest: Vec<i64>) -> Result {
        (1..).zip(largest).for_each(|(rank, n)| self.out.emit(Ranked { rank, n }));
        Ok(())
    }
}
