//! The `state` interface: reads of maps, and lookups in committed state.

use std::{ops::Bound, sync::Arc};

use arashi_model::{Call, Charge, Column, Committed, Description, Store, TaskState, Type, key};
use wasmtime::Result;

use super::Context;
use crate::{
    check::{self, Violation, Within, violation},
    deadline::Deadline,
    wit::{state, types},
};

const MAX_READS: usize = 1 << 22;
const MAX_ANSWER_BYTES: usize = 64 << 20;
const MAX_PAGE_ENTRIES: u32 = 4096;
/// Ticks do not interrupt the host, so a long read pauses by itself.
const READS_PER_SLICE: usize = 1024;
/// Few, so that large values meet the limit before they fill memory.
const KEYS_PER_LOOKUP: usize = 8;

pub struct StateReader {
    description: Arc<Description>,
    store: Arc<dyn Store>,
    /// The running call's distinct keys and their state, if the bolt has a map.
    keyed: Option<(Column, Arc<dyn TaskState>)>,
    /// Every lookup of one call reads the same commit.
    committed: Option<Arc<dyn Committed>>,
}

/// A map state, as one call sees it.
struct Map<'a> {
    keys: &'a Column,
    state: &'a dyn TaskState,
    sub_key: Type,
    ty: Type,
}

impl StateReader {
    pub fn new(description: Arc<Description>, store: Arc<dyn Store>) -> Self {
        Self { description, store, keyed: None, committed: None }
    }

    pub fn begin_call(&mut self, call: &Call<'_>) {
        if self.description.states.iter().any(|state| state.sub_key.is_some()) {
            self.keyed = call.keyed.map(|keyed| (keyed.keys.distinct.clone(), keyed.state.clone()));
        }
        if !self.description.lookups.is_empty() {
            self.committed = call.committed.cloned();
        }
    }

    pub fn end_call(&mut self) {
        (self.keyed, self.committed) = (None, None);
    }

    fn map(&self, state: u32, keys: &[u32]) -> Result<Map<'_>, Violation> {
        let schema = check::declared("state", &self.description.states, state)?;
        let sub_key = schema.sub_key.ok_or_else(|| violation!("state `{}` is not a map", schema.name))?;
        let (distinct, state) =
            self.keyed.as_ref().ok_or_else(|| violation!("it read a map in a call with no keys"))?;
        check::below("key", keys, distinct.len())?;
        Ok(Map { keys: distinct, state: &**state, sub_key, ty: schema.ty })
    }
}

/// Lets other tasks run in the middle of a long read. What it holds meanwhile counts against the quota.
struct Pauses {
    deadline: Deadline,
    charge: Charge,
}

impl Pauses {
    async fn pause(&mut self, held_bytes: usize) -> Result<()> {
        self.charge.try_set(held_bytes)?;
        self.deadline.clone().pause().await;
        Ok(())
    }
}

impl Context {
    fn pauses(&self) -> Pauses {
        Pauses { deadline: self.deadline.clone(), charge: Charge::new(self.surroundings.memory.clone()) }
    }

    fn reader(&mut self) -> Result<&mut StateReader, Violation> {
        self.surroundings.state.as_mut().ok_or_else(|| violation!("it read state while describing itself"))
    }
}

impl state::Host for Context {
    async fn get_entries(&mut self, state: u32, keys: Vec<u32>, sub_keys: types::Column) -> Result<types::Column> {
        let mut pauses = self.pauses();
        check::at_most("entries in one read", keys.len(), MAX_READS)?;
        let map = self.reader()?.map(state, &keys)?;
        let sub_keys = check::sub_keys(map.sub_key, keys.len(), sub_keys)?;
        let mut values = Column::new(map.ty);
        for (row, &key) in keys.iter().enumerate() {
            let value = map.state.entry(state as usize, map.keys.raw(key as usize), sub_keys.raw(row))?;
            values.push_cell(value.as_deref());
            check::at_most("bytes in one read", values.bytes(), MAX_ANSWER_BYTES)?;
            if values.len().is_multiple_of(READS_PER_SLICE) {
                pauses.pause(size_of_val(&keys[..]) + sub_keys.bytes() + values.bytes()).await?;
            }
        }
        Ok(values.into())
    }

    async fn scan_entries(
        &mut self,
        state: u32,
        key: u32,
        start: state::Bound,
        end: state::Bound,
        limit: u32,
    ) -> Result<state::Entries> {
        let map = self.reader()?.map(state, &[key])?;
        let (start, end) = (bound(map.sub_key, start)?, bound(map.sub_key, end)?);
        let range = (start.as_ref().map(|start| start.raw(0)), end.as_ref().map(|end| end.raw(0)));
        if limit == 0 || is_empty(range) {
            let (sub_keys, values) = (Column::new(map.sub_key).into(), Column::new(map.ty).into());
            return Ok(state::Entries { rows: 0, sub_keys, values, more: !is_empty(range) });
        }
        let limit = limit.min(MAX_PAGE_ENTRIES) as usize;
        let page = map.state.entries(state as usize, map.keys.raw(key as usize), range, limit)?;
        let sub_keys = Arc::unwrap_or_clone(key::decode(&page.sub_keys, &[map.sub_key]).columns.remove(0));
        let rows = sub_keys.len() as u32;
        Ok(state::Entries { rows, sub_keys: sub_keys.into(), values: page.values.into(), more: page.more })
    }

    async fn lookup(&mut self, index: u32, keys: types::Batch) -> Result<types::Column> {
        let mut pauses = self.pauses();
        let reader = self.reader()?;
        let lookup = check::declared("lookup", &reader.description.lookups, index)?;
        check::at_most("keys in one lookup", keys.rows as usize, MAX_READS)?;
        let keys = check::keys(&lookup.key, keys).within(|| format!("the lookup of `{}`", lookup.state))?;
        let committed = match &reader.committed {
            Some(committed) => committed,
            None => reader.committed.insert(reader.store.committed()?),
        };
        let mut values = Column::new(lookup.ty);
        for first in (0..keys.len()).step_by(KEYS_PER_LOOKUP) {
            let found = committed.get(&lookup.state, &keys.slice(first..keys.len().min(first + KEYS_PER_LOOKUP)))?;
            values.extend_from(&found, 0..found.len());
            check::at_most("bytes in one lookup", values.bytes(), MAX_ANSWER_BYTES)?;
            if values.len().is_multiple_of(READS_PER_SLICE) {
                pauses.pause(keys.bytes() + values.bytes()).await?;
            }
        }
        Ok(values.into())
    }
}

fn bound(ty: Type, bound: state::Bound) -> Result<Bound<Column>, Violation> {
    Ok(match bound {
        state::Bound::Unbounded => Bound::Unbounded,
        state::Bound::Included(sub_key) => Bound::Included(check::sub_keys(ty, 1, sub_key)?),
        state::Bound::Excluded(sub_key) => Bound::Excluded(check::sub_keys(ty, 1, sub_key)?),
    })
}

/// Ordered maps panic on a range that ends before it starts.
fn is_empty(range: (Bound<&[u8]>, Bound<&[u8]>)) -> bool {
    match range {
        (Bound::Unbounded, _) | (_, Bound::Unbounded) => false,
        (Bound::Included(start), Bound::Included(end)) => start > end,
        (Bound::Included(start) | Bound::Excluded(start), Bound::Included(end) | Bound::Excluded(end)) => start >= end,
    }
}
