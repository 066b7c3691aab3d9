//! A topology at one moment, wherever it runs.

use std::{sync::Arc, time::Duration};

use arashi_model::Fault;
use arashi_state::KvStore;
use axum::http::StatusCode;
use tokio::time::{Instant, sleep};

use super::{remote, writer::Content};
use crate::{
    ApiError, App,
    tenants::Tenant,
    topologies::{Saved, Whereabouts},
};

const RETRY_INTERVAL: Duration = Duration::from_millis(250);
/// Beyond a lease, for a topology whose node has died to be taken up by another.
const FAILOVER_PATIENCE: Duration = Duration::from_secs(15);

pub struct Snapshot {
    pub saved: Saved,
    /// Of the store's export.
    pub bytes: u64,
    pub store: Content,
}

impl Snapshot {
    /// None if it has been deleted since the backup began.
    pub async fn take(app: &App, tenant: &Arc<Tenant>, name: &str) -> Result<Option<Self>, ApiError> {
        let Some(cluster) = &app.cluster else { return Self::take_here(app, tenant, name).await };
        let deadline = Instant::now() + cluster.node.lease() + FAILOVER_PATIENCE;
        loop {
            let taken = match app.topologies.locate(tenant, name) {
                Whereabouts::Here => Self::take_here(app, tenant, name).await,
                Whereabouts::At(owner) => remote::fetch(&cluster.node, &owner, tenant, name).await,
                Whereabouts::Between(reason) => Err(ApiError::unavailable(reason)),
                Whereabouts::Nowhere => return Ok(None),
            };
            // Only the directory can tell one that is deleted from one that has moved.
            match taken.and_then(|taken| taken.ok_or_else(|| ApiError::unavailable("it keeps moving between nodes"))) {
                Err(error) if error.status() == StatusCode::SERVICE_UNAVAILABLE && Instant::now() < deadline => {}
                taken => return taken.map(Some),
            }
            sleep(RETRY_INTERVAL).await;
        }
    }

    /// None if this server does not have it.
    pub async fn take_here(app: &App, tenant: &Arc<Tenant>, name: &str) -> Result<Option<Self>, ApiError> {
        let (components, owner) = (app.components.clone(), tenant.clone());
        let take = move |saved: Saved, store: Arc<KvStore>| {
            if saved.source().is_none() {
                return Err(Fault::fatal("it has no revision that can be read; deploy or delete it"));
            }
            // The topology may be deleted before they are read.
            saved.plugins().iter().for_each(|hash| components.keep(&owner, hash));
            Ok((saved, store.export()?))
        };
        let (saved, export) = match async { app.topologies.get(tenant, name)?.while_unchanged(take).await }.await {
            Err(error) if error.status() == StatusCode::NOT_FOUND => return Ok(None),
            taken => taken?,
        };
        let (bytes, export) = app.readers.read_unmetered(tenant, move || Ok((export.size()?, export))).await?;
        Ok(Some(Self { saved, bytes, store: Content::local(export) }))
    }
}
