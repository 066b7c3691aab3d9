//! How a topology comes to this node, and leaves it.

use std::{sync::Arc, time::Duration};

use arashi_cluster::{NodeId, Swapped};
use arashi_engine::admin;
use arashi_model::{Fault, Level};
use axum::http::StatusCode;
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::{
    sync::OwnedMutexGuard,
    time::{sleep, timeout},
};

use super::{
    Seat, Site,
    directory::{Key, Listing},
    moved,
};
use crate::{
    ApiError,
    backup::is_committed,
    files::blocking,
    topologies::{
        Fleet, LOADERS, Topology,
        engine::DEFAULT_GRACE,
        saved::{Record, Standing},
        topology::Held,
    },
};

const SERVICE: &str = "hand-over";
const FETCH_PATIENCE: Duration = Duration::from_secs(30);
const FETCH_CHECK: Duration = Duration::from_millis(20);
const RECOVERY_PAUSE: Duration = Duration::from_secs(2);
/// After this, whatever a stopping node still has goes as a dead node's does.
const CLOSING_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Serialize, Deserialize)]
struct HandOver {
    topology: Key,
    to: NodeId,
}

impl Site {
    /// One that this node has, lost or not, and whether it exists or not.
    pub(super) fn local(&self, (tenant, name): &Key) -> Option<Arc<Topology>> {
        self.fleets().into_iter().find(|fleet| fleet.home.tenant.id() == *tenant)?.find(name)
    }

    /// One that this node owns, for all that it knows.
    pub(super) fn seated(&self, key: &Key) -> Option<Arc<Topology>> {
        let is_held = |seat: &Arc<Seat>| !seat.is_lost() && !seat.is_superseded(&self.directory.all());
        self.local(key).filter(|topology| topology.seat.as_ref().is_some_and(is_held))
    }

    /// Becomes its owner in a new generation, unless the listing has changed.
    pub(super) async fn take_up(self: &Arc<Self>, listed: &Listing) -> Result<(), ApiError> {
        let mut listing = Listing { owner: self.node.id().clone(), reserved: None, ..listed.clone() };
        listing.generation += 1;
        listing.followers.retain(|node| node != self.name());
        if std::mem::take(&mut listing.is_restoring) {
            self.mirror.refresh().await?;
            if !is_committed(&self.mirror, &listing.tenant, &listing.name) {
                listing.record = Record::default();
            }
        }
        let fleet = self.tenant_of(listed).and_then(|tenant| self.fleet(&tenant));
        if fleet.is_none() && listing.record.exists() {
            return Ok(());
        }
        let json = serde_json::to_vec(&listing).map_err(|error| ApiError::internal(error.to_string()))?;
        let swapped = self.vault.swap(&listing.path(), Some(listed.version), Some(json.into())).await?;
        let Swapped::Done(version) = swapped else { return Ok(()) };
        let Some(fleet) = fleet else {
            // What is left of a restore that also made its tenant.
            self.destroy(&listing).await?;
            return Ok(self.vault.swap(&listing.path(), Some(version), None).await.map(drop)?);
        };

        let record = listing.record.clone();
        let seat = Seat::new(self.clone(), fleet.home.clone(), Listing { version, ..listing });
        let topology = Arc::new(Topology::new(fleet.home.clone(), listed.name.clone(), record.clone(), Some(seat)));
        let mut held = topology.lock().await;
        if fleet.add(&topology) {
            topology.publish(&mut held, record);
            tracing::info!(tenant = listed.tenant, "this node has taken up `{}`", listed.name);
            topology.say(Level::Info, &format!("now on the node `{}`, which has its log from here on", self.name()));
            tokio::spawn(self.clone().settle_in(fleet, topology, held));
        }
        Ok(())
    }

    async fn settle_in(self: Arc<Self>, fleet: Arc<Fleet>, topology: Arc<Topology>, mut held: OwnedMutexGuard<Held>) {
        while let Err(error) = recover(&topology, &mut held).await {
            topology.fail_for_now(error.to_string(), error.status() == StatusCode::SERVICE_UNAVAILABLE);
            drop(held);
            sleep(RECOVERY_PAUSE).await;
            let Ok(again) = topology.hold().await else { return };
            held = again;
        }
        if !topology.exists() {
            // If it fails, the listing stays, and is taken up again.
            fleet.remove(&topology, &mut held).await.ok();
            return;
        }
        drop(held);
        let _turn = self.loaders.acquire().await;
        topology.load().await;
    }

