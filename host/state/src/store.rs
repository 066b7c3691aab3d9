//! A topology's [`Store`], over any [`Backend`].

use std::{
    collections::HashMap,
    ops::{ControlFlow, Range},
    sync::Arc,
};

use arashi_model::{Changes, Clock, Commit, Committed, Fault, KeyedSchema, Store, SystemClock, TaskState};
use async_trait::async_trait;
use parking_lot::Mutex;

use crate::{
    Backend, Blob, Contents, Edit, Export, Snapshot, WriteBatch,
    catalog::{Catalog, Node, State, dropped},
    committed::CommittedState,
    layout::{self, MAX_STORED_KEY_BYTES, RECORDS},
    task::CachedState,
};

/// It serves one run after another, and readers throughout.
pub struct KvStore {
    backend: Arc<dyn Backend>,
    declared: Mutex<Arc<Declared>>,
    pending: Mutex<Pending>,
}

/// What a run has declared, by name.
pub(crate) struct Declared {
    nodes: HashMap<String, Node>,
    pub states: HashMap<String, State>,
    pub clock: Arc<dyn Clock>,
}

impl Declared {
    fn nothing(clock: Arc<dyn Clock>) -> Self {
        Self { nodes: HashMap::new(), states: HashMap::new(), clock }
    }
}

/// What waits for a commit.
#[derive(Default)]
struct Pending {
    edit: Edit,
    /// Of the edit, and of the declaration on top of it.
    catalog: Changes,
    /// Each task of that declaration has a clone.
    tasks: Arc<()>,
}

impl Pending {
    /// A commit between runs, such as a purge of dead letters, must not record a run that never began.
    fn goes_with(&self, commit: &Commit) -> bool {
        !self.edit.is_empty() || !commit.state.is_empty() || Arc::strong_count(&self.tasks) > 1
    }

