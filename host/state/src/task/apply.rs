//! Applies a call's writes. Everything that can fail happens before the first change.

use std::ops::ControlFlow;

use arashi_model::{
    Column, Fault, MAX_VALUE_BYTES, MapWrites, ValueWrites, Writes,
    key::{self, MAX_KEY_BYTES},
};
use bytesize::ByteSize;

use super::{View, maps::Span, overlay, values::KEYS_AT_ONCE};
use crate::{Blob, catalog::State, layout};

/// Clearing a map holds a removal for each entry until the commit. This is over a million short entries.
const MAX_CLEARED_BYTES: usize = 256 << 20;

impl View {
    pub(super) fn apply(&mut self, keys: &Column, writes: &Writes, now: i64) -> Result<(), Fault> {
        self.check(keys, writes)?;
        let mut cleared = self.find_cleared(keys, &writes.maps, now)?.into_iter();
        writes.values.iter().for_each(|writes| self.write_values(writes, now));
        for writes in &writes.maps {
            for (map, entries) in cleared.by_ref().take(writes.cleared.len()) {
                self.maps.clear(&mut self.overlay, &map, entries);
            }
            self.write_entries(keys, writes, now);
        }
        for write in &writes.timers {
            let key = keys.raw(write.key as usize);
            let timers = &mut self.timers[write.timer.domain as usize];
            timers.write(&mut self.overlay, key::group(key), key, write.timer, write.set);
        }
        Ok(())
    }

    fn check(&self, keys: &Column, writes: &Writes) -> Result<(), Fault> {
        let are_loaded = |rows: &[u32]| rows.iter().max().is_none_or(|&row| (row as usize) < keys.len());
        let mut fits = writes.timers.iter().all(|write| (write.key as usize) < keys.len());
        for ValueWrites { state, keys: rows, values } in &writes.values {
            check_values(self.state(*state, false)?, values)?;
            fits &= are_loaded(rows) && rows.len() == values.len() && keys.len() <= self.loaded.len();
        }
        for MapWrites { state, cleared, keys: rows, sub_keys, values } in &writes.maps {
            let state = self.state(*state, true)?;
            check_values(state, values)?;
            check_length(state, "sub-key", sub_keys, MAX_KEY_BYTES)?;
            fits &= are_loaded(cleared) && are_loaded(rows) && [sub_keys.len(), values.len()] == [rows.len(); 2];
        }
        if fits { Ok(()) } else { Err(Fault::fatal("its writes to state do not match the keys of its call")) }
    }

    /// Each map that is to be cleared, with the stored keys of its entries.
    fn find_cleared(&mut self, keys: &Column, writes: &[MapWrites], now: i64) -> Result<Vec<(Blob, Vec<Blob>)>, Fault> {
        let (mut cleared, mut bytes) = (Vec::new(), 0);
        for MapWrites { state, cleared: rows, .. } in writes {
            let state = &self.states[*state];
            for &row in rows {
                let (map, mut entries) = (state.space.key(keys.raw(row as usize)), Vec::new());
                self.maps.scan(&self.overlay, &map, Span::default(), now, &mut |sub_key, _| {
                    let key = Blob::concat(&map, sub_key);
                    bytes += overlay::weigh(&key, &None);
                    entries.push(key);
                    if bytes > MAX_CLEARED_BYTES { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
                })?;
                if bytes > MAX_CLEARED_BYTES {
                    return Err(Fault::invalid(format!(
                        "clearing state `{}` would take more than {} of memory; remove its entries a page at a time",
                        state.name,
                        ByteSize(MAX_CLEARED_BYTES as u64)
                    )));
                }
                cleared.push((map, entries));
            }
        }
        Ok(cleared)
    }

    fn write_values(&mut self, writes: &ValueWrites, now: i64) {
        let (lane, deadline) = (self.lanes[writes.state], self.states[writes.state].deadline(now));
        for (index, &row) in writes.keys.iter().enumerate() {
            if index % KEYS_AT_ONCE == 0 {
                self.values.warm(writes.keys[index..].iter().take(KEYS_AT_ONCE).map(|&row| self.loaded[row as usize]));
            }
            let slot = self.loaded[row as usize];
            self.values.set(slot, lane, writes.values.cell(index).map(|cell| layout::wrap(cell, deadline)));
            self.is_group_empty[usize::from(self.values.group(slot))] = false;
        }
    }

    fn write_entries(&mut self, keys: &Column, writes: &MapWrites, now: i64) {
        let state = &self.states[writes.state];
        let deadline = state.deadline(now);
        for (index, &row) in writes.keys.iter().enumerate() {
            let key = keys.raw(row as usize);
            let group = key::group(key);
            let stored = writes.values.cell(index).map(|cell| layout::wrap(cell, deadline));
            self.maps.set(&mut self.overlay, &state.space.key_in(group, key), writes.sub_keys.raw(index), stored);
            self.is_group_empty[usize::from(group)] = false;
        }
    }
}

fn check_values(state: &State, values: &Column) -> Result<(), Fault> {
    if values.ty() != state.ty && !values.is_empty() {
        return Err(Fault::fatal(format!("state `{}` holds {}, not {}", state.name, state.ty, values.ty())));
    }
    check_length(state, "value", values, MAX_VALUE_BYTES)
}

fn check_length(state: &State, what: &str, column: &Column, limit: usize) -> Result<(), Fault> {
    match column.offsets().windows(2).map(|span| (span[1] - span[0]) as usize).max() {
        Some(longest) if longest > limit => Err(Fault::invalid(format!(
            "a {what} of {longest} bytes is too long for state `{}`; the limit is {limit}",
            state.name
        ))),
        _ => Ok(()),
    }
}
