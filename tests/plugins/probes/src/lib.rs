//! Spouts, bolts and sinks that show tests what the host does. Many take their orders from their input.

mod failing;
mod holding;
mod measure;
mod numbers;
mod pace;
mod routing;
mod state;

use arashi_sdk::prelude::*;

#[derive(Tuple)]
pub struct Line<'a> {
    line: &'a str,
}

export! {
    "stumble" => failing::Stumble,
    "shaky-sink" => failing::ShakySink,
    "collect" => holding::Collect,
    "hold" => holding::Hold,
    "measure" => measure::Measure,
    "bucket" => numbers::Bucket,
    "numbers" => numbers::Numbers,
    "dawdle" => pace::Dawdle,
    "slow-sink" => pace::SlowSink,
    "ticks" => pace::Ticks,
    "circle" => routing::Circle,
    "fan-out" => routing::FanOut,
    "route" => routing::Route,
    "store" => state::Store,
    "sum-latest" => state::SumLatest,
    "tally" => state::Tally,
}
