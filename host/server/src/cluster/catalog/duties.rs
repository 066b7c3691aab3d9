//! What a node does because of changes that were made at others, and the tidying that any node may do.

use std::{sync::Arc, time::Duration};

use arashi_model::Fault;
use tokio::time::sleep;

use crate::{
    ApiError, App, backup,
    cluster::Cluster,
    tenants::{QuotaSharing, Shared, TENANTS, Tenant},
};

const GRANTS_SERVICE: &str = "grants";
/// For a node to drain and plan again all of a tenant's topologies.
const RESTART_PATIENCE: Duration = Duration::from_secs(30);
const SHARING_INTERVAL: Duration = Duration::from_millis(500);
const TIDYING_INTERVAL: Duration = Duration::from_secs(60);

/// Afterwards the node's tenants are as the cluster has them, and stay so.
pub async fn take_up_duties(app: &App, cluster: &Cluster, register: &Arc<Shared>) -> Result<(), ApiError> {
    let (following, followed) = (app.clone(), register.clone());
    cluster.mirror.attend(TENANTS, move |name| follow(following.clone(), followed.clone(), name));
    let (serving, served) = (app.clone(), register.clone());
    cluster.node.serve(GRANTS_SERVICE, move |id| honour_grants(serving.clone(), served.clone(), id));
    backup::serve_snapshots(app, cluster);
    cluster.mirror.refresh().await?;

    tokio::spawn(share_quotas(app.clone(), QuotaSharing::new(cluster.node.clone())));
    tokio::spawn(tidy(app.clone(), register.clone()));
    tokio::spawn(backup::undo_abandoned(app.clone(), cluster.clone()));
    Ok(())
}

/// A node that does not answer does the same as soon as it reads the change.
pub async fn await_restarts(cluster: &Cluster, tenant: &Tenant) {
    for (node, answer) in cluster.node.call_all::<_, ()>(GRANTS_SERVICE, &tenant.id(), RESTART_PATIENCE).await {
        if let Err(fault) = answer {
            tracing::warn!(tenant = tenant.name(), "the node `{node}` may still use a grant: {}", fault.message);
        }
    }
}

async fn follow(app: App, register: Arc<Shared>, name: String) -> Result<(), ApiError> {
    let release = |gone: &Tenant| {
        // It refuses if this node has yet to let go of a topology that was deleted while it was away.
        app.topologies.forget(gone).ok();
        app.components.forget(gone);
    };
    let Some(tenant) = register.follow(&name, release).await? else { return Ok(()) };
    app.components.recount(&tenant);
    if tenant.has_lost_grants() {
        tokio::spawn(async move { app.honour_grants(&tenant).await });
    }
    Ok(())
}

async fn honour_grants(app: App, register: Arc<Shared>, id: u64) -> Result<(), Fault> {
    if let Some(tenant) = register.find(id).await.map_err(|error| Fault::unavailable(error.to_string()))? {
        app.honour_grants(&tenant).await;
    }
    Ok(())
}

async fn share_quotas(app: App, mut sharing: QuotaSharing) {
    loop {
        sharing.balance(app.tenants.all(), |tenant| {
            let stores = tenant.stores.list().unwrap_or_default();
            let replicas = stores.iter().filter(|name| app.topologies.get(tenant, name).is_err());
            (replicas.map(|name| tenant.stores.stored_bytes(name)).sum(), app.components.shared_bytes(tenant))
        });
        sleep(SHARING_INTERVAL).await;
    }
}

async fn tidy(app: App, register: Arc<Shared>) {
    loop {
        sleep(TIDYING_INTERVAL).await;
        let tidied = async {
            register.clear_leftovers().await?;
            for tenant in app.tenants.all() {
                app.components.tidy(&tenant, || app.topologies.plugins_in_use(&tenant)).await?;
            }
            Ok::<_, ApiError>(())
        };
        if let Err(error) = tidied.await {
            tracing::warn!("cannot remove what is no longer needed, and will try again: {error}");
        }
    }
}
