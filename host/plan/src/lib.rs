//! Turns a topology file into a checked graph, or into one report of all that is wrong with it.
//!
//! There is no I/O here. [`parse`] reads the text and lists the plugins that it names, the caller
//! loads those, and [`check`] asks a [`Catalog`] about them as it wires the graph.

mod catalog;
mod check;
mod diagram;
mod document;
mod plan;
mod report;
mod wording;

pub use catalog::{Catalog, Described, Entry, Export, Request};
pub use check::check;
pub use diagram::{dot, mermaid};
pub use document::test_file::{
    Checks, ExpectedAnswer, ExpectedDeadLetter, ExpectedRows, PushJson, Test, TestFile, TestInput, TestStep,
};
pub use document::{Document, MAX_FILE_BYTES, PluginSource, TopologyFile, parse, schema};
pub use plan::{Plan, Query, Recipe};
pub use report::{Problem, Report};
