//! Write Arashi's spouts, bolts, aggregators and sinks in Rust.
//!
//! ```
//! use arashi_sdk::prelude::*;
//!
//! #[derive(Tuple)]
//! struct Word<'a> {
//!     word: &'a str,
//! }
//!
//! struct Split(Stream<Word<'static>>);
//!
//! impl Bolt for Split {
//!     type Input<'a> = &'a str;
//!
//!     fn new(setup: &mut Setup) -> Result<Self> {
//!         Ok(Self(setup.stream("default")))
//!     }
//!
//!     fn execute(&mut self, text: &str, _: &Context) -> Result {
//!         text.split_ascii_whitespace().for_each(|word| self.0.emit(Word { word }));
//!         Ok(())
//!     }
//! }
//!
//! export! { "split" => Split }
//! ```
//!
//! Each export asks [`Setup`] for its config, streams and state, and keeps the handles that it gets.
//! What is done through them while handling one tuple is a transaction: if the method returns an
//! error, none of it happened. The struct's other fields are not rolled back, and the host may
//! replace the whole struct between any two calls, so keep in them only what can be made again.

// Lets the derive macro's paths resolve in this crate's own tests.
extern crate self as arashi_sdk;

mod config;
mod context;
mod data;
#[cfg(all(target_arch = "wasm32", getrandom_backend = "custom"))]
mod entropy;
mod error;
mod export;
pub mod fs;
mod hold;
mod host;
pub mod http;
mod kinds;
mod metrics;
mod setup;
mod state;
mod stream;
mod task;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
#[cfg(test)]
mod tests;
mod timer;
mod transaction;
mod wit;

pub use arashi_sdk_macros::Tuple;
pub use log::{debug, error, info, warn};

pub use crate::{
    context::Context,
    data::{Batch, Column, Field, FieldValue, Input, Json, Row, Timestamp, Tuple, Type},
    error::{Error, ErrorKind, Result},
    hold::{Held, Holder},
    host::{fill_random, monotonic, now, random},
    kinds::{Aggregator, Bolt, Combiner, Delivery, Next, Poll, Reducer, Sink, Spout, Window, WindowBolt},
    metrics::{Counter, Gauge, Histogram},
    setup::{Feature, Setup},
    state::{Entries, Lookup, MapState, State, Stored, SubKey, ValueState},
    stream::{DirectStream, Stream, Subscriber, Target},
    task::{Subscription, Task},
    timer::{Clock, Timer, Timers},
};

/// All that most plugins need.
pub mod prelude {
    pub use crate::{
        Aggregator, Batch, Bolt, Clock, Combiner, Context, Counter, Delivery, DirectStream, Error, Feature, Gauge,
        Held, Histogram, Holder, Json, Lookup, MapState, Next, Poll, Reducer, Result, Row, Setup, Sink, Spout, State,
        Stream, Task, Timer, Timers, Timestamp, Tuple, ValueState, Window, WindowBolt, debug, error, export, http,
        info, warn,
    };
}

/// What the macros expand to. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::{
        data::{Buffers, ColumnBuilder, field, read_field},
        export::{Entry, Exports, Plugin},
        wit::bindings,
    };
}
