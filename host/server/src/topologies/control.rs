//! Changes of status within one revision. Each is written down before it is carried out.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use arashi_engine::Outcome;
use arashi_model::{Body, Fault, Graph, Level, Store};
use arashi_state::KvStore;
use axum::http::StatusCode;
use tokio::time::{Instant, sleep, timeout};

use super::{
    Saved, Topology,
    claims::Claim,
    engine::{DEFAULT_GRACE, grace},
    home::{Planned, Runnable},
    saved::{Record, Standing},
    ties,
    topology::Held,
};
use crate::{
    ApiError,
    api::{Deactivate, Phase},
    files::blocking,
    query::Queries,
};

/// The pause before a topology that lacked memory or the like is loaded again.
const RELOAD_PAUSE: Duration = Duration::from_secs(5);
const OPEN_PATIENCE: Duration = Duration::from_millis(100);

impl Topology {
    /// Runs it from its last commit, with the secrets and grants of now.
    pub async fn activate(self: &Arc<Self>) -> Result<(), ApiError> {
        let _change = self.home.begin_change()?;
        if self.hold().await?.running.is_some() {
            return Ok(());
        }
        self.expect_right_node()?;
        let number = self.record().revision;
        let planned = self.plan(number).await?;
        let mut held = self.hold().await?;
        if held.running.is_some() {
            return Ok(());
        }
        let record = self.expect_revision(number)?;
        self.home.check_era(&planned)?;
        self.expect_as_recorded(&record, &planned)?;
        let claim = record.heading().map(Claim::alive).unwrap_or_default();
        let activated = async {
            self.reserve(claim).await?;
            self.install(&mut held, planned).await?;
            self.set_status(&mut held, Standing::Active).await
        };
        if let Err(error) = activated.await {
            self.publish(&mut held, record);
            return Err(error);
        }
        self.say(Level::Info, "activated");
        self.resume(&mut held).await;
        self.home.announce().await;
        // One that is still waiting for something goes on trying, and its status says so.
        self.started(&held).await.ok();
        if let Some(engine) = held.running.clone()
            && let Ok(Err(outcome)) = timeout(Duration::ZERO, engine.started()).await
        {
            held.running = None;
            self.note_end(&mut held, outcome).await;
        }
        let halt = self.status().summary.reason;
        halt.map_or(Ok(()), |reason| Err(ApiError::conflict(format!("`{}` cannot start: {reason}", self.name))))
    }

    pub async fn deactivate(&self, request: Deactivate) -> Result<(), ApiError> {
        let (grace, mut held) = (grace(request.grace_ms)?, self.hold().await?);
        self.expect_alive()?;
        self.retire(&mut held, Standing::Inactive, grace).await?;
        self.say(Level::Info, "deactivated");
        Ok(())
    }

