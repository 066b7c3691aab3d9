//! The `kafka` spout and sink, on librdkafka.
//!
//! Most of the library's calls block, and so does dropping a client. Those run on threads of their
//! own, which neither hold up other tasks nor keep the process from exiting.

mod client;
mod cluster;
mod mark;
mod minder;
mod native;
mod opening;
mod reader;
mod session;
pub mod sink;
pub mod spout;
mod survey;

use std::{ops::Deref, sync::Arc, thread};

use arashi_model::Fault;
use tokio::sync::oneshot;

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<(), Fault> {
    let spawned = thread::Builder::new().name("kafka".into()).spawn(work);
    spawned.map(drop).map_err(|error| Fault::unavailable(format!("cannot start a thread: {error}")))
}

async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T, Fault> + Send + 'static) -> Result<T, Fault> {
    let (done, result) = oneshot::channel();
    spawn(move || drop(done.send(work())))?;
    result.await.unwrap_or_else(|_| Err(Fault::fatal("the Kafka client failed on an answer that it did not expect")))
}

/// A share of something that takes long to drop, and so is dropped on another thread.
struct Detached<T: Send + Sync + 'static>(Option<Arc<T>>);

impl<T: Send + Sync + 'static> Detached<T> {
    fn new(value: T) -> Self {
        Self(Some(Arc::new(value)))
    }

    /// For a thread that may block.
    fn share(&self) -> Arc<T> {
        self.0.clone().expect("only a drop takes it")
    }
}

impl<T: Send + Sync + 'static> Deref for Detached<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("only a drop takes it")
    }
}

impl<T: Send + Sync + 'static> Drop for Detached<T> {
    fn drop(&mut self) {
        let share = self.0.take();
        // With no thread to be had, it is dropped here after all.
        spawn(move || drop(share)).ok();
    }
}
