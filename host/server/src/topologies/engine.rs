//! Starts and stops a topology's engine, and notices when it ends by itself.

use std::{sync::Arc, time::Duration};

use arashi_cluster::tells_of_damaged_log;
use arashi_engine::Outcome;
use arashi_model::{Fault, FaultKind, Level, Store, shorten};
use tokio::time::{Instant, sleep, timeout};

use super::{
    Topology,
    home::Runnable,
    saved::{MAX_REASON_BYTES, Record, Standing},
    topology::Held,
};
use crate::{ApiError, api::Phase};

pub(super) const DEFAULT_GRACE: Duration = Duration::from_secs(5);
const MAX_GRACE: Duration = Duration::from_secs(600);

/// How long tasks may take to open: while they wait for something that they name, and in any case.
const START_WAITING: Duration = Duration::from_secs(5);
const START_LIMIT: Duration = Duration::from_secs(60);
const START_CHECK: Duration = Duration::from_millis(100);

pub(super) fn grace(milliseconds: Option<u64>) -> Result<Duration, ApiError> {
    match milliseconds.map_or(DEFAULT_GRACE, Duration::from_millis) {
        grace if grace <= MAX_GRACE => Ok(grace),
        _ => Err(ApiError::bad_request(format!("the grace is over the limit of {} s", MAX_GRACE.as_secs()))),
    }
}

/// Gives the reason if the tasks have not opened in good time.
pub(super) async fn opened(engine: &arashi_engine::Topology, is_stopped: impl Fn() -> bool) -> Result<(), String> {
    let began = Instant::now();
    loop {
        match timeout(START_CHECK, engine.started()).await {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(Outcome::Halted(reason) | Outcome::Severed(reason))) => return Err(reason),
            Ok(Err(_)) => return Err("it stopped before its tasks had opened".to_owned()),
            Err(_) if is_stopped() => return Err("it was stopped meanwhile".to_owned()),
            Err(_) => {}
        }
        let waiting = engine.status().waiting;
        if !waiting.is_empty() && began.elapsed() > START_WAITING {
            return Err(waiting.join("; "));
        }
        if began.elapsed() > START_LIMIT {
            return Err(format!("its tasks did not open within {} s", START_LIMIT.as_secs()));
        }
    }
}

impl Topology {
    /// Does not wait for the tasks to open. A graph with only queries has nothing to run.
    pub(super) async fn start(
        self: &Arc<Self>,
        held: &mut Held,
        runnable: &Runnable,
        store: Arc<dyn Store>,
    ) -> Result<(), Fault> {
        if runnable.graph.nodes.is_empty() {
            self.view.send_modify(|view| {
                (view.engine, view.passing, view.failure, view.hindrance) = (None, None, None, None);
            });
            return Ok(());
        }
        let (server, environment) = (&self.home.commons.server, self.environment(store));
        let engine = match &self.seat {
            Some(seat) => seat.launch(runnable, environment).await?,
            None => server.launch(runnable.graph.clone(), environment, None).await?,
        };
        held.runs += 1;
        held.running = Some(engine.clone());
        self.view.send_modify(|view| {
            (view.engine, view.passing) = (Some(engine.clone()), Some(Phase::Starting));
            (view.failure, view.hindrance) = (None, None);
        });
        tokio::spawn(self.clone().watch(engine, held.runs));
        Ok(())
    }

    /// Starts the current revision. If it cannot, its status says why.
    pub(super) async fn resume(self: &Arc<Self>, held: &mut Held) {
        self.resume_on(held, None).await;
    }

    /// As `resume`, on so many nodes of a cluster for this one run.
    pub(super) async fn resume_on(self: &Arc<Self>, held: &mut Held, nodes: Option<u32>) {
        let (Some(mut runnable), Some(store)) = (held.loaded.clone(), held.store.clone()) else { return };
        runnable.nodes = nodes.or(runnable.nodes);
        if let Err(fault) = self.start(held, &runnable, store).await {
            self.fail_for_now(fault.message, fault.kind == FaultKind::Unavailable);
        }
    }

