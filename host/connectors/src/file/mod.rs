//! The `file` spout and sink. Both store how far they got in a file, and both check on their
//! return that it is still the same file.

mod bookmark;
mod follow;
mod granted;
mod input;
mod listing;
mod location;
mod once;
mod output;
mod parts;
mod reader;
mod rolling;
pub mod sink;
pub mod spout;
mod stamp;
mod survey;
mod trail;

use std::sync::{Arc, Weak};

use arashi_model::Fault;
use parking_lot::Mutex;

pub use self::location::Location;

/// Runs file I/O off the workers, which a slow disk must not stall.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, Fault> + Send + 'static) -> Result<T, Fault> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Fault::fatal(format!("file I/O was cut short: {error}")))?
}

/// What the tasks of one component have in common. The first to ask makes it, and it goes with the last.
struct Common<T>(Mutex<Weak<T>>);

impl<T> Common<T> {
    fn new() -> Arc<Self> {
        Arc::new(Self(Mutex::new(Weak::new())))
    }

    fn get_or_make(&self, make: impl FnOnce() -> Result<T, Fault>) -> Result<Arc<T>, Fault> {
        let mut slot = self.0.lock();
        let value = slot.upgrade().map_or_else(|| make().map(Arc::new), Ok)?;
        *slot = Arc::downgrade(&value);
        Ok(value)
    }
}
