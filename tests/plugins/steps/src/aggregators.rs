//! One aggregator of each kind.

use std::collections::BTreeSet;

use arashi_sdk::prelude::*;

use crate::Number;

pub struct Product;

impl Combiner for Product {
    type Input<'a> = Number;
    type Value = i64;

    fn new(_: &mut Setup) -> Result<Self> {
        Ok(Self)
    }

    fn init(&self, input: Number) -> Result<i64> {
        Ok(input.get())
    }

    fn combine(&self, left: i64, right: i64) -> Result<i64> {
        left.checked_mul(right).ok_or_else(|| Error::invalid("the product overflows"))
    }

    fn zero(&self) -> i64 {
        1
    }
}

/// Writes the numbers down in the order that it gets them.
pub struct Trail;

impl Reducer for Trail {
    type Input<'a> = Number;
    type Value = String;

    fn new(_: &mut Setup) -> Result<Self> {
        Ok(Self)
    }

    fn init(&self) -> String {
        String::new()
    }

    fn reduce(&self, trail: String, input: Number) -> Result<String> {
        Ok(format!("{trail}>{}", input.get()))
    }
}

/// Gives a row for each number that it has seen.
pub struct EachOnce(Stream<Number>);

impl Aggregator for EachOnce {
    type Input<'a> = Number;
    type Accumulator = BTreeSet<i64>;

    fn new(setup: &mut Setup) -> Result<Self> {
        setup.enable(Feature::ManyRows);
        Ok(Self(setup.stream("default")))
    }

    fn init(&self) -> BTreeSet<i64> {
        BTreeSet::new()
    }

    fn add(&self, seen: &mut BTreeSet<i64>, input: Number) -> Result {
        seen.insert(input.get());
        Ok(())
    }

    fn complete(&self, seen: BTreeSet<i64>) -> Result {
        seen.into_iter().for_each(|n| self.0.emit(Number { n }));
        Ok(())
    }
}
