//! The traits that authors implement, each with the loop that drives it through a call.

mod aggregator;
mod bolt;
mod fold;
mod sink;
mod spout;
mod window;

pub use self::{
    aggregator::Aggregator,
    bolt::Bolt,
    fold::{Combiner, Reducer},
    sink::{Delivery, Sink},
    spout::{Next, Poll, Spout},
    window::{Window, WindowBolt},
};
#[cfg(not(target_arch = "wasm32"))]
pub use self::{bolt::AsBolt, sink::AsSink, spout::AsSpout, window::AsWindowBolt};
use crate::{Error, Result, Setup, Task, data::Buffers, transaction::Wiring, wit, wit::types};

/// A type that can be exported. `Trait` is inferred, and only keeps the blanket implementations apart.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be exported",
    note = "implement one of Bolt, WindowBolt, Spout, Sink, Combiner, Reducer and Aggregator"
)]
pub trait Export<Trait> {
    /// The WIT interface that runs it.
    const KIND: &'static str;

    fn start(setup: &mut Setup) -> Result<Driver>;
}

/// An author's struct, behind the only dynamic call that a batch meets.
pub enum Driver {
    Bolt(Box<dyn DriveBolt>),
    Spout(Box<dyn DriveSpout>),
    Sink(Box<dyn DriveSink>),
    Aggregator(Box<dyn DriveAggregator>),
}

/// What an open task keeps besides the author's struct.
pub struct Runtime {
    pub(crate) task: Task,
    pub(crate) wiring: Wiring,
}

pub trait DriveBolt {
    fn open(&mut self, task: &Task) -> Result;
    fn execute(&mut self, runtime: &Runtime, call: &wit::bolt::Call) -> Result<wit::bolt::Effects>;
}

pub trait DriveSpout {
    fn open(&mut self, task: &Task, positions: &[wit::spout::Position]) -> Result<Vec<String>>;
    fn next(&mut self, runtime: &Runtime, max_rows: usize) -> Result<wit::spout::Polled>;
    fn settle(&mut self, runtime: &Runtime, verdicts: &[wit::spout::Verdict]) -> Result;
}

pub trait DriveSink {
    fn open(&mut self, task: &Task) -> Result;
    fn deliver(
        &mut self,
        runtime: &Runtime,
        input: u32,
        tuples: &types::Batch,
        id: &wit::sink::DeliveryId,
    ) -> Result<wit::sink::Delivered>;
}

pub trait DriveAggregator {
    fn add(&self, runtime: &Runtime, accumulators: &Buffers, groups: &[u32], tuples: &types::Batch) -> Result<Buffers>;
    fn merge(&self, runtime: &Runtime, accumulators: &Buffers, groups: &[u32], others: &Buffers) -> Result<Buffers>;
    fn results(&self, runtime: &Runtime, accumulators: &Buffers) -> Result<wit::aggregator::Results>;
}

/// For a method that has a default only so that those who do not ask for it need not write it.
fn unimplemented(method: &str) -> Result {
    Err(Error::fatal(format_args!("the plugin asks for `{method}` to be called, but does not implement it")))
}
