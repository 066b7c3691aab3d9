//! How one node answers for all: it passes requests on to the owners of topologies, and gathers what they know.

mod gather;
mod nodes;
mod passage;

pub(crate) use self::passage::{Errand, Passage, Wanted, admit_passed};
