//! Topologies in a cluster.
//!
//! Each has one *listing* in the vault, which holds its record and names its *owner*. There it is a [`Topology`] as
//! on a single server, kept by a [`Seat`]. Other nodes may run *parts* of it as *followers*. No node leads: each has
//! a steward, which compares the listings with what the node has, and acts on its own share of the difference.
//!
//! [`Topology`]: super::Topology

mod chores;
mod crew;
mod directory;
mod keeping;
mod moves;
mod parts;
mod replicas;
mod seat;
mod steward;
mod survey;
mod whereabouts;
mod wishes;

use std::{
    sync::{Arc, OnceLock, Weak, atomic::Ordering::SeqCst},
    time::Duration,
};

use arashi_cluster::{Node, Vault};
use tokio::sync::{Notify, Semaphore};

pub(super) use self::seat::Seat;
pub use self::whereabouts::Whereabouts;
use self::{directory::Directory, parts::Parts, replicas::Replicas};
use super::{Fleet, LOADERS, Topologies};
use crate::{
    ApiError,
    cluster::{Cluster, Mirror},
    tenants::{Tenant, Tenants},
};

/// This node, as a home for the cluster's topologies.
pub(super) struct Site {
    pub directory: Directory,
    pub parts: Parts,
    node: Node,
    vault: Vault,
    mirror: Mirror,
    tenants: Arc<Tenants>,
    replicas: Replicas,
    topologies: OnceLock<Weak<Topologies>>,
    loaders: Semaphore,
    /// Wakes the steward.
    bell: Notify,
}

impl Site {
    pub fn new(cluster: Cluster, tenants: Arc<Tenants>) -> Arc<Self> {
        let vault = cluster.nats.vault().clone();
        Arc::new(Self {
            directory: Directory::new(cluster.mirror.clone()),
            parts: Parts::default(),
            replicas: Replicas::new(vault.clone()),
            node: cluster.node,
            mirror: cluster.mirror,
            topologies: OnceLock::new(),
            loaders: Semaphore::new(LOADERS),
            bell: Notify::new(),
            vault,
            tenants,
        })
    }

    pub fn name(&self) -> &str {
        &self.node.id().name
    }

    /// From now on it takes up topologies, and runs parts of others.
    pub fn open(self: &Arc<Self>, topologies: &Arc<Topologies>) {
        self.topologies.get_or_init(|| Arc::downgrade(topologies));
        self.serve_parts();
        self.serve_moves();
        tokio::spawn(steward::run(self.clone()));
    }

    /// Its own topologies must have stopped. The owners of the others have `grace` to drain them.
    pub async fn close(self: &Arc<Self>, grace: Duration) {
        tokio::join!(self.hand_over_all(), self.parts.end_every(grace));
    }

    pub async fn announce(&self) {
        self.mirror.publish().await;
    }

    fn fleet(&self, tenant: &Arc<Tenant>) -> Option<Arc<Fleet>> {
        Some(self.topologies.get()?.upgrade()?.of(tenant))
    }

    fn fleets(&self) -> Vec<Arc<Fleet>> {
        let topologies = self.topologies.get().and_then(Weak::upgrade);
        topologies.map(|topologies| topologies.fleets.lock().values().cloned().collect()).unwrap_or_default()
    }

    /// A tenant may be deleted while this node has yet to let go of its topologies.
    fn forget_deleted_tenants(&self) {
        let Some(topologies) = self.topologies.get().and_then(Weak::upgrade) else { return };
        for tenant in self.fleets().iter().map(|fleet| &fleet.home.tenant) {
            if !self.tenants.get(tenant.name()).is_ok_and(|current| current.id() == tenant.id()) {
                topologies.forget(tenant).ok();
            }
        }
    }

    fn is_closing(&self) -> bool {
        self.topologies.get().and_then(Weak::upgrade).is_none_or(|it| it.commons.is_closing.load(SeqCst))
    }
}

/// For a request that has changed nothing, and may be sent on to the topology's new owner.
pub(super) fn moved(topology: &str) -> ApiError {
    ApiError::unavailable(format!("`{topology}` is moving to another node; try again")).with("moved", true)
}