    /// Stops it for as long as `edit` takes, and then puts it back in its former status.
    pub async fn while_stopped<T, F>(self: &Arc<Self>, edit: impl FnOnce(Arc<KvStore>) -> F) -> Result<T, ApiError>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        let mut held = self.hold().await?;
        let store = self.open_store(&mut held).await?;
        let was_running = self.stop(&mut held, DEFAULT_GRACE).await.is_some();
        let settled = store.clone();
        let edited = async {
            blocking(move || Ok(settled.settle()?)).await?;
            Ok(edit(store).await?)
        };
        let edited = edited.await;
        if was_running {
            self.resume(&mut held).await;
            self.started(&held).await.ok();
        }
        edited
    }

    /// No revision is switched to while `read` runs, which it does on a thread that may block.
    pub async fn while_unchanged<T: Send + 'static>(
        &self,
        read: impl FnOnce(Saved, Arc<KvStore>) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, ApiError> {
        let mut held = self.hold().await?;
        let store = self.open_store(&mut held).await?;
        self.keeper.confirm().await?;
        let (name, record, mut revisions) = (self.name.clone(), self.record(), BTreeMap::new());
        for &number in record.revisions.keys() {
            revisions.insert(number, self.keeper.read_revision(number).await?);
        }
        blocking(move || Ok(read(Saved { name, record, revisions }, store)?)).await
    }

    pub(super) async fn retire(&self, held: &mut Held, status: Standing, grace: Duration) -> Result<(), ApiError> {
        let record = Record { status, ..self.record() };
        self.keeper.write_record(&record).await?;
        self.stop(held, grace).await;
        if !record.is_alive() {
            self.unload(held, &record);
        }
        self.publish(held, record);
        self.view.send_modify(|view| {
            view.passing = None;
            view.hindrance.take_if(|_| view.queries.is_some());
        });
        Ok(())
    }

    /// Lets go of its plugins. Unless it is killed, it must then be loaded again.
    pub(super) fn unload(&self, held: &mut Held, record: &Record) {
        held.loaded = None;
        self.view.send_modify(|view| {
            view.hindrance = None;
            (view.queries, view.failure, view.is_loading) = (None, None, record.is_alive());
            view.passing = (record.status == Standing::Active).then_some(Phase::Starting);
        });
    }

    /// Stops it and forgets its plan, to be loaded again.
    pub(super) async fn unplan(&self, grace: Duration) {
        let Ok(mut held) = self.if_changeable(self.seize(grace).await) else { return };
        self.stop(&mut held, grace).await;
        self.unload(&mut held, &self.record());
    }

    /// Says whether it drained.
    pub(super) async fn shut_down(&self, grace: Duration) -> bool {
        let asked = Instant::now();
        let mut held = self.seize(grace).await;
        let Some(outcome) = self.stop(&mut held, grace.saturating_sub(asked.elapsed())).await else { return true };
        self.note_end(&mut held, outcome.clone()).await;
        outcome != Outcome::Aborted
    }

    /// Plans the current revision, and runs it if it is active. What may pass is tried again in the background.
    pub(super) async fn load(self: Arc<Self>) {
        if !self.try_load().await {
            tokio::spawn(async move {
                sleep(RELOAD_PAUSE).await;
                while !self.try_load().await {
                    sleep(RELOAD_PAUSE).await;
                }
            });
        }
    }

    /// Says whether there is no more to try.
    async fn try_load(self: &Arc<Self>) -> bool {
        let record = self.record();
        if !record.is_alive() {
            return true;
        }
        if self.expect_right_node().is_err() {
            // A deploy that is under way may pin it here.
            if let (Ok(_held), Err(error)) = (self.hold().await, self.expect_right_node()) {
                self.hinder(error.to_string());
            }
            return true;
        }
        let planned = self.plan(record.revision).await;
        let Ok(mut held) = self.hold().await else { return true };
        let now = self.record();
        let is_outdated = planned.as_ref().is_ok_and(|planned| self.home.check_era(planned).is_err());
        if is_outdated || held.loaded.is_some() || !now.is_alive() || now.revision != record.revision {
            return true;
        }
        let loaded = async {
            let planned = planned?;
            self.expect_as_recorded(&now, &planned)?;
            self.install(&mut held, planned).await?;
            if let (Standing::Active, Some(runnable)) = (now.status, held.loaded.clone()) {
                let store = self.open_store(&mut held).await?;
                self.start(&mut held, &runnable, store).await.inspect_err(|_| held.loaded = None)?;
                // So that a server that says it is ready shows them as active.
                timeout(OPEN_PATIENCE, self.started(&held)).await.ok();
            }
            Ok::<_, ApiError>(())
        };
        let Err(error) = loaded.await else { return true };
        let is_unavailable = error.status() == StatusCode::SERVICE_UNAVAILABLE;
        !self.fail_for_now(in_one_line(error), is_unavailable)
    }

    async fn plan(&self, number: u64) -> Result<Planned, ApiError> {
        let revision = self.keeper.read_revision(number).await?;
        self.home.plan(&revision.source, &revision.parallelism).await
    }

    async fn install(&self, held: &mut Held, planned: Planned) -> Result<(), ApiError> {
        let store = self.open_store(held).await?;
        let queries = self.queries(&planned, store.clone())?;
        self.declare(&planned.graph, store).await?;
        let mut record = self.record();
        // A backup does not say where its files are, so they are taken to be where it was restored.
        if let (Some(seat), None, Some(_)) = (&self.seat, &record.wishes.node, ties::user_of_files(&planned.plan)) {
            record.wishes.node = Some(seat.site.name().to_owned());
            self.keeper.write_record(&record).await?;
            self.publish(held, record.clone());
        }
        self.put_in_place(held, planned.runnable(record.revision, record.wishes.nodes), queries);
        Ok(())
    }

    pub(super) fn put_in_place(&self, held: &mut Held, runnable: Runnable, queries: Queries) {
        held.loaded = Some(runnable);
        self.view.send_modify(|view| {
            (view.queries, view.failure, view.hindrance, view.is_loading) = (Some(queries), None, None, false);
        });
    }

    pub(super) fn queries(&self, planned: &Planned, store: Arc<KvStore>) -> Result<Queries, Fault> {
        Queries::new(&planned.plan, &planned.plugins, &self.environment(store), &self.home.shares.queries)
    }

    /// As an engine does when it starts, so that queries find every state while none runs.
    pub(super) async fn declare(&self, graph: &Graph<Body>, store: Arc<dyn Store>) -> Result<(), ApiError> {
        let keyed: Vec<_> = graph.nodes.iter().filter_map(|it| Some((it.name.clone(), it.keyed.clone()?))).collect();
        let clock = self.environment(store.clone()).clock;
        blocking(move || Ok(store.declare(&Vec::from_iter(keyed.iter().map(|(name, it)| (&**name, it))), clock)?)).await
    }

    /// Quotas go by the record, which may have come from a backup that someone edited.
    fn expect_as_recorded(&self, record: &Record, planned: &Planned) -> Result<(), ApiError> {
        match record.heading().is_some_and(|heading| planned.tasks() <= heading.tasks) {
            true => self.expect_own(planned),
            false => Err(ApiError::conflict("its revision has more tasks than its record says; deploy it again")),
        }
    }

    /// While the node that it is pinned to is down, another looks after it, and runs nothing of it.
    pub(super) fn expect_right_node(&self) -> Result<(), ApiError> {
        self.seat.as_ref().map_or(Ok(()), |seat| seat.site.expect_pin_here(&self.record().wishes))
    }

    pub(super) fn expect_own(&self, planned: &Planned) -> Result<(), ApiError> {
        match planned.graph.name == self.name {
            true => Ok(()),
            false => Err(ApiError::conflict("its revision names another topology; deploy it again")),
        }
    }

    pub(super) fn expect_alive(&self) -> Result<Record, ApiError> {
        match self.record() {
            record if record.is_alive() => Ok(record),
            _ => Err(ApiError::conflict(format!("`{}` has been killed; deploy or activate it first", self.name))),
        }
    }

    pub(super) fn expect_revision(&self, number: u64) -> Result<Record, ApiError> {
        match self.record() {
            record if record.revision == number => Ok(record),
            _ => Err(ApiError::conflict(format!("someone else changed `{}` meanwhile; try again", self.name))),
        }
    }
}

/// A topology file's report has excerpts, for which a status has no room.
fn in_one_line(error: ApiError) -> String {
    let body = error.into_body();
    let first = body.details.get("problems").and_then(|problems| problems[0]["message"].as_str());
    first.map_or(body.error, str::to_owned)
}
