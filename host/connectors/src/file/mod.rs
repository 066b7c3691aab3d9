//! The `file` spout and sink. Both store how far they got in a file, and both check on their
//! return that it is still the same file.

mod granted;
mod location;
mod output;
mod reader;
pub mod sink;
pub mod spout;
mod trail;

use arashi_model::Fault;

pub use self::location::Location;

/// Runs file I/O off the workers, which a slow disk must not stall.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, Fault> + Send + 'static) -> Result<T, Fault> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Fault::fatal(format!("file I/O was cut short: {error}")))?
}
