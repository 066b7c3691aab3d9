use arashi_sdk::prelude::*;

/// Counts tuples, as the built-in of that name does. It is here so that all of a query's arithmetic is sandboxed.
pub struct Count;

impl Combiner for Count {
    type Input<'a> = ();
    type Value = i64;

    fn new(_: &mut Setup) -> Result<Self> {
        Ok(Self)
    }

    fn init(&self, _: ()) -> Result<i64> {
        Ok(1)
    }

    fn combine(&self, some: i64, others: i64) -> Result<i64> {
        Ok(some + others)
    }

    fn zero(&self) -> i64 {
        0
    }
}
