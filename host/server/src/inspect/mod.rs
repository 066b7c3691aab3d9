//! Looking inside a topology, without slowing it: its streams, its dead letters, its state and its plugins.

pub mod dead_letters;
mod feed;
mod key;
mod profile;
mod readers;
mod redact;
pub mod state;
mod subject;
mod tap;

pub use self::{feed::Feed, profile::Profiling, readers::Readers, redact::masked, subject::Subject, tap::Tap};
