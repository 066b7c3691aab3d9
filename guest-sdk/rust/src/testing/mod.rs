//! Runs exports in `cargo test`, with no WebAssembly.
//!
//! A [`Host`] stands in for Arashi. Calls go through the code that runs in the sandbox, so a tuple that fails leaves
//! no effects here either. Nothing is retried: an error comes back to the test, and a panic fails it.
//!
//! ```
//! use arashi_sdk::{prelude::*, testing::*};
//!
//! #[derive(Tuple)]
//! struct Word<'a> {
//!     #[tuple(key)]
//!     word: &'a str,
//! }
//!
//! struct Count(ValueState<i64>, Stream<i64>);
//!
//! impl Bolt for Count {
//!     type Input<'a> = Word<'a>;
//!
//!     fn new(setup: &mut Setup) -> Result<Self> {
//!         Ok(Self(setup.value("count"), setup.stream("default")))
//!     }
//!
//!     fn execute(&mut self, _: Word, _: &Context) -> Result {
//!         let count = self.0.get().unwrap_or(0) + 1;
//!         self.0.set(count);
//!         self.1.emit(count);
//!         Ok(())
//!     }
//! }
//!
//! let mut count = Host::new().task().bolt::<Count>()?;
//! for word in ["to", "be", "to"] {
//!     count.send(Word { word })?;
//! }
//! assert_eq!(count.take("default").json(), json!([{ "value": 1 }, { "value": 1 }, { "value": 2 }]));
//! assert_eq!(count.value::<i64>("count", "to"), Some(2));
//! # Ok::<(), Error>(())
//! ```

mod aggregator;
mod bolt;
mod host;
pub(crate) mod imports;
mod sink;
mod spout;
mod store;
mod table;
mod task;

pub use serde_json::json;

pub use self::{
    aggregator::TestAggregator, bolt::TestBolt, host::Host, sink::TestSink, spout::TestSpout, table::Tuples,
    task::TestTask,
};
