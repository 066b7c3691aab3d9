//! The bounds that all of one tenant's topologies share.

use std::{sync::Arc, time::Duration};

use arashi_model::Fault;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Connections that are open, or requests in flight.
pub const MAX_CONNECTIONS: usize = 1024;
/// A lookup cannot be interrupted, and holds a thread for as long as a name server makes it wait.
const MAX_LOOKUPS: usize = 16;

#[derive(Clone)]
pub struct Connections {
    slots: Arc<Semaphore>,
    /// As many again may be kept open between requests.
    kept: Arc<Semaphore>,
    lookups: Arc<Semaphore>,
}

/// One of the [`MAX_CONNECTIONS`], until it is dropped.
pub struct Slot {
    _permit: OwnedSemaphorePermit,
}

impl Default for Connections {
    fn default() -> Self {
        let [slots, kept, lookups] = [MAX_CONNECTIONS, MAX_CONNECTIONS, MAX_LOOKUPS].map(Semaphore::new).map(Arc::new);
        Self { slots, kept, lookups }
    }
}

impl Connections {
    pub(crate) fn try_slot(&self) -> Result<Slot, Fault> {
        self.slots.clone().try_acquire_owned().map(|permit| Slot { _permit: permit }).map_err(|_| Self::full())
    }

    pub(crate) async fn slot_within(&self, limit: Duration) -> Result<Slot, Fault> {
        let permit = tokio::time::timeout(limit, self.slots.clone().acquire_owned()).await;
        permit.ok().and_then(Result::ok).map(|permit| Slot { _permit: permit }).ok_or_else(Self::full)
    }

    pub(crate) fn try_keep(&self) -> Option<OwnedSemaphorePermit> {
        self.kept.clone().try_acquire_owned().ok()
    }

    pub(crate) async fn lookup(&self) -> Option<OwnedSemaphorePermit> {
        self.lookups.clone().acquire_owned().await.ok()
    }

    fn full() -> Fault {
        Fault::unavailable(format!(
            "{MAX_CONNECTIONS} connections to other hosts are open, which is the limit; use fewer tasks at once"
        ))
    }
}
