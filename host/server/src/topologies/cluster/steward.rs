//! The loop that compares the directory with what this node has.

use std::{sync::Arc, time::Duration};

use arashi_cluster::NodeId;
use tokio::time::{Instant, sleep};

use super::{Site, chores::Chore, directory::Listing, survey::Survey};
use crate::{cluster::placement::Move, topologies::Topology};

/// The time between two rounds: at least, and at most.
const MIN_PAUSE: Duration = Duration::from_millis(20);
const MAX_PAUSE: Duration = Duration::from_millis(500);
/// Work moves to even the load only when no node has come or gone for so many leases, and no topology for this long.
const CALM_LEASES: u32 = 2;
const CALM_AFTER_MOVE: Duration = Duration::from_secs(2);

/// A value, and since when it has been the same.
struct Calm<T>(T, Instant);

struct Steward {
    site: Arc<Site>,
    nodes: Calm<Vec<(NodeId, bool)>>,
    /// Each topology's generation and nodes.
    homes: Calm<Vec<(u64, Vec<String>)>>,
}

pub(super) async fn run(site: Arc<Site>) {
    let (mut changes, mut members) = (site.mirror.subscribe(), site.node.members());
    let mut steward = Steward { site: site.clone(), nodes: Calm::new(), homes: Calm::new() };
    while !site.is_closing() {
        steward.round().await;
        sleep(MIN_PAUSE).await;
        tokio::select! {
            Ok(()) = changes.changed() => {}
            Ok(()) = members.changed() => {}
            () = site.bell.notified() => {}
            () = sleep(MAX_PAUSE) => {}
        }
    }
}

impl Steward {
    async fn round(&mut self) {
        let (site, mut survey) = (self.site.clone(), self.site.survey());
        let own: Vec<_> = site.fleets().iter().flat_map(|fleet| fleet.listed()).collect();
        own.iter().for_each(|topology| site.release_if_lost(topology, &survey));
        if !site.node.is_current() {
            self.nodes = Calm::new();
            return;
        }
        let shift = self.shift(&survey);
        for topology in &own {
            let shift = shift.as_ref().filter(|(it, _)| Arc::ptr_eq(it, topology)).map(|(_, chore)| chore.clone());
            site.tend(topology, &mut survey, shift);
        }
        for listing in self.inheritance() {
            if let Err(error) = site.take_up(&listing).await {
                tracing::warn!(tenant = listing.tenant, "cannot take up `{}` yet: {error}", listing.name);
                break;
            }
        }
        site.forget_deleted_tenants();
        site.parts.sweep(&site);
        site.replicas.sweep(&site).await;
    }

    /// Those that were handed to this node, and those of dead nodes that placement gives to it.
    fn inheritance(&self) -> Vec<Arc<Listing>> {
        let (site, mut survey) = (&self.site, self.site.survey());
        let (listings, jobs) = (survey.listings.clone(), std::mem::take(&mut survey.jobs));
        let due = listings.by_key.values().zip(&jobs).filter(|(listing, job)| {
            let is_orphan = listing.owner != *site.node.id() && site.node.is_dead(&listing.owner);
            let heir = if is_orphan { survey.heir(listing, job) } else { Some(listing.owner.clone()) };
            heir.as_ref() == Some(site.node.id()) && site.local(&listing.key()).is_none()
        });
        due.map(|(listing, _)| listing.clone()).collect()
    }

    /// The whole cluster's next move, if it is for this node to make.
    fn shift(&mut self, survey: &Survey) -> Option<(Arc<Topology>, Chore)> {
        let (site, listings) = (&self.site, &survey.listings.by_key);
        let nodes = self.nodes.time(survey.staying.iter().map(|it| (it.id.clone(), it.is_draining)).collect());
        let homes = self.homes.time(listings.values().map(|it| (it.generation, it.nodes())).collect());
        if nodes < site.node.lease() * CALM_LEASES || homes < CALM_AFTER_MOVE {
            return None;
        }
        let Move { job, from, to } = survey.layout.next_move(&survey.jobs)?;
        let topology = site.seated(listings.keys().nth(job)?)?;
        let chore = if from == site.name() { Chore::HandOver(survey.node(&to)?) } else { Chore::Replace { from, to } };
        Some((topology, chore))
    }
}

impl<T: Default + PartialEq> Calm<T> {
    fn new() -> Self {
        Self(T::default(), Instant::now())
    }

    fn time(&mut self, now: T) -> Duration {
        if now != self.0 {
            *self = Self(now, Instant::now());
        }
        self.1.elapsed()
    }
}
