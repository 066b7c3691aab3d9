//! Where a topology is kept: in this server's data folder, or in its cluster.

use std::{collections::BTreeMap, sync::Arc};

use arashi_model::Fault;
use arashi_state::{KvStore, Stores};
use async_trait::async_trait;

use super::{
    claims::Claim,
    saved::{Record, Revision},
};
use crate::ApiError;

/// Makes the named store from a backup, and may block.
pub(super) type Fill = Box<dyn FnOnce(&Stores, &str) -> Result<(), Fault> + Send>;

/// Only whoever has the topology's turn may write.
#[async_trait]
pub(super) trait Keeper: Send + Sync {
    /// Holds a claim against the topologies of other nodes, until a record with no switch under way is written.
    async fn reserve(&self, claim: &Claim) -> Result<(), ApiError>;

    async fn write_record(&self, record: &Record) -> Result<(), ApiError>;

    /// It lasts only if a record then lists it.
    async fn write_revision(&self, number: u64, revision: Revision) -> Result<(), ApiError>;

    async fn read_revision(&self, number: u64) -> Result<Revision, ApiError>;

    /// Removes the revisions that the record does not list.
    async fn tidy(&self, record: &Record) -> Result<(), ApiError>;

    /// Makes it if there is none.
    async fn open_store(&self) -> Result<Arc<KvStore>, ApiError>;

    /// Returns once the store is known to have every commit that was made before the call.
    async fn confirm(&self) -> Result<(), ApiError>;

    /// Keeps all of a topology from a backup, which is then revealed or cleared away.
    async fn restore(&self, record: &Record, revisions: BTreeMap<u64, Revision>, fill: Fill) -> Result<(), ApiError>;

    async fn reveal(&self) -> Result<(), ApiError>;

    /// For one that is deleted, or never came to be.
    async fn clear_away(&self, record: &Record) -> Result<(), ApiError>;
}

pub(super) fn unreadable(revision: u64, why: impl std::fmt::Display) -> ApiError {
    ApiError::conflict(format!("revision {revision} cannot be read ({why}); deploy it again"))
}
