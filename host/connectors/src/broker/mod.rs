//! What the connectors to message brokers share: where to start, and how messages and rows map to each other.

mod envelope;
mod incoming;
mod metadata;
mod outgoing;
mod reading;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use arashi_model::Fault;

pub use self::{
    envelope::Envelope,
    incoming::{Collector, Header, Incoming, Shape},
    metadata::Part,
    outgoing::{Message, Packer, Parcel},
    reading::{Reading, Start},
};

/// Whether a broker has let any task of this component in.
#[derive(Clone, Default)]
pub struct Acquaintance(Arc<AtomicBool>);

impl Acquaintance {
    pub fn make(&self) {
        self.0.store(true, Relaxed);
    }

    /// Credentials that never worked are a mistake in the topology. Others may work again.
    pub fn denial(&self, message: String) -> Fault {
        if self.0.load(Relaxed) { Fault::unavailable(message) } else { Fault::fatal(message) }
    }
}
