//! The server that `arashi serve` runs: its parts, and how it starts and stops.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use tokio::{sync::watch, time::sleep};

use crate::{
    ApiError, Cluster, Server,
    api::{TenantChange, TenantInfo},
    backup::Journals,
    cluster::{await_restarts, take_up_duties},
    components::{CompileLimits, Components},
    inspect::Readers,
    metrics::HISTORY_INTERVAL,
    tenants::{Tenant, Tenants},
    topologies::Topologies,
};

/// A crash loses at most this much of the tenants' metered usage.
const METERING_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct App {
    pub(crate) tenants: Arc<Tenants>,
    pub(crate) components: Arc<Components>,
    pub(crate) topologies: Arc<Topologies>,
    pub(crate) readers: Arc<Readers>,
    pub(crate) restores: Arc<Journals>,
    pub(crate) cluster: Option<Cluster>,
    stage: watch::Sender<Stage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Starting,
    Ready,
    Stopping,
}

impl App {
    /// Reads the data folder, which `server` must have. No topology runs until [`App::start`].
    pub async fn open(server: Arc<Server>, limits: CompileLimits, cluster: Option<Cluster>) -> anyhow::Result<Self> {
        let data_dir = server.data_dir().context("a server needs a data folder")?.clone();
        let tenants = Arc::new(Tenants::open(&data_dir, cluster.as_ref()).await?);
        let restores = Journals::open(data_dir.path(), &tenants, cluster.clone()).await;
        let restores = restores.context("cannot undo an unfinished restore")?;
        let mirror = cluster.as_ref().map(|cluster| cluster.mirror.clone());
        let components = Components::open(data_dir.path(), limits, mirror)?;
        for tenant in tenants.all() {
            components.admit(&tenant).with_context(|| format!("cannot read the plugins of `{}`", tenant.name()))?;
        }
        let topologies =
            Topologies::open(server, components.clone(), Arc::default(), &tenants, cluster.clone()).await?;
        let (readers, stage) = (Arc::default(), watch::Sender::new(Stage::Starting));
        let app = Self { tenants, components, topologies, readers, restores, cluster, stage };
        if let Some((cluster, shared)) = app.cluster.as_ref().zip(app.tenants.shared()) {
            take_up_duties(&app, cluster, shared).await?;
        }
        Ok(app)
    }

    /// Brings every topology back to its former status, in the background.
    pub fn start(&self) {
        self.serve_reports();
        let app = self.clone();
        tokio::spawn(async move {
            app.topologies.resume().await;
            app.stage.send_modify(|stage| {
                if *stage == Stage::Starting {
                    *stage = Stage::Ready;
                    tracing::info!("ready");
                }
            });
        });
        let topologies = self.topologies.clone();
        tokio::spawn(async move {
            loop {
                sleep(HISTORY_INTERVAL).await;
                let topologies = topologies.clone();
                tokio::task::spawn_blocking(move || topologies.record_history()).await.ok();
            }
        });
        let tenants = self.tenants.clone();
        tokio::spawn(async move {
            loop {
                sleep(METERING_INTERVAL).await;
                tenants.save_usage().await;
            }
        });
    }

    /// Refuses changes from now on, and drains every topology. False if one had to be aborted.
    pub async fn stop(&self, grace: Duration) -> bool {
        self.stage.send_replace(Stage::Stopping);
        if let Some(cluster) = &self.cluster {
            cluster.begin_leaving().await;
        }
        let has_drained = self.topologies.shutdown(grace).await;
        self.tenants.save_usage().await;
        has_drained
    }

    pub(crate) fn stage(&self) -> Stage {
        *self.stage.borrow()
    }

    pub(crate) async fn stopping(&self) {
        // The sender is ours, so it outlives the wait.
        let _ = self.stage.subscribe().wait_for(|stage| *stage == Stage::Stopping).await;
    }

    pub(crate) fn describe_tenant(&self, tenant: &Tenant) -> TenantInfo {
        let (topologies, tasks) = self.topologies.usage(tenant);
        tenant.info(topologies, tasks)
    }

    pub(crate) async fn change_tenant(&self, tenant: &Arc<Tenant>, change: TenantChange) -> Result<(), ApiError> {
        let has_narrowed = self.tenants.change(tenant, change).await?;
        match &self.cluster {
            _ if !has_narrowed => {}
            Some(cluster) => await_restarts(cluster, tenant).await,
            None => self.honour_grants(tenant).await,
        }
        Ok(())
    }

    /// Grants are checked when a topology starts, so those that may have lost one start again.
    pub(crate) async fn honour_grants(&self, tenant: &Tenant) {
        tenant.honour_grants(self.topologies.restart_all(tenant)).await;
    }

    pub(crate) async fn delete_tenant(&self, tenant: &Arc<Tenant>) -> Result<(), ApiError> {
        let release = async { self.topologies.forget(tenant).map(|()| self.components.forget(tenant)) };
        self.tenants.delete(tenant, release).await
    }
}
