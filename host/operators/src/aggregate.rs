//! Aggregators, and the steps that fold tuples with them.

mod chain;
mod epochs;
mod extreme;
mod folder;
mod numeric;
mod persistent;
mod summary;

pub use epochs::{Combine, EpochAggregate};
pub use folder::{Folded, Folder};
pub use persistent::PersistentAggregate;