    pub(super) fn fail(&self, reason: String) {
        self.say(Level::Error, &format!("cannot start: {reason}"));
        self.view.send_modify(|view| {
            (view.failure, view.hindrance, view.passing, view.is_loading) = (Some(reason), None, None, false);
        });
    }

    /// In a cluster, what may pass is a part of running, and no halt. Says whether to try again.
    pub(super) fn fail_for_now(&self, reason: String, is_unavailable: bool) -> bool {
        let is_mendable = self.seat.as_ref().is_some_and(|seat| seat.is_damaged()) && !tells_of_damaged_log(&reason);
        let may_pass = is_unavailable || is_mendable;
        match may_pass && self.seat.is_some() {
            true => self.hinder(reason),
            false => self.fail(reason),
        }
        may_pass
    }

    pub(super) fn hinder(&self, reason: String) {
        if self.view.borrow().hindrance.as_ref() != Some(&reason) {
            self.say(Level::Warn, &format!("waiting: {reason}"));
        }
        self.view.send_modify(|view| {
            (view.hindrance, view.failure, view.is_loading) = (Some(reason), None, false);
            view.passing = (view.record.status == Standing::Active).then_some(Phase::Starting);
        });
    }

    /// After an error, it leaves the tasks trying.
    pub(super) async fn started(&self, held: &Held) -> Result<(), String> {
        let Some(engine) = &held.running else { return Ok(()) };
        opened(engine, || *self.urgent.borrow() > 0).await?;
        self.view.send_modify(|view| view.passing = None);
        Ok(())
    }

    /// Drains it, or stops it where it stands once the grace is over. Gives none if it was not running.
    pub(super) async fn stop(&self, held: &mut Held, grace: Duration) -> Option<Outcome> {
        let engine = held.running.take()?;
        // Tasks that have not opened have read nothing.
        let has_started = timeout(Duration::ZERO, engine.started()).await.is_ok();
        self.view.send_modify(|view| view.passing = Some(Phase::Draining));
        engine.drain();
        let mut urgent = self.urgent.subscribe();
        tokio::select! {
            biased;
            _ = engine.outcome() => {}
            () = sleep(if has_started { grace } else { Duration::ZERO }) => engine.abort(),
            _ = urgent.wait_for(|waiting| *waiting > 0) => engine.abort(),
        }
        let outcome = engine.outcome().await;
        if outcome == Outcome::Aborted && has_started {
            self.say(Level::Warn, "stopped before it had drained; its last commit holds");
        }
        Some(if has_started { outcome } else { Outcome::Drained })
    }

    async fn watch(self: Arc<Self>, engine: arashi_engine::Topology, run: u64) {
        let is_current = |held: &Held| held.runs == run && held.running.is_some();
        if engine.started().await.is_ok() {
            let held = self.lock().await;
            if is_current(&held) {
                self.view.send_modify(|view| view.passing = None);
            }
        }
        let outcome = engine.outcome().await;
        let Ok(mut held) = self.hold().await else { return };
        if is_current(&held) {
            held.running = None;
            self.note_end(&mut held, outcome).await;
        }
    }

    /// Records an end that nobody asked for, so that it outlasts a restart.
    pub(super) async fn note_end(&self, held: &mut Held, outcome: Outcome) {
        let halted = |reason: &str| {
            self.say(Level::Error, &format!("halted: {reason}"));
            Standing::Halted(shorten(self.home.tenant.redact(reason), MAX_REASON_BYTES))
        };
        let status = match outcome {
            Outcome::Finished => {
                self.say(Level::Info, "finished: its input has ended");
                Standing::Finished
            }
            Outcome::Severed(reason) => return self.hinder(reason),
            Outcome::Halted(reason) => match &self.seat {
                Some(seat) if seat.is_node_to_blame().await => return self.hinder(reason),
                _ => halted(&reason),
            },
            Outcome::Closed => halted("whoever read its output has gone"),
            Outcome::Drained | Outcome::Aborted => return,
        };
        let record = Record { status, ..self.record() };
        if let Err(error) = self.keeper.write_record(&record).await {
            self.say(Level::Warn, &format!("a restart will run it again, because {error}"));
        }
        self.publish(held, record);
        self.view.send_modify(|view| view.passing = None);
    }
}
