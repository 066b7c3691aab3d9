//! Reads and edits the nodes' records.

use std::time::Duration;

use arashi_model::Fault;
use parking_lot::Mutex;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use super::{
    Member, NodeId, Presence,
    roll::{Record, Roll},
};
use crate::{Swapped, Vault};

const ATTEMPTS: usize = 8;
/// Keeps the renewals of many nodes from costing each of them a read apiece.
const LEAST_READ_INTERVAL: Duration = Duration::from_millis(100);

pub(crate) struct Register {
    vault: Vault,
    roll: Mutex<Roll>,
    pub members: watch::Sender<Vec<Member>>,
}

impl Register {
    pub(super) fn new(vault: Vault) -> Self {
        Self { vault, roll: Mutex::default(), members: watch::Sender::default() }
    }

    pub fn is_dead(&self, node: &NodeId) -> bool {
        self.members.borrow().iter().any(|member| {
            let NodeId { name, incarnation } = &member.id;
            *name == node.name && (*incarnation > node.incarnation || (member.id == *node && !member.is_up()))
        })
    }

    pub async fn set_draining(&self, name: &str, is_draining: bool) -> Result<(), Fault> {
        let change = |stored: Option<&Record>| {
            let mut record = stored.ok_or_else(|| Fault::invalid(format!("there is no node `{name}`")))?.clone();
            record.member.is_draining = is_draining;
            Ok(record)
        };
        self.edit(name, change).await.map(drop)
    }

    pub async fn forget(&self, name: &str) -> Result<(), Fault> {
        let down = self.roll.lock().get(name).filter(|(_, record)| !record.member.is_up()).map(|it| it.0);
        match down.is_some() && self.swap(name, down, None).await? {
            true => Ok(()),
            false => Err(Fault::unavailable(format!("the node `{name}` has just changed; try again"))),
        }
    }

    pub(super) fn get(&self, name: &str) -> Option<Record> {
        self.roll.lock().get(name).map(|(_, record)| record.clone())
    }

    pub(super) async fn read(&self) -> Result<(), Fault> {
        let after = self.roll.lock().position;
        let (changes, position) = self.vault.changes(after).await?;
        for change in changes {
            let damaged = |error| Fault::fatal(format!("the record of the node `{}` is damaged: {error}", change.key));
            let record = change.value.as_deref().map(serde_json::from_slice).transpose().map_err(damaged)?;
            self.note(&change.key, change.revision, record);
        }
        let mut roll = self.roll.lock();
        roll.position = roll.position.max(position);
        Ok(())
    }

    /// Reads at each word of a change, and never returns. Renewals read too, and report what goes wrong.
    pub(super) async fn follow(&self) {
        let mut changed = self.vault.changed();
        while changed.changed().await.is_ok() {
            let _ = self.read().await;
            sleep(LEAST_READ_INTERVAL).await;
        }
        std::future::pending().await
    }

    /// Returns what it wrote.
    pub(super) async fn edit(
        &self,
        name: &str,
        change: impl Fn(Option<&Record>) -> Result<Record, Fault>,
    ) -> Result<Record, Fault> {
        for _ in 0..ATTEMPTS {
            let (revision, stored) = self.roll.lock().get(name).map(|(at, record)| (at, record.clone())).unzip();
            let record = change(stored.as_ref())?;
            if self.swap(name, revision, Some(record.clone())).await? {
                return Ok(record);
            }
        }
        Err(Fault::unavailable(format!("the record of the node `{name}` keeps changing")))
    }

    /// Marks those that were silent for their whole lease between these two times.
    pub(super) async fn mark_lapsed(&self, from: Instant, until: Instant) -> Result<(), Fault> {
        let silent = self.roll.lock().silent(from, until);
        for (revision, mut record) in silent {
            let name = record.member.id.name.clone();
            record.member.presence = Presence::Lapsed;
            self.swap(&name, Some(revision), Some(record)).await?;
        }
        Ok(())
    }

    /// False if the record had changed. It has then been read again.
    async fn swap(&self, name: &str, revision: Option<u64>, record: Option<Record>) -> Result<bool, Fault> {
        let json = record.as_ref().map(serde_json::to_vec).transpose().map_err(|it| Fault::fatal(it.to_string()))?;
        match self.vault.swap(name, revision, json.map(Into::into)).await? {
            Swapped::Done(revision) => {
                self.note(name, revision, record);
                Ok(true)
            }
            Swapped::Conflict => self.read().await.map(|()| false),
        }
    }

    fn note(&self, name: &str, revision: u64, record: Option<Record>) {
        let mut roll = self.roll.lock();
        let presence = |roll: &Roll| roll.get(name).map(|(_, record)| record.member.presence);
        let before = presence(&roll);
        roll.note(name, revision, record);
        match (before, presence(&roll)) {
            (Some(Presence::Up), Some(Presence::Lapsed)) => tracing::warn!("the lease of the node `{name}` ran out"),
            (Some(Presence::Up), Some(Presence::Left)) => tracing::info!("the node `{name}` has left"),
            (Some(Presence::Lapsed | Presence::Left), Some(Presence::Up)) => {
                tracing::info!("the node `{name}` is back")
            }
            _ => {}
        }
        let members = roll.members();
        self.members.send_if_modified(|known| std::mem::replace(known, members) != *known);
    }
}
