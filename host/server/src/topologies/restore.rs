//! Adds a topology from a backup, in two steps so that several can be restored all or not at all.

use std::sync::Arc;

use arashi_engine::admin::begin_new_lineage;
use arashi_model::{Fault, Level, shorten};
use arashi_state::Stores;
use tokio::sync::OwnedMutexGuard;

use super::{
    Fleet, Saved, Topology,
    claims::Claim,
    saved::{Heading, MAX_REASON_BYTES, MAX_REVISIONS, Record, Standing, Wishes},
    topology::Held,
};
use crate::{ApiError, tenants::check_name};

/// A topology that is on disk, but that nobody can see or change yet.
#[must_use]
pub struct Placed {
    fleet: Arc<Fleet>,
    topology: Arc<Topology>,
    held: OwnedMutexGuard<Held>,
    record: Record,
}

impl Placed {
    pub(super) async fn new(
        fleet: Arc<Fleet>,
        Saved { name, mut record, revisions }: Saved,
        fill: impl FnOnce(&Stores, &str) -> Result<(), Fault> + Send + 'static,
    ) -> Result<Self, ApiError> {
        check_name("topology", &name)?;
        record.wishes = Wishes::default();
        if let Standing::Halted(reason) = &mut record.status {
            *reason = shorten(std::mem::take(reason), MAX_REASON_BYTES);
        }
        for (heading, revision) in record.revisions.values_mut().zip(revisions.values()) {
            (heading.bytes, heading.plugins) = (revision.bytes(), revision.source.plugins.clone());
            heading.tasks = heading.tasks.min(u32::MAX as usize);
        }
        let is_whole = record.exists() && record.next.is_none() && record.revisions.keys().eq(revisions.keys());
        let is_in_bounds = revisions.len() <= MAX_REVISIONS
            && revisions.keys().all(|number| *number < u64::MAX / 2)
            && record.revisions.values().all(Heading::is_in_bounds);
        if !(is_whole && is_in_bounds && revisions.contains_key(&record.revision)) {
            return Err(ApiError::bad_request(format!("the backup of `{name}` is damaged")));
        }
        let taken = || ApiError::conflict(format!("there is already a topology `{name}`; delete it first"));
        if fleet.home.commons.site.as_ref().is_some_and(|site| site.directory.get(&fleet.home.tenant, &name).is_some())
        {
            return Err(taken());
        }
        let topology = fleet.entry(&name);
        // Two restores that waited for each other's names would wait for ever.
        let mut held = topology.try_hold().filter(|_| !topology.exists()).ok_or_else(taken)?;
        topology.view.send_modify(|view| view.is_restoring = true);

        let placed = async {
            held.revision_files.try_set(record.bytes())?;
            held.record_memory.try_set(record.own_bytes())?;
            topology.reserve(Claim::of(&record).unwrap_or_default()).await?;
            topology.keeper.restore(&record, revisions, Box::new(fill)).await?;
            Ok::<_, ApiError>(begin_new_lineage(&*topology.open_store(&mut held).await?).await?)
        };
        if let Err(error) = placed.await {
            fleet.remove(&topology, &mut held).await?;
            return Err(error);
        }
        topology.view.send_modify(|view| view.record.revisions.clone_from(&record.revisions));
        Ok(Self { fleet, topology, held, record })
    }

    /// Gives it the status that it had. If it cannot run here, its status says why.
    pub async fn start(self) -> Arc<Topology> {
        let Self { topology, mut held, record, .. } = self;
        if let Err(error) = topology.keeper.reveal().await {
            topology.say(Level::Warn, &format!("other nodes do not know of it yet, because {error}"));
        }
        topology.view.send_modify(|view| view.is_restoring = false);
        topology.unload(&mut held, &record);
        topology.publish(&mut held, record);
        drop(held);
        topology.clone().load().await;
        topology
    }

    pub async fn undo(mut self) -> Result<(), ApiError> {
        let record = Record { status: Standing::Deleted, ..Record::default() };
        let written = self.topology.keeper.write_record(&record).await;
        self.topology.publish(&mut self.held, record);
        self.fleet.remove(&self.topology, &mut self.held).await.and(written)
    }
}