    fn is_in(&self, snapshot: &dyn Snapshot) -> Result<bool, Fault> {
        for (key, value) in self.catalog.iter().filter(|(key, _)| dropped::marked_by(key).is_none()) {
            if key.len() > MAX_STORED_KEY_BYTES || snapshot.get(key)?.as_deref() != value {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl KvStore {
    /// Goes on from whatever the backend holds.
    pub fn new(backend: Arc<dyn Backend>) -> Self {
        let declared = Mutex::new(Arc::new(Declared::nothing(Arc::new(SystemClock))));
        Self { backend, declared, pending: Mutex::default() }
    }

    /// What it counts for in its tenant's [`StorageBudget`](crate::StorageBudget).
    pub fn stored_bytes(&self) -> u64 {
        self.backend.stored_bytes()
    }

    /// As of the last commit.
    pub fn contents(&self) -> Result<Contents, Fault> {
        Catalog::read(&*self.backend.snapshot()?)?.contents()
    }

    /// Everything as of the last commit, to be read while commits go on.
    pub fn export(&self) -> Result<Export, Fault> {
        Export::new(&*self.backend.snapshot()?)
    }

    /// Fails as staging this edit and then declaring these nodes would, and changes nothing.
    pub fn check(&self, edit: &Edit, nodes: &[(&str, &KeyedSchema)]) -> Result<(), Fault> {
        self.plan(edit, nodes, Arc::new(SystemClock)).map(drop)
    }

    /// Only while no engine runs. Later declarations see the edit, and the next commit writes it along with
    /// its own changes. Until then another edit replaces it, so an empty one cancels it.
    pub fn stage(&self, edit: Edit) -> Result<(), Fault> {
        self.settle()?;
        if edit.is_empty() && self.pending.lock().edit.is_empty() {
            return Ok(());
        }
        let clock = self.declared().clock.clone();
        self.adopt(edit, &[], clock)
    }

    /// A run that is aborted may leave a commit half written, or failed. This waits until it is known whether
    /// that commit counts, so that reads show what the next run will go on from.
    pub fn settle(&self) -> Result<(), Fault> {
        self.backend.settle()?;
        let mut pending = self.pending.lock();
        if !pending.catalog.is_empty() && pending.is_in(&*self.backend.snapshot()?)? {
            *pending = Pending::default();
        }
        Ok(())
    }

    fn adopt(&self, edit: Edit, nodes: &[(&str, &KeyedSchema)], clock: Arc<dyn Clock>) -> Result<(), Fault> {
        let (declared, catalog) = self.plan(&edit, nodes, clock)?;
        *self.pending.lock() = Pending { edit, catalog, tasks: Arc::default() };
        *self.declared.lock() = Arc::new(declared);
        Ok(())
    }

    fn plan(
        &self,
        edit: &Edit,
        nodes: &[(&str, &KeyedSchema)],
        clock: Arc<dyn Clock>,
    ) -> Result<(Declared, Changes), Fault> {
        let snapshot = self.backend.snapshot()?;
        let (mut catalog, mut declared) = (Catalog::read(&*snapshot)?, Declared::nothing(clock));
        catalog.edit(edit)?;
        for &(name, schema) in nodes {
            let node = catalog.declare(name, schema)?;
            declared.states.extend(node.states.iter().map(|state| (state.name.clone(), state.clone())));
            declared.nodes.insert(name.to_owned(), node);
        }
        Ok((declared, catalog.into_changes()))
    }

    fn declared(&self) -> Arc<Declared> {
        self.declared.lock().clone()
    }
}

#[async_trait]
impl Store for KvStore {
    fn declare(&self, nodes: &[(&str, &KeyedSchema)], clock: Arc<dyn Clock>) -> Result<(), Fault> {
        self.settle()?;
        let edit = self.pending.lock().edit.clone();
        self.adopt(edit, nodes, clock)
    }

    fn task_state(&self, node: &str, groups: Range<u16>, cache_bytes: usize) -> Result<Arc<dyn TaskState>, Fault> {
        let (declared, tasks) = (self.declared(), self.pending.lock().tasks.clone());
        let node = declared.nodes.get(node).ok_or_else(|| Fault::fatal(format!("`{node}` has declared no state")))?;
        Ok(Arc::new(CachedState::open(self.backend.clone(), declared.clock.clone(), node, groups, cache_bytes, tasks)?))
    }

    fn committed(&self) -> Result<Arc<dyn Committed>, Fault> {
        Ok(Arc::new(CommittedState { snapshot: self.backend.snapshot()?, declared: self.declared() }))
    }

    fn records(&self, prefix: &[u8], after: Option<&[u8]>, limit: usize) -> Result<Vec<(Vec<u8>, Vec<u8>)>, Fault> {
        let first = Blob::concat(RECORDS, prefix);
        let end = layout::prefix_end(&first);
        let start = after.map(|after| Blob::concat(RECORDS, &Blob::after(after))).unwrap_or_default().max(first);
        let mut records = Vec::new();
        if limit > 0 {
            self.backend.snapshot()?.scan(&start..&end, &mut |key, value| {
                records.push((key[RECORDS.len()..].to_vec(), value.to_vec()));
                if records.len() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })?;
        }
        Ok(records)
    }

    async fn commit(&self, commit: Arc<Commit>) -> Result<(), Fault> {
        let catalog = Some(self.pending.lock()).filter(|it| it.goes_with(&commit)).map(|it| it.catalog.clone());
        let (takes_pending, catalog) = (catalog.is_some(), catalog.unwrap_or_default());
        let longest = catalog.iter().chain(commit.records.iter()).map(|(key, _)| key.len()).max().unwrap_or(0);
        if longest > MAX_STORED_KEY_BYTES {
            return Err(Fault::fatal(format!(
                "a name of {longest} bytes cannot be stored; the limit is {MAX_STORED_KEY_BYTES}"
            )));
        }
        self.backend.write(WriteBatch { catalog, commit, ..WriteBatch::default() }).await?;
        if takes_pending {
            *self.pending.lock() = Pending::default();
        }
        Ok(())
    }
}
