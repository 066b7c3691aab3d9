//! A restore's journal in a cluster's vault, where the other nodes find it if the restoring one dies.
//!
//! Whoever takes up a topology that is still hidden removes it if a journal lists it, and otherwise starts it.

use std::time::Duration;

use arashi_cluster::{Node, NodeId};
use axum::http::StatusCode;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use super::journal::Made;
use crate::{
    ApiError, App,
    cluster::{Cluster, Mirror, Record, Version},
};

const PREFIX: &str = "restores";
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Minutes {
    record: Record<Unfinished>,
    node: Node,
    name: String,
    /// After a lapse of the lease, others may have begun to undo it.
    term: Option<u64>,
    revision: Mutex<Option<u64>>,
}

#[derive(Serialize, Deserialize)]
struct Unfinished {
    node: NodeId,
    /// Among its node's restores.
    name: String,
    made: Made,
}

impl Minutes {
    pub fn begin(Cluster { node, mirror, .. }: &Cluster, name: &str) -> Result<Self, ApiError> {
        let id = getrandom::u64().map_err(|error| ApiError::internal(format!("there is no randomness: {error}")))?;
        let record = Record::new(mirror, format!("{PREFIX}/{id:016x}"));
        Ok(Self { record, node: node.clone(), name: name.to_owned(), term: node.term(), revision: Mutex::default() })
    }

    pub async fn write(&self, made: Made) -> Result<(), ApiError> {
        let (expected, node, name) = (*self.revision.lock(), self.node.id().clone(), self.name.clone());
        let revision = self.record.write(expected, &Unfinished { node, name, made }).await?.ok_or_else(lapsed)?;
        *self.revision.lock() = Some(revision);
        Ok(())
    }

    pub async fn commit(&self) -> Result<(), ApiError> {
        let is_unbroken = self.term.is_some() && self.node.term() == self.term;
        if is_unbroken && self.remove().await? { Ok(()) } else { Err(lapsed()) }
    }

    /// False if another node has.
    pub async fn remove(&self) -> Result<bool, ApiError> {
        let Some(revision) = *self.revision.lock() else { return Ok(true) };
        self.record.remove(revision).await
    }
}

/// For a topology that a restore has placed, and not started. The mirror must be fresh.
pub fn is_committed(mirror: &Mirror, tenant: &str, topology: &str) -> bool {
    let lists_it = |made: &Made| made.topologies.iter().any(|(owner, name)| (&**owner, &**name) == (tenant, topology));
    !unfinished(mirror).iter().any(|(_, unfinished)| lists_it(&unfinished.value.made))
}

pub async fn undo_abandoned(app: App, Cluster { node, mirror, .. }: Cluster) {
    // One node sees to each, since two would wait for each other's hold on a tenant.
    let is_first = || node.up().first().is_some_and(|first| first.id == *node.id());
    let is_abandoned = |restore: &Unfinished| match restore.node == *node.id() {
        true => !app.restores.is_open(&restore.name),
        false => node.is_dead(&restore.node) && is_first(),
    };
    loop {
        sleep(CHECK_INTERVAL).await;
        for (record, restore) in unfinished(&mirror).into_iter().filter(|(_, restore)| is_abandoned(&restore.value)) {
            if let Err(error) = undo(&app, record, restore).await {
                tracing::warn!("cannot yet undo a restore that was cut short: {error}");
            }
        }
    }
}

async fn undo(app: &App, record: Record<Unfinished>, restore: Version<Unfinished>) -> Result<(), ApiError> {
    record.mirror().refresh().await?;
    let Made { tenants, topologies } = &restore.value.made;
    let is_left = |(tenant, name): &(String, String)| {
        app.tenants.get(tenant).is_ok_and(|tenant| app.topologies.is_restoring(&tenant, name))
    };
    // It may have been committed, and its topologies go only while it lists them.
    if record.mirrored()?.is_none() || topologies.iter().any(is_left) {
        return Ok(());
    }
    for tenant in tenants.iter().filter_map(|name| app.tenants.get(name).ok()) {
        match app.delete_tenant(&tenant).await {
            Ok(()) => {
                tracing::warn!(tenant = tenant.name(), "the tenant is removed, because its restore was cut short")
            }
            // Someone has deployed to it while the restore went on.
            Err(error) if error.status() == StatusCode::CONFLICT && !app.topologies.names(&tenant).is_empty() => {}
            Err(error) => return Err(error),
        }
    }
    record.remove(restore.revision).await.map(drop)
}

fn unfinished(mirror: &Mirror) -> Vec<(Record<Unfinished>, Version<Unfinished>)> {
    let records = mirror.list(PREFIX).into_iter().map(|entry| Record::new(mirror, entry.key));
    records.filter_map(|record| record.mirrored().ok().flatten().map(|version| (record, version))).collect()
}

fn lapsed() -> ApiError {
    ApiError::unavailable("this node lost touch with its cluster during the restore; try again")
}
