//! The copies of topologies' stores on this node's disk, which are only caches of their logs.

use std::{collections::HashMap, sync::Arc, time::Duration};

use arashi_cluster::{ReplicatedStore, Vault};
use parking_lot::Mutex;
use tokio::{sync::Mutex as Turn, time::Instant};

use super::{
    Site,
    directory::{Key, Listing},
};
use crate::{ApiError, files::blocking, tenants::Tenant};

/// A copy that nothing uses is kept for so many leases, in case its topology comes back.
const IDLE_LEASES: u32 = 8;
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Replicas {
    vault: Vault,
    /// Those that this node follows, each with its log.
    followed: Mutex<HashMap<Key, (u64, Arc<ReplicatedStore>)>>,
    /// Held to open or remove one.
    idle: Turn<Idle>,
}

struct Idle {
    since: HashMap<Key, Instant>,
    swept: Instant,
}

impl Replicas {
    pub fn new(vault: Vault) -> Self {
        Self {
            vault,
            followed: Mutex::default(),
            idle: Turn::new(Idle { since: HashMap::new(), swept: Instant::now() }),
        }
    }

    /// No run may be using an earlier one.
    pub async fn open(&self, tenant: &Tenant, listing: &Listing) -> Result<Arc<ReplicatedStore>, ApiError> {
        let _turn = self.idle.lock().await;
        self.followed.lock().remove(&listing.key());
        let (vault, stores, log, name) = (self.vault.clone(), tenant.stores.clone(), listing.log, listing.name.clone());
        blocking(move || Ok(ReplicatedStore::open(&vault, &stores, log, &name)?)).await
    }

    pub fn follows(&self, listing: &Listing) -> bool {
        self.followed.lock().get(&listing.key()).is_some_and(|(log, _)| *log == listing.log)
    }

    pub fn is_damaged(&self, topology: &Key) -> bool {
        self.followed.lock().get(topology).is_some_and(|(_, replica)| replica.is_damaged())
    }

    pub async fn follower(&self, tenant: &Tenant, listing: &Listing) -> Result<Arc<ReplicatedStore>, ApiError> {
        if let Some((_, replica)) = self.followed.lock().get(&listing.key()).filter(|(log, _)| *log == listing.log) {
            return Ok(replica.clone());
        }
        let replica = self.open(tenant, listing).await?;
        self.followed.lock().insert(listing.key(), (listing.log, replica.clone()));
        Ok(replica)
    }

    pub async fn remove(&self, tenant: &Tenant, name: &str) -> Result<(), ApiError> {
        let _turn = self.idle.lock().await;
        self.followed.lock().remove(&(tenant.id(), name.to_owned()));
        remove(tenant, name).await
    }

    /// Removes those of deleted topologies, and those that have long been idle.
    pub async fn sweep(&self, site: &Site) {
        let Some(mut idle) = self.idle.try_lock().ok().filter(|idle| idle.swept.elapsed() > SWEEP_INTERVAL) else {
            return;
        };
        self.followed.lock().retain(|key, _| site.parts.has(key));
        let earlier = std::mem::replace(&mut *idle, Idle { since: HashMap::new(), swept: Instant::now() }).since;
        for tenant in site.tenants.all() {
            for name in tenant.stores.list().unwrap_or_default() {
                let key = (tenant.id(), name.clone());
                if site.local(&key).is_some() || site.parts.has(&key) {
                    continue;
                }
                let since = earlier.get(&key).copied().unwrap_or_else(Instant::now);
                if site.directory.get(&tenant, &name).is_some() && since.elapsed() < site.node.lease() * IDLE_LEASES {
                    idle.since.insert(key, since);
                } else if let Err(error) = remove(&tenant, &name).await {
                    tracing::warn!(tenant = tenant.name(), "cannot remove this node's copy of `{name}`: {error}");
                }
            }
        }
    }
}

async fn remove(tenant: &Tenant, name: &str) -> Result<(), ApiError> {
    let (stores, name) = (tenant.stores.clone(), name.to_owned());
    blocking(move || Ok(stores.remove(&name)?)).await
}
