//! A topology's [`Store`], over any [`Backend`].

use std::{
    collections::HashMap,
    ops::{ControlFlow, Range},
    sync::Arc,
};

use arashi_model::{Changes, Clock, Commit, Committed, Fault, KeyedSchema, Store, TaskState};
use async_trait::async_trait;
use parking_lot::Mutex;

use crate::{
    Backend, Blob, WriteBatch,
    catalog::{Catalog, Node, State},
    committed::CommittedState,
    layout::{self, MAX_STORED_KEY_BYTES, RECORDS},
    task::CachedState,
};

pub struct KvStore {
    backend: Arc<dyn Backend>,
    declared: Mutex<Option<Arc<Declared>>>,
    /// Catalog entries that wait for the next commit.
    unrecorded: Mutex<Changes>,
}

/// What a run has declared, by name.
pub(crate) struct Declared {
    nodes: HashMap<String, Node>,
    pub states: HashMap<String, State>,
    pub clock: Arc<dyn Clock>,
}

impl KvStore {
    /// Goes on from whatever the backend holds.
    pub fn new(backend: Arc<dyn Backend>) -> Self {
        Self { backend, declared: Mutex::default(), unrecorded: Mutex::default() }
    }

    fn declared(&self) -> Result<Arc<Declared>, Fault> {
        self.declared.lock().clone().ok_or_else(|| Fault::fatal("state was read before it was declared"))
    }
}

#[async_trait]
impl Store for KvStore {
    fn declare(&self, nodes: &[(&str, &KeyedSchema)], clock: Arc<dyn Clock>) -> Result<(), Fault> {
        let snapshot = self.backend.snapshot()?;
        let mut catalog = Catalog::read(&*snapshot)?;
        let mut declared = Declared { nodes: HashMap::new(), states: HashMap::new(), clock };
        for &(name, schema) in nodes {
            let node = catalog.declare(name, schema)?;
            declared.states.extend(node.states.iter().map(|state| (state.name.clone(), state.clone())));
            declared.nodes.insert(name.to_owned(), node);
        }
        *self.unrecorded.lock() = catalog.into_changes();
        *self.declared.lock() = Some(Arc::new(declared));
        Ok(())
    }

    fn task_state(&self, node: &str, groups: Range<u16>, cache_bytes: usize) -> Result<Arc<dyn TaskState>, Fault> {
        let declared = self.declared()?;
        let node = declared.nodes.get(node).ok_or_else(|| Fault::fatal(format!("`{node}` has declared no state")))?;
        Ok(Arc::new(CachedState::open(self.backend.clone(), declared.clock.clone(), node, groups, cache_bytes)?))
    }

    fn committed(&self) -> Result<Arc<dyn Committed>, Fault> {
        Ok(Arc::new(CommittedState { snapshot: self.backend.snapshot()?, declared: self.declared()? }))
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
        let catalog = self.unrecorded.lock().clone();
        let longest = catalog.iter().chain(commit.records.iter()).map(|(key, _)| key.len()).max().unwrap_or(0);
        if longest > MAX_STORED_KEY_BYTES {
            return Err(Fault::fatal(format!(
                "a name of {longest} bytes cannot be stored; the limit is {MAX_STORED_KEY_BYTES}"
            )));
        }
        self.backend.write(WriteBatch { catalog, commit }).await?;
        *self.unrecorded.lock() = Changes::default();
        Ok(())
    }
}
