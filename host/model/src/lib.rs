//! The vocabulary of the host: data in columns, the graph, and the traits at its seams.
//!
//! The engine drives [`Source`]s and [`Operator`]s and keeps their state in a [`Store`]. It knows
//! them only through this crate, so plugins, built-ins and test doubles are all the same to it.

mod aggregator;
mod batch;
mod clock;
mod column;
mod dead_letter;
mod description;
mod distinct;
mod effects;
mod fault;
mod graph;
mod histogram;
pub mod json;
pub mod key;
mod log;
mod memory;
mod operator;
mod plugin_metrics;
mod schema;
mod source;
pub mod step;
mod store;
mod task;
mod value;

pub use aggregator::*;
pub use batch::*;
pub use clock::*;
pub use column::*;
pub use dead_letter::*;
pub use description::*;
pub use distinct::*;
pub use effects::*;
pub use fault::*;
pub use graph::*;
pub use histogram::*;
pub use log::*;
pub use memory::*;
pub use operator::*;
pub use plugin_metrics::*;
pub use schema::*;
pub use source::*;
pub use store::*;
pub use task::*;
pub use value::*;
