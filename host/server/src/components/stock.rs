//! Which components a tenant has: those on its shelf or, in a cluster, those in its depot.

use std::{collections::BTreeSet, fs, path::PathBuf, sync::Arc};

use super::Components;
use crate::{ApiError, api::Component, files::blocking, tenants::Tenant};

impl Components {
    pub fn list(&self, tenant: &Tenant) -> Vec<Component> {
        let holding = self.holding(tenant);
        holding.depot.as_ref().map_or_else(|| holding.shelf.list(), |depot| depot.list())
    }

    /// Whoever asks is about to use it, so it is kept for a while.
    pub async fn find(&self, tenant: &Tenant, hash: &str) -> Result<Option<Component>, ApiError> {
        let holding = self.holding(tenant);
        let shelved = holding.shelf.find(hash);
        match &holding.depot {
            Some(depot) => depot.find(hash).await,
            None => Ok(shelved),
        }
    }

    /// As [`Components::find`], for its file, which is fetched if this node lacks it.
    pub async fn path(&self, tenant: &Tenant, hash: &str) -> Result<Option<PathBuf>, ApiError> {
        if self.find(tenant, hash).await?.is_none() {
            return Ok(None);
        }
        let holding = self.holding(tenant);
        if let Some(depot) = holding.depot.as_ref().filter(|_| !holding.shelf.has(hash)) {
            let _turn = self.transfers.take(&holding.transfers, &tenant.cpu).await;
            // Whoever was ahead may have fetched the same one.
            if !holding.shelf.has(hash) {
                let Some(content) = depot.fetch(hash).await? else { return Ok(None) };
                let (holding, hash) = (Arc::clone(&holding), hash.to_owned());
                blocking(move || holding.shelf.cache(&hash, &content)).await?;
            }
        }
        Ok(Some(holding.shelf.path(hash)))
    }

    /// Keeps its file for a while, if it is on this server.
    pub fn keep(&self, tenant: &Tenant, hash: &str) {
        self.holding(tenant).shelf.find(hash);
    }

    /// Lets every node have a component that is on this one's shelf.
    pub async fn share(&self, tenant: &Tenant, hash: &str) -> Result<(), ApiError> {
        let holding = self.holding(tenant);
        let Some(depot) = &holding.depot else { return Ok(()) };
        let _turn = self.transfers.take(&holding.transfers, &tenant.cpu).await;
        if depot.find(hash).await?.is_none() {
            let path = holding.shelf.path(hash);
            depot.add(hash, blocking(move || Ok(fs::read(path)?)).await?.into()).await?;
        }
        Ok(())
    }

    /// As [`Components::collect`], and from the cluster too. `in_use` must speak for every node.
    pub async fn tidy(
        self: &Arc<Self>,
        tenant: &Arc<Tenant>,
        in_use: impl Fn() -> BTreeSet<String>,
    ) -> Result<(), ApiError> {
        if let Some(depot) = &self.holding(tenant).depot {
            depot.collect(&in_use).await?;
        }
        let (components, tenant, in_use) = (self.clone(), tenant.clone(), in_use());
        Ok(tokio::task::spawn_blocking(move || components.collect(&tenant, &in_use)).await?)
    }

    /// For when the cluster's records of the tenant have changed.
    pub fn recount(&self, tenant: &Tenant) {
        self.holding(tenant).depot.iter().for_each(|depot| depot.recount());
    }

    /// What every node of a cluster charges the tenant for its components.
    pub fn shared_bytes(&self, tenant: &Tenant) -> u64 {
        self.holding(tenant).depot.as_ref().map_or(0, |depot| depot.charged_bytes())
    }
}
