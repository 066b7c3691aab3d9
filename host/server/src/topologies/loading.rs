//! Makes a topology's current revision ready to run and to be queried, and lets go of it again.

use std::{sync::Arc, time::Duration};

use arashi_model::{Body, Fault, Graph, Store};
use arashi_state::KvStore;
use axum::http::StatusCode;
use tokio::time::{sleep, timeout};

use super::{
    Topology,
    home::{Planned, Runnable},
    saved::{Record, Standing},
    ties,
    topology::Held,
};
use crate::{ApiError, api::Phase, files::blocking, query::Queries};

/// The pause before a topology that lacked memory or the like is loaded again.
const RELOAD_PAUSE: Duration = Duration::from_secs(5);
const OPEN_PATIENCE: Duration = Duration::from_millis(100);

impl Topology {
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

    pub(super) async fn plan(&self, number: u64) -> Result<Planned, ApiError> {
        let revision = self.keeper.read_revision(number).await?;
        self.home.plan(&revision.source, &revision.parallelism).await
    }

    pub(super) async fn install(&self, held: &mut Held, planned: Planned) -> Result<(), ApiError> {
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
    pub(super) fn expect_as_recorded(&self, record: &Record, planned: &Planned) -> Result<(), ApiError> {
        match record.heading().is_some_and(|heading| planned.tasks() <= heading.tasks) {
            true => self.expect_own(planned),
            false => Err(ApiError::conflict("its revision has more tasks than its record says; deploy it again")),
        }
    }
}

/// A topology file's report has excerpts, for which a status has no room.
fn in_one_line(error: ApiError) -> String {
    let body = error.into_body();
    let first = body.details.get("problems").and_then(|problems| problems[0]["message"].as_str());
    first.map_or(body.error, str::to_owned)
}
