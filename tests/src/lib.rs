//! Drives the real `arashi` binary as a user does: through files, pipes, signals and HTTP.
//!
//! A test makes a [`Scratch`] folder and builds an [`Invocation`] in it. That either runs to its
//! end, giving an [`Ended`], or stays [`Running`] while the test feeds and watches it. Whatever goes
//! wrong panics with the process's output, so tests need no error handling.
//!
//! A [`Server`] is `arashi serve` in a scratch folder of its own, and a [`Client`] uses it with one token.
//! A [`Cluster`] is several such servers on NATS.

mod client;
mod cluster;
mod ended;
mod http;
mod invocation;
mod locations;
mod patience;
mod rows;
mod running;
mod scratch;
mod server;
pub mod services;
mod status;
mod text;

pub use client::Client;
pub use cluster::Cluster;
pub use ended::Ended;
pub use http::Answer;
pub use invocation::Invocation;
pub use locations::{binary, repository, topology};
pub use patience::{wait_for, wait_until};
pub use rows::{Rows, sorted};
pub use running::Running;
pub use rustix::process::Signal;
pub use scratch::Scratch;
pub use serde_json::{Value, json};
pub use server::Server;
pub use status::Status;
pub use text::{Counts, assert_same_items, count_words, lines, prose};

pub const GUARANTEES: [&str; 3] = ["best-effort", "at-least-once", "exactly-once"];
