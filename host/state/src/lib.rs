//! Keyed state, timers and the stores that keep them.
//!
//! [`KvStore`] is the one [`Store`]. It lays a topology out in an ordered key-value [`Backend`]: memory, or a
//! data folder. `docs/storage.md` describes the stored format.

mod backend;
mod blob;
mod catalog;
mod committed;
mod folder;
mod layout;
mod memory;
mod page;
mod store;
mod task;

use std::sync::Arc;

use arashi_model::Store;
pub use backend::{Backend, Snapshot, Visitor, WriteBatch};
pub use blob::Blob;
pub use folder::DataDir;
pub use memory::MemoryBackend;
pub use store::KvStore;

/// A store that keeps nothing beyond the process.
pub fn memory_store() -> Arc<dyn Store> {
    Arc::new(KvStore::new(Arc::new(MemoryBackend::default())))
}
