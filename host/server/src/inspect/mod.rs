//! Looking inside a topology, without slowing it: its streams, its dead letters and its state.

pub mod dead_letters;
mod feed;
mod key;
mod readers;
mod redact;
pub mod state;
mod subject;
mod tap;

pub use self::{feed::Feed, readers::Readers, redact::masked, subject::Subject, tap::Tap};
