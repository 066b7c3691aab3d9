//! What the steward does for a topology that this node owns, one thing at a time.

use std::{future::ready, sync::Arc, time::Duration};

use arashi_cluster::{NodeId, tells_of_damaged_log};
use arashi_model::Level;
use tokio::time::Instant;

use super::{Seat, Site, survey::Survey};
use crate::{
    ApiError,
    topologies::{Topology, engine::DEFAULT_GRACE, saved::Standing, topology::Held},
};

/// The pauses between restarts, and between attempts to change a run's nodes, double from the first to the last.
const RESTART_PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(4)];
const REGROUP_PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(30)];
/// A follower that answers calls and yet breaks every run must not stop the topology for good.
const MAX_FRUITLESS_RUNS: u32 = 3;

#[derive(Clone)]
pub(super) enum Chore {
    HandOver(NodeId),
    /// Its run was cut short, or could not start.
    Restart,
    /// A read has met damage in this node's copy of its store.
    Mend,
    /// Runs it with these followers in place of those that it has.
    Regroup(Vec<NodeId>),
    Replace {
        from: String,
        to: String,
    },
    /// Brings its listing up to date.
    Write,
}

#[derive(Default)]
pub(super) struct Schedule {
    is_busy: bool,
    is_released: bool,
    /// How many runs in a row were cut short before their first commit.
    fruitless_runs: u32,
    restarts: Pace,
    regroups: Pace,
}

#[derive(Default)]
struct Pace {
    last: Option<Instant>,
    pause: Duration,
}

impl Schedule {
    /// Says whether the next run should do without followers.
    fn note_end(&mut self, has_committed: bool) -> bool {
        self.fruitless_runs = if has_committed { 0 } else { self.fruitless_runs.saturating_add(1) };
        self.fruitless_runs >= MAX_FRUITLESS_RUNS
    }
}

impl Pace {
    /// Counts as a try if it says yes. A long quiet time makes the pauses short again.
    fn allows(&mut self, [shortest, longest]: [Duration; 2]) -> bool {
        let since = self.last.map_or(Duration::MAX, |last| last.elapsed());
        if since < self.pause {
            return false;
        }
        self.pause = if since > 2 * longest { shortest } else { (2 * self.pause).clamp(shortest, longest) };
        self.last = Some(Instant::now());
        true
    }
}

impl Site {
    pub(super) fn release_if_lost(self: &Arc<Self>, topology: &Arc<Topology>, survey: &Survey) {
        let Some(seat) = &topology.seat else { return };
        let is_lost = seat.is_lost() || seat.is_superseded(&survey.listings);
        if !is_lost || std::mem::replace(&mut seat.schedule.lock().is_released, true) {
            return;
        }
        seat.lose();
        topology.engine().inspect(|engine| engine.abort());
        let (site, topology) = (self.clone(), topology.clone());
        tokio::spawn(async move { site.let_go(&topology, &mut *topology.seize(Duration::ZERO).await).await });
    }

    /// `shift` is what it should do to even the load, if nothing else is more pressing.
    pub(super) fn tend(self: &Arc<Self>, topology: &Arc<Topology>, survey: &mut Survey, shift: Option<Chore>) {
        let Some(seat) = topology.seat.clone().filter(|seat| topology.exists() && !seat.is_lost()) else { return };
        if seat.schedule.lock().is_busy {
            return;
        }
        let Some(chore) = topology.try_hold().and_then(|held| self.chore(topology, &seat, &held, survey, shift)) else {
            return;
        };
        seat.schedule.lock().is_busy = true;
        let (site, topology) = (self.clone(), topology.clone());
        tokio::spawn(async move {
            if let Err(error) = site.carry_out(&topology, &seat, chore).await {
                tracing::debug!(tenant = seat.home.tenant.name(), "`{}` is left for later: {error}", seat.name);
            }
            seat.schedule.lock().is_busy = false;
        });
    }

    fn chore(
        &self,
        topology: &Topology,
        seat: &Seat,
        held: &Held,
        survey: &mut Survey,
        shift: Option<Chore>,
    ) -> Option<Chore> {
        let listing = seat.listing();
        let is_due = |node: &NodeId| node != self.node.id() && !seat.home.is_changing();
        let heir = match survey.pin(&listing) {
            // A deploy may have fetched it, to pin it here.
            Some(pin) => Some(pin).filter(is_due),
            None if !survey.layout.has(self.name()) => survey.heir(&listing, &self.job(&listing)),
            None => None,
        };
        if let Some(heir) = heir.filter(|heir| heir != self.node.id()) {
            return Some(Chore::HandOver(heir));
        }
        // Whether it runs or not, it counts as load, and would be the cluster's next move for ever.
        if let Some(Chore::HandOver(_)) = shift {
            return shift;
        }
        if is_cut_short(topology, held) {
            return seat.schedule.lock().restarts.allows(RESTART_PAUSES).then_some(Chore::Restart);
        }
        if seat.is_damaged() && topology.view.borrow().failure.is_none() {
            return seat.schedule.lock().restarts.allows(RESTART_PAUSES).then_some(Chore::Mend);
        }
        let is_settled = topology.view.borrow().passing.is_none();
        if let (Some(runnable), Some(_)) = (&held.loaded, &held.running) {
            let (wanted, current) = (seat.wanted(runnable, survey, &seat.nodes()), seat.followers.lock().clone());
            if must_part(&current, survey) {
                return Some(Chore::Regroup(wanted));
            }
            let change = if wanted == current { shift } else { is_settled.then_some(Chore::Regroup(wanted)) };
            if change.is_some() && seat.schedule.lock().regroups.allows(REGROUP_PAUSES) {
                return change;
            }
        } else if is_settled {
            seat.followers.lock().clear();
        }
        let is_behind = listing.record != topology.view.borrow().record || listing.reserved.is_some();
        let has_new_nodes = is_settled && listing.nodes() != seat.nodes();
        (is_behind || has_new_nodes || seat.is_unsure()).then_some(Chore::Write)
    }

