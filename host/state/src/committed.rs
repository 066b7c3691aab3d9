//! Reads of one commit, for queries and lookups.

use std::{borrow::Cow, ops::ControlFlow, sync::Arc};

use arashi_model::{
    Column, Committed, Entries, Fault, Scanned, Type,
    key::{KEY_GROUPS, MAX_KEY_BYTES},
};
use bytesize::ByteSize;

use crate::{
    Blob, Snapshot,
    catalog::State,
    layout::{self, StateSpace},
    page::{EntriesPage, Room},
    store::Declared,
};

/// The most that one lookup may return. It cannot be paged, and may name one large value many times.
const MAX_LOOKUP_BYTES: usize = 256 << 20;

pub struct CommittedState {
    pub snapshot: Arc<dyn Snapshot>,
    pub declared: Arc<Declared>,
}

impl CommittedState {
    /// A state that is stored can be read whether or not it is declared.
    fn state(&self, name: &str) -> Result<Cow<'_, State>, Fault> {
        if let Some(state) = self.declared.states.get(name) {
            return Ok(Cow::Borrowed(state));
        }
        let stored = State::stored(name, &*self.snapshot)?;
        stored.map(Cow::Owned).ok_or_else(|| Fault::fatal(format!("the topology has no state `{name}`")))
    }
}

impl Committed for CommittedState {
    fn get(&self, state: &str, keys: &Column) -> Result<Column, Fault> {
        let (state, now) = (self.state(state)?, self.declared.clock.now());
        state.expect_map(false)?;
        let mut values = Column::with_capacity(state.ty, keys.len(), 0);
        for key in (0..keys.len()).map(|row| keys.raw(row)) {
            let stored = if key.len() > MAX_KEY_BYTES { None } else { self.snapshot.get(&state.space.key(key))? };
            values.push_cell(stored.as_ref().and_then(|stored| layout::live(stored, now)));
            if values.bytes() > MAX_LOOKUP_BYTES {
                return Err(Fault::retry(format!(
                    "one lookup in state `{}` found more than {}; look up fewer keys at a time",
                    state.name,
                    ByteSize(MAX_LOOKUP_BYTES as u64)
                )));
            }
        }
        Ok(values)
    }

    fn scan(&self, state: &str, cursor: Option<&[u8]>, limit: usize) -> Result<Scanned, Fault> {
        let (state, now) = (self.state(state)?, self.declared.clock.now());
        let (start, end) = (state.space.at(cursor.unwrap_or_default()), state.space.group(KEY_GROUPS as u16));
        let mut room = Room::new(limit);
        let mut page = Scanned {
            keys: Column::new(Type::Bytes),
            sub_keys: state.is_map.then(|| Column::new(Type::Bytes)),
            values: Column::new(state.ty),
            cursor: None,
        };
        self.snapshot.scan(&start..&end, &mut |key, stored| {
            let Some(cell) = layout::live(stored, now) else { return ControlFlow::Continue(()) };
            let (address, sub_key) = StateSpace::split(key);
            page.cursor = room.is_full().then(|| [address, sub_key].concat());
            room.take(key.len() + cell.len())?;
            page.keys.push_cell(Some(layout::key_at(address)));
            page.sub_keys.iter_mut().for_each(|sub_keys| sub_keys.push_cell(Some(sub_key)));
            page.values.push_cell(Some(cell));
            ControlFlow::Continue(())
        })?;
        Ok(page)
    }

    fn entries(&self, state: &str, key: &[u8], after: Option<&[u8]>, limit: usize) -> Result<Entries, Fault> {
        let (state, now) = (self.state(state)?, self.declared.clock.now());
        state.expect_map(true)?;
        let mut page = EntriesPage::new(state.ty, limit);
        if key.len() <= MAX_KEY_BYTES {
            let map = state.space.key(key);
            let start = Blob::concat(&map, &after.map(Blob::after).unwrap_or_default());
            self.snapshot.scan(&start..&layout::prefix_end(&map), &mut |key, stored| {
                layout::live(stored, now).map_or(ControlFlow::Continue(()), |cell| page.offer(&key[map.len()..], cell))
            })?;
        }
        Ok(page.entries)
    }
}