    /// Drains it, and names another node as its owner.
    pub(super) async fn hand_over(
        &self,
        topology: &Arc<Topology>,
        held: &mut Held,
        to: &NodeId,
    ) -> Result<(), ApiError> {
        let Some(seat) = &topology.seat else { return Ok(()) };
        if let Some(outcome) = topology.stop(held, DEFAULT_GRACE).await {
            topology.note_end(held, outcome).await;
        }
        let record = topology.record();
        let handed = seat.write(|listing| {
            (listing.owner, listing.record) = (to.clone(), record);
            listing.followers.retain(|node| *node != to.name);
        });
        let handed = handed.await;
        // If that failed, the listing says who goes on.
        seat.lose();
        self.let_go(topology, held).await;
        handed
    }

    /// For one whose seat is lost. It records nothing.
    pub(super) async fn let_go(&self, topology: &Topology, held: &mut Held) {
        if let Some(engine) = held.running.take() {
            engine.abort();
            engine.outcome().await;
        }
        let Some(fleet) = self.fleet(&topology.home.tenant).filter(|_| !held.is_gone) else { return };
        topology.unload(held, &Record { status: Standing::Killed, ..Record::default() });
        topology.say(Level::Info, &format!("no longer on the node `{}`", self.name()));
        tracing::info!(tenant = topology.home.tenant.name(), "this node has let go of `{}`", topology.name);
        fleet.unlist(topology, held);
        self.bell.notify_one();
    }

    pub(super) async fn hand_over_all(&self) {
        let (mut survey, mut moves) = (self.survey(), Vec::new());
        for topology in self.fleets().iter().flat_map(|fleet| fleet.stoppable()) {
            let Some(listing) = topology.seat.as_ref().map(|seat| seat.listing()) else { continue };
            let heir = survey.heir(&listing, &self.job(&listing)).filter(|heir| heir != self.node.id());
            moves.extend(heir.map(|heir| (topology, heir)));
        }
        let moves = stream::iter(moves).for_each_concurrent(LOADERS, |(topology, heir)| async move {
            if let Some(mut held) = topology.try_hold().filter(|_| topology.exists()) {
                self.hand_over(&topology, &mut held, &heir).await.ok();
            }
        });
        timeout(CLOSING_PATIENCE, moves).await.ok();
    }

    /// Has its owner hand it over to this node, and waits for it.
    pub(super) async fn fetch(&self, fleet: &Fleet, name: &str) -> Result<(), ApiError> {
        let listing = self.directory.get(&fleet.home.tenant, name).ok_or_else(|| moved(name))?;
        let request = HandOver { topology: listing.key(), to: self.node.id().clone() };
        let fetched = async {
            self.node.call::<_, ()>(&listing.owner, SERVICE, &request, FETCH_PATIENCE).await.ok()?;
            while self.seated(&request.topology).is_none() {
                sleep(FETCH_CHECK).await;
            }
            Some(())
        };
        timeout(FETCH_PATIENCE, fetched).await.ok().flatten().ok_or_else(|| moved(name))
    }

    pub(super) fn serve_moves(self: &Arc<Self>) {
        let site = self.clone();
        self.node.serve(SERVICE, move |HandOver { topology, to }| {
            let site = site.clone();
            async move {
                let topology = site.seated(&topology).ok_or_else(|| Fault::unavailable("it is not here"))?;
                let handed = async {
                    let mut held = topology.hold().await?;
                    if to == *site.node.id() { Ok(()) } else { site.hand_over(&topology, &mut held, &to).await }
                };
                handed.await.map_err(|error| Fault::unavailable(error.to_string()))
            }
        });
    }
}

/// Sees through a switch that its former owner left unfinished.
async fn recover(topology: &Topology, held: &mut Held) -> Result<(), ApiError> {
    let mut record = topology.record();
    let Some(id) = record.next.as_ref().map(|next| next.id) else { return Ok(()) };
    let store = topology.keeper.open_store().await?;
    record.settle(blocking(move || Ok(admin::last_switch(&*store)?)).await? == Some(id));
    topology.keeper.write_record(&record).await?;
    topology.unload(held, &record);
    topology.publish(held, record.clone());
    topology.keeper.tidy(&record).await
}
