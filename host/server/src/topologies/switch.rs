//! Goes from one revision to another. One commit in the store is the switch: before it the old
//! revision goes on, after it the new one, whether the server crashes or not.

use std::{sync::Arc, time::Duration};

use arashi_model::Level;
use arashi_state::KvStore;
use futures_util::TryFutureExt;
use tokio::time::Instant;

use super::{
    Topology,
    claims::Claim,
    engine::grace,
    home::Runnable,
    migration::{Migration, Moment},
    proposal::{Proposal, cannot_start},
    saved::{Next, Record, Standing},
    staged::Staged,
    topology::{Held, View},
};
use crate::{
    ApiError,
    api::{Deployed, SwitchOptions},
    files::blocking,
};

impl Topology {
    pub(super) async fn switch(self: &Arc<Self>, held: &mut Held, proposal: Proposal) -> Result<Deployed, ApiError> {
        self.expect_recovered()?;
        let before = self.record();
        if let Some(base) = proposal.base {
            self.expect_revision(base)?;
            self.expect_alive()?;
        }
        self.home.check_era(&proposal.planned)?;
        let (next, mut deployed) = proposal.next_after(Some(self)).await?;
        let mut record = Record { next: Some(next.clone()), ..before.clone() };
        let heading = proposal.heading(deployed.previous_revision);
        if let Some(kept) = record.revisions.get_mut(&next.revision) {
            (kept.tasks, kept.queries) = (heading.tasks, heading.queries);
        } else {
            record.revisions.insert(next.revision, heading);
            // A full quota must not refuse the deploy that drops state to make room.
            match proposal.options.drop.is_empty() {
                true => held.revision_files.try_set(record.bytes())?,
                false => held.revision_files.set(record.bytes()),
            }
        }

        let switched = self.go_through(held, &record, &next, proposal).await;
        record.settle(switched.is_ok());
        let mut written = Ok(());
        // One that never came to be is cleared away whole.
        if record.exists() {
            written = self.keeper.write_record(&record).and_then(|()| self.keeper.tidy(&record)).await;
        }
        self.publish(held, record);
        deployed.paused_ms = switched?.map(|pause| pause.as_millis() as u64);
        if let Err(error) = written {
            self.say(Level::Warn, &format!("the switch holds, although {error}"));
        }
        self.say(Level::Info, &format!("revision {} is {}", next.revision, deployed.status));
        Ok(deployed)
    }

    /// Gives the pause in the stream. After an error all is as it was, but for the record's file.
    async fn go_through(
        self: &Arc<Self>,
        held: &mut Held,
        record: &Record,
        next: &Next,
        proposal: Proposal,
    ) -> Result<Option<Duration>, ApiError> {
        let (grace, claim) = (grace(proposal.options.grace_ms)?, Claim::alive(&proposal.heading(None)));
        self.reserve(claim).await?;
        let (number, runnable) = (next.revision, proposal.planned.runnable(next.revision, next.wishes.nodes));
        if next.is_new {
            self.keeper.write_revision(number, proposal.revision.clone()).await?;
        }
        self.keeper.write_record(record).await?;
        let store = self.open_store(held).await?;
        let queries = self.queries(&proposal.planned, store.clone())?;
        if let (Some(seat), Standing::Active) = (&self.seat, &next.status) {
            self.unless_urgent(seat.prepare(&runnable)).await;
        }

        let before = self.view.borrow().clone();
        let stopped_at = Instant::now();
        let was_running = self.stop(held, grace).await.is_some();
        match self.start_next(held, &store, next, &runnable, &proposal.options).await {
            Ok(started_at) => {
                self.put_in_place(held, runnable, queries);
                Ok((was_running && next.status == Standing::Active).then(|| started_at - stopped_at))
            }
            Err(error) => {
                self.say(Level::Error, &format!("revision {number} was refused: {error}"));
                if let Err(error) = self.go_back(held, store, before, was_running).await {
                    self.fail(error.to_string());
                }
                Err(error)
            }
        }
    }

    async fn start_next(
        self: &Arc<Self>,
        held: &mut Held,
        store: &Arc<KvStore>,
        next: &Next,
        runnable: &Runnable,
        options: &SwitchOptions,
    ) -> Result<Instant, ApiError> {
        // The old revision's queries would look for their states in vain.
        let moves_state = !(options.rename.is_empty() && options.drop.is_empty());
        self.view.send_modify(|view| view.is_loading |= moves_state);
        let graph = &runnable.graph;
        let staging = (store.clone(), graph.clone(), options.clone(), next.id);
        let staged = blocking(move || {
            let (store, graph, options, id) = staging;
            store.settle()?;
            let migration = Migration::new(&store, &graph, &options, Moment::Stopped)?;
            Ok((migration.is_empty(), Arc::new(Staged::new(store, id, migration)?)))
        });
        let ((is_plain, staged), refusal) = (staged.await?, |reason: String| cannot_start(self.exists(), &reason));
        if next.status == Standing::Active && !graph.nodes.is_empty() {
            // Other nodes would not see what is staged, so they join in afterwards.
            let runnable = Runnable { nodes: if is_plain { runnable.nodes } else { Some(1) }, ..runnable.clone() };
            self.start(held, &runnable, staged.clone()).await.map_err(|fault| refusal(fault.message))?;
            self.started(held).await.map_err(refusal)?;
        } else {
            self.declare(graph, staged.clone()).await?;
            self.view.send_modify(|view| view.engine = None);
        }
        let started_at = Instant::now();
        if let Err(fault) = staged.write().await {
            return Err(self.seat.as_ref().map_or(fault.clone().into(), |seat| seat.doubt_switch(&fault)));
        }
        self.view.send_modify(|view| view.passing = None);
        Ok(started_at)
    }

    async fn go_back(
        self: &Arc<Self>,
        held: &mut Held,
        store: Arc<KvStore>,
        before: View,
        was_running: bool,
    ) -> Result<(), ApiError> {
        if let Some(engine) = held.running.take() {
            engine.abort();
            engine.outcome().await;
        }
        if self.seat.as_ref().is_some_and(|seat| seat.is_lost()) {
            return Ok(());
        }
        let staged = store.clone();
        let cancelled = blocking(move || Ok(Staged::cancel(&staged)?)).await;
        self.view.send_replace(before);
        cancelled?;
        if was_running {
            self.resume(held).await;
            self.started(held).await.ok();
        } else if let Some(runnable) = &held.loaded {
            self.declare(&runnable.graph, store).await?;
        }
        Ok(())
    }
}
