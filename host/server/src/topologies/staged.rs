//! The store as a new revision sees it. Its renames, drops and id are one commit, made once it has started and
//! before any of its own. So a revision that never starts leaves no trace, and a crash finds all of a switch or none.

use std::{ops::Range, sync::Arc};

use arashi_engine::admin::Switch;
use arashi_model::{Clock, Commit, Committed, Fault, KeyedSchema, Record, Store, TaskState};
use arashi_state::{Edit, KvStore};
use async_trait::async_trait;
use tokio::sync::watch;

use super::migration::Migration;

pub(super) struct Staged {
    store: Arc<KvStore>,
    /// None once it is written.
    unwritten: watch::Sender<Option<Switch>>,
}

impl Staged {
    /// No engine may be running. It blocks.
    pub fn new(store: Arc<KvStore>, id: u64, migration: Migration) -> Result<Self, Fault> {
        let switch = Switch::new(&*store, id, &migration.dropped_components, &migration.renamed_components)?;
        store.stage(migration.edit)?;
        Ok(Self { store, unwritten: watch::Sender::new(Some(switch)) })
    }

    /// Makes the switch, which lets the revision's own commits through.
    pub async fn write(&self) -> Result<(), Fault> {
        let records = self.unwritten.borrow().as_ref().map(Switch::changes).unwrap_or_default();
        self.store.commit(Arc::new(Commit { state: Vec::new(), records })).await?;
        self.unwritten.send_replace(None);
        Ok(())
    }

    /// Undoes [`Staged::new`].
    pub fn cancel(store: &KvStore) -> Result<(), Fault> {
        store.stage(Edit::default())
    }
}

#[async_trait]
impl Store for Staged {
    fn declare(&self, nodes: &[(&str, &KeyedSchema)], clock: Arc<dyn Clock>) -> Result<(), Fault> {
        self.store.declare(nodes, clock)
    }

    fn task_state(&self, node: &str, groups: Range<u16>, cache_bytes: usize) -> Result<Arc<dyn TaskState>, Fault> {
        self.store.task_state(node, groups, cache_bytes)
    }

    fn committed(&self) -> Result<Arc<dyn Committed>, Fault> {
        self.store.committed()
    }

    fn records(&self, prefix: &[u8], after: Option<&[u8]>, limit: usize) -> Result<Vec<Record>, Fault> {
        let unwritten = self.unwritten.borrow().clone();
        match unwritten {
            Some(switch) => switch.records(&*self.store, prefix, after, limit),
            None => self.store.records(prefix, after, limit),
        }
    }

    async fn commit(&self, commit: Arc<Commit>) -> Result<(), Fault> {
        self.unwritten.subscribe().wait_for(Option::is_none).await.map(drop).ok();
        self.store.commit(commit).await
    }
}
