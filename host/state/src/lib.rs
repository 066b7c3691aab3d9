//! Keyed state, timers and the stores that keep them.
//!
//! [`KvStore`] is the one [`Store`]. It lays a topology out in an ordered key-value [`Backend`]: memory, or a
//! data folder. There, [`Stores`] are one tenant's, and are charged to its budgets.
//! In a cluster, either is only a [`Cache`] of a commit log.
//! `docs/storage.md` describes the stored format.

mod archive;
mod backend;
mod batch;
mod blob;
mod cache;
mod catalog;
mod committed;
mod folder;
mod layout;
mod memory;
mod page;
mod quota;
mod store;
mod task;

use std::sync::Arc;

use arashi_model::Store;
pub use archive::Export;
pub use backend::{Backend, Cursor, Snapshot, Visitor};
pub use batch::WriteBatch;
pub use blob::Blob;
pub use cache::Cache;
pub use catalog::{Contents, Edit, StoredState, StoredTimers};
pub use folder::{DEFAULT_TENANT, DataDir, Stores};
pub use memory::MemoryBackend;
pub use quota::{StorageBudget, StorageCharge};
pub use store::KvStore;

/// A store that keeps nothing beyond the process.
pub fn memory_store() -> Arc<dyn Store> {
    Arc::new(KvStore::new(Arc::new(MemoryBackend::default())))
}
