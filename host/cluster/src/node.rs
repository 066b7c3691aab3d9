//! This process, as a member of the cluster.

use std::{sync::Arc, time::Duration};

use arashi_engine::Transport;
use arashi_model::Fault;
use serde::Serialize;
use tokio::sync::watch;

use crate::{Applicant, Member, Nats, NodeId, Presence, Tunnel, members::Lease, shuffle::Shuffle, tunnel::Exchange};

/// The other end of a tunnel may be silent for a lease, within these bounds.
const SILENCE: [Duration; 2] = [Duration::from_secs(5), Duration::from_secs(15)];

#[derive(Clone)]
pub struct Node {
    nats: Nats,
    lease: Arc<Lease>,
    exchange: Arc<Exchange>,
}

impl Node {
    /// If another folder's node has the name, this waits out its lease, and fails if that is renewed. The current
    /// runtime renews the lease from then on, and runs the tunnels.
    pub async fn join(nats: Nats, applicant: Applicant) -> Result<Self, Fault> {
        let patience = applicant.lease.clamp(SILENCE[0], SILENCE[1]);
        let lease = Lease::take(nats.leases(), applicant).await?;
        let exchange = Exchange::open(nats.clone(), lease.id.clone(), patience).await?;
        tokio::spawn(lease.clone().keep());
        Ok(Self { nats, lease, exchange })
    }

    pub fn id(&self) -> &NodeId {
        &self.lease.id
    }

    pub fn lease(&self) -> Duration {
        self.lease.length
    }

    /// By name, with those that are down.
    pub fn members(&self) -> watch::Receiver<Vec<Member>> {
        self.lease.register.members.subscribe()
    }

    pub fn up(&self) -> Vec<Member> {
        self.lease.register.members.borrow().iter().filter(|member| member.is_up()).cloned().collect()
    }

    /// Whether its lease is good, so that no other node takes it for dead.
    pub fn is_current(&self) -> bool {
        self.term().is_some()
    }

    /// Counts the unbroken stretches of its lease. Between two, the others may have gone on without it.
    pub fn term(&self) -> Option<u64> {
        self.lease.term()
    }

    /// Whether that node has left, lapsed or started again. One that has not been heard of yet is not dead.
    pub fn is_dead(&self, node: &NodeId) -> bool {
        self.lease.register.is_dead(node)
    }

    /// The others see it after the next renewal.
    pub fn advertise(&self, key: &str, note: &impl Serialize) {
        let note = serde_json::to_value(note).unwrap_or_default();
        self.lease.amend(|member| drop(member.notes.insert(key.to_owned(), note)));
    }

    /// Publishes what has been advertised, and reads the others' records.
    pub async fn renew_now(&self) -> Result<(), Fault> {
        self.lease.renew().await
    }

    pub async fn set_draining(&self, name: &str, is_draining: bool) -> Result<(), Fault> {
        self.lease.register.set_draining(name, is_draining).await
    }

    /// Takes a node that is down off the list.
    pub async fn forget(&self, name: &str) -> Result<(), Fault> {
        self.lease.register.forget(name).await
    }

    /// Tells the others to give it no more work.
    pub async fn begin_leaving(&self) -> Result<(), Fault> {
        self.lease.amend(|member| member.is_leaving = true);
        self.lease.renew().await
    }

    /// Gives up the lease, so that nobody waits for it to run out.
    pub async fn leave(&self) -> Result<(), Fault> {
        self.lease.amend(|member| member.presence = Presence::Left);
        self.lease.renew().await
    }

    /// Returns once another process has taken its name. It is then dead for good.
    pub async fn replaced(&self) {
        self.lease.replaced().await;
    }

    /// If the node cannot be reached, the tunnel's reads fail.
    pub fn dial(&self, node: &NodeId, service: &str) -> Tunnel {
        self.exchange.dial(node, service)
    }

    pub fn listen<F>(&self, service: &str, attend: impl Fn(Tunnel) -> F + Send + Sync + 'static)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.exchange.listen(service, attend);
    }

    /// `run` must be new, and the same for all its members.
    pub async fn transport(&self, run: u64, members: usize, me: usize) -> Result<Box<dyn Transport>, Fault> {
        Ok(Box::new(Shuffle::open(&self.nats, run, members, me).await?))
    }
}