    async fn carry_out(&self, topology: &Arc<Topology>, seat: &Seat, chore: Chore) -> Result<(), ApiError> {
        match chore {
            Chore::HandOver(heir) => self.hand_over(topology, &mut *topology.hold().await?, &heir).await,
            Chore::Restart => self.restart(topology, seat).await,
            Chore::Mend => mend(topology).await,
            Chore::Regroup(wanted) => self.regroup(topology, seat, wanted).await,
            Chore::Replace { from, to } => {
                let (survey, followers) = (self.survey(), seat.followers.lock().clone());
                let wanted = followers.iter().map(|node| survey.node(if node.name == from { &to } else { &node.name }));
                self.regroup(topology, seat, wanted.flatten().collect()).await
            }
            Chore::Write => {
                let _held = topology.hold().await?;
                let (record, followers) = (topology.record(), seat.nodes().split_off(1));
                seat.write(|listing| {
                    seat.put(listing, &record);
                    (listing.followers, listing.reserved, listing.is_restoring) = (followers, None, false);
                })
                .await
            }
        }
    }

    async fn restart(&self, topology: &Arc<Topology>, seat: &Seat) -> Result<(), ApiError> {
        let mut held = topology.hold().await?;
        if is_cut_short(topology, &held) {
            let has_committed = topology.engine().is_some_and(|engine| engine.status().commits > 0);
            let is_hopeless = seat.schedule.lock().note_end(has_committed);
            topology.resume_on(&mut held, is_hopeless.then_some(1)).await;
        }
        Ok(())
    }

    /// The run goes on while the new followers get ready, and stops only if that has gained something.
    async fn regroup(&self, topology: &Arc<Topology>, seat: &Seat, wanted: Vec<NodeId>) -> Result<(), ApiError> {
        let (run, loaded, running) =
            topology.hold().await.map(|it| (it.runs, it.loaded.clone(), it.running.clone()))?;
        let (Some(runnable), Some(engine)) = (loaded, running) else { return Ok(()) };
        let current = seat.followers.lock().clone();
        let must_part = must_part(&current, &self.survey());
        let ready = match must_part {
            true => wanted,
            false => {
                let least = current.len().min(wanted.len());
                let ready = tokio::select! {
                    ready = seat.enlist_patiently(&runnable, wanted) => ready,
                    // A restart must not wait for them.
                    _ = engine.outcome() => return Ok(()),
                };
                if ready.len() < least || ready == current {
                    return Ok(());
                }
                ready
            }
        };
        let mut held = topology.hold().await?;
        if held.runs != run {
            return Ok(());
        }
        let grace = if current.iter().any(|node| self.node.is_dead(node)) { Duration::ZERO } else { DEFAULT_GRACE };
        let Some(outcome) = topology.stop(&mut held, grace).await else { return Ok(()) };
        topology.note_end(&mut held, outcome).await;
        *seat.followers.lock() = ready;
        if is_cut_short(topology, &held) {
            topology.say(Level::Info, "restarting, to change its nodes");
            topology.resume(&mut held).await;
        }
        Ok(())
    }
}

/// The store is settled before any edit, which fetches it again.
async fn mend(topology: &Arc<Topology>) -> Result<(), ApiError> {
    topology.while_stopped(|_| ready(Ok(()))).await.inspect_err(|error| {
        if tells_of_damaged_log(&error.to_string()) {
            topology.fail(error.to_string());
        }
    })
}

fn is_cut_short(topology: &Topology, held: &Held) -> bool {
    let view = topology.view.borrow();
    let has_tasks = held.loaded.as_ref().is_some_and(|runnable| runnable.tasks() > 0);
    view.record.status == Standing::Active && view.failure.is_none() && has_tasks && held.running.is_none()
}

/// Whether one of them is gone, or is to be emptied.
fn must_part(followers: &[NodeId], survey: &Survey) -> bool {
    followers.iter().any(|node| !survey.layout.has(&node.name) || survey.node(&node.name).as_ref() != Some(node))
}
