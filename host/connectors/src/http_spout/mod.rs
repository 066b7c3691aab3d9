//! The `http` spout. The server has the routes, and hands each request to the spout's [`Inlet`].
//!
//! A request is read whole by one poll, so one commit has all of its records, its number and its
//! idempotency key, or none of them. It is answered after that commit.

mod inlet;
mod keys;
mod source;

use std::sync::Weak;

use arashi_model::Features;
use parking_lot::Mutex;

pub use self::inlet::{BadRecord, Inlet, Receipt, Refusal, Upload};
use crate::{Config, Connector, format::InputFormat};

const DEFAULT_MAX_BODY_BYTES: usize = 8 << 20;
const MAX_BODY_BYTES: usize = 64 << 20;

struct HttpSpout {
    format: InputFormat,
    max_body_bytes: usize,
    /// That of the task that is running, if one is.
    queue: Mutex<Weak<inlet::Queue>>,
}

pub fn configure(config: &mut Config<'_>) -> Option<Connector> {
    let max_body_bytes = config.size("max-body-size", MAX_BODY_BYTES).unwrap_or(DEFAULT_MAX_BODY_BYTES);
    let format = InputFormat::configure(config)?;
    let features = Features { single_task: true, listens: true, ..Features::default() };
    Some(Connector::spout(format.fields(), features, HttpSpout { format, max_body_bytes, queue: Mutex::default() }))
}
