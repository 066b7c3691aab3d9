//! Adds a topology from a backup, in two steps so that several can be restored all or not at all.

use std::sync::Arc;

use arashi_engine::admin::begin_new_lineage;
use arashi_model::{Fault, shorten};
use arashi_state::Stores;
use tokio::sync::OwnedMutexGuard;

use super::{
    Fleet, Saved, Topology,
    claims::Claim,
    saved::{Heading, MAX_REASON_BYTES, MAX_REVISIONS, Record, Standing},
    topology::Held,
};
use crate::{ApiError, files::blocking, tenants::check_name};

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
        let topology = fleet.entry(&name);
        // Two restores that waited for each other's names would wait for ever.
        let mut held = topology.try_hold().filter(|_| !topology.exists()).ok_or_else(taken)?;
        topology.view.send_modify(|view| view.is_restoring = true);

        let tenant = fleet.home.tenant.clone();
        let placed = async {
            held.revision_files.try_set(record.bytes())?;
            held.record_memory.try_set(record.own_bytes())?;
            fleet.home.claims.lock().reserve(&name, Claim::of(&record).unwrap_or_default(), &tenant.quotas())?;
            let (folder, name, record) = (topology.folder.clone(), name.clone(), record.clone());
            blocking(move || {
                if tenant.stores.exists(&name)? {
                    return Err(ApiError::conflict(format!("the data folder already has state for `{name}`")));
                }
                // Until the last step, a crash takes it all away again.
                folder.create()?;
                folder.write_record(&Record { status: Standing::Deleted, ..Record::default() })?;
                revisions.iter().try_for_each(|(number, revision)| folder.write_revision(*number, revision))?;
                fill(&tenant.stores, &name)?;
                Ok(folder.write_record(&record).inspect_err(|_| drop(tenant.stores.remove(&name)))?)
            })
            .await?;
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
        topology.view.send_modify(|view| view.is_restoring = false);
        topology.unload(&mut held, &record);
        topology.publish(&mut held, record);
        drop(held);
        topology.clone().load().await;
        topology
    }

    pub async fn undo(mut self) -> Result<(), ApiError> {
        let record = Record { status: Standing::Deleted, ..Record::default() };
        let written = self.topology.write_record(&record).await;
        self.topology.publish(&mut self.held, record);
        self.fleet.remove(&self.topology, &mut self.held).await.and(written)
    }
}
