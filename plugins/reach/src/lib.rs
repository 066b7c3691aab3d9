//! The reach of a link: how many different people follow someone who posted it.

use arashi_sdk::prelude::*;

export! { "expand" => Expand, "one" => One }

/// Emits each name in a list. A state query that found nothing gives no list.
struct Expand {
    names: Stream<String>,
}

impl Bolt for Expand {
    type Input<'a> = Option<Json<Vec<String>>>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self { names: setup.stream("default") })
    }

    fn execute(&mut self, list: Self::Input<'_>, _: &Context) -> Result {
        for name in list.unwrap_or_default().0 {
            self.names.emit(name);
        }
        Ok(())
    }
}

/// Gives 1 for a group with any tuples at all, which leaves one row for each follower.
struct One;

impl Combiner for One {
    type Input<'a> = ();
    type Value = i64;

    fn new(_: &mut Setup) -> Result<Self> {
        Ok(Self)
    }

    fn init(&self, _: ()) -> Result<i64> {
        Ok(1)
    }

    fn combine(&self, _: i64, _: i64) -> Result<i64> {
        Ok(1)
    }

    fn zero(&self) -> i64 {
        0
    }
}
