//! Changes of status within one revision. Each is written down before it is carried out.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use arashi_engine::Outcome;
use arashi_model::{Fault, Level};
use arashi_state::KvStore;
use tokio::time::{Instant, timeout};

use super::{
    Saved, Topology,
    claims::Claim,
    engine::{DEFAULT_GRACE, grace},
    home::Planned,
    saved::{Record, Standing},
    topology::Held,
};
use crate::{ApiError, api::Deactivate, files::blocking};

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
        let mut record = Record { status, ..self.record() };
        // A switch that has yet to be recovered must not bring it back.
        record.next.iter_mut().for_each(|next| next.status = record.status.clone());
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

    /// Says whether it drained.
    pub(super) async fn shut_down(&self, grace: Duration) -> bool {
        let asked = Instant::now();
        let mut held = self.seize(grace).await;
        let Some(outcome) = self.stop(&mut held, grace.saturating_sub(asked.elapsed())).await else { return true };
        self.note_end(&mut held, outcome.clone()).await;
        outcome != Outcome::Aborted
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
