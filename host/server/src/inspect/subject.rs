//! A topology as those who look inside it see it, whether a server or `arashi run` has it.

use std::sync::Arc;

use arashi_model::MemoryBudget;
use arashi_state::KvStore;
use serde_json::value::RawValue;
use tokio::sync::watch;

use super::{Readers, masked};
use crate::{
    ApiError, App, Deployment,
    api::{Phase, TopologyOverview, TopologyStatus},
    files::blocking,
    logs::TopologyLog,
    mask_secrets,
    metrics::{Monitor, Sample},
    tenants::Tenant,
    topologies::Topology,
};

#[derive(Clone)]
pub enum Subject {
    Served {
        tenant: Arc<Tenant>,
        topology: Arc<Topology>,
        readers: Arc<Readers>,
    },
    /// The user's own, which `--watch` may replace.
    Own(watch::Receiver<Deployment>),
}

impl Subject {
    pub fn served(app: &App, tenant: &Arc<Tenant>, topology: Arc<Topology>) -> Self {
        Self::Served { tenant: tenant.clone(), topology, readers: app.readers.clone() }
    }

    pub fn status(&self) -> TopologyStatus {
        match self {
            Self::Served { topology, .. } => topology.status(),
            Self::Own(deployment) => deployment.borrow().describe(),
        }
    }

    pub fn phase(&self) -> Phase {
        self.status().summary.status
    }

    pub fn overview(&self) -> TopologyOverview {
        let (activity, bottleneck) = self.monitor().glance(self.sample());
        TopologyOverview { summary: self.status().summary, activity, bottleneck }
    }

    /// Its latest run, which may have ended.
    pub fn engine(&self) -> Option<arashi_engine::Topology> {
        match self {
            Self::Served { topology, .. } => topology.engine(),
            Self::Own(deployment) => Some(deployment.borrow().topology.clone()),
        }
    }

    pub fn sample(&self) -> Sample {
        match self {
            Self::Served { topology, .. } => topology.sample(),
            Self::Own(deployment) => deployment.borrow().sample(),
        }
    }

    pub fn monitor(&self) -> Arc<Monitor> {
        match self {
            Self::Served { topology, .. } => topology.monitor.clone(),
            Self::Own(deployment) => deployment.borrow().monitor.clone(),
        }
    }

    pub fn log(&self) -> Arc<TopologyLog> {
        match self {
            Self::Served { topology, .. } => topology.log.clone(),
            Self::Own(deployment) => deployment.borrow().log.clone(),
        }
    }

    pub async fn store(&self) -> Result<Arc<KvStore>, ApiError> {
        match self {
            Self::Served { topology, .. } => topology.store().await,
            Self::Own(deployment) => Ok(deployment.borrow().store.clone()),
        }
    }

    /// For a read of its store, which blocks.
    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce() -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        match self {
            Self::Served { tenant, readers, .. } => readers.read(tenant, read).await,
            Self::Own(_) => blocking(read).await,
        }
    }

    pub fn memory(&self) -> Arc<MemoryBudget> {
        match self {
            Self::Served { tenant, .. } => tenant.memory.clone(),
            Self::Own(deployment) => deployment.borrow().environment.memory.clone(),
        }
    }

    pub fn redact(&self, text: &str) -> String {
        match self {
            Self::Served { tenant, .. } => tenant.redact(text),
            Self::Own(_) => mask_secrets(text),
        }
    }

    pub fn redact_json(&self, json: &str) -> Box<RawValue> {
        masked(json, &|text| self.redact(text))
    }
}
