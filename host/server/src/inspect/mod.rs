//! Looking inside a topology, without slowing it: its streams, its dead letters and its state.

mod dead_letters;
mod feed;
mod key;
mod readers;
mod redact;
pub mod state;
mod tap;

pub use self::{dead_letters::DeadLetters, feed::Feed, readers::Readers, redact::masked, tap::Tap};
