//! Each export interface of `wit/`, presented as the model's trait for it.

mod aggregator;
mod bolt;
mod opened;
mod sink;
mod spout;

use arashi_model::{Fault, Kind};

pub use self::{aggregator::PluginAggregator, bolt::Bolt, sink::Sink, spout::Spout};
use crate::instance::Instance;

/// Checks that the plugin has the interface that runs this kind.
pub fn probe(instance: &mut Instance, kind: Kind) -> Result<(), Fault> {
    match kind {
        Kind::Spout => spout::Functions::find(instance).map(drop),
        Kind::Bolt => Bolt::find(instance).map(drop),
        Kind::Aggregator => PluginAggregator::find(instance).map(drop),
        Kind::Sink => Sink::find(instance).map(drop),
    }
}
