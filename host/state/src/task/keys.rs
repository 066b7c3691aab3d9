//! Lists the keys that have state, for ticks and for the end of input.

use std::ops::{ControlFlow, Range};

use arashi_model::{Column, Fault, Type};

use super::{View, overlay};
use crate::{
    Blob,
    layout::{self, StateSpace},
    page::Room,
};

/// A value up to this long is cached when its key is listed, since a call on that key comes next.
const MAX_LISTED_VALUE_BYTES: usize = 1 << 10;

/// A key's address, as one state lists it.
struct Listed {
    address: Blob,
    found: Found,
}

enum Found {
    Entry,
    Value { lane: usize, stored: Blob },
    LongValue,
}

/// After this many entries of one map, seeking to the next key is quicker than reading on.
const ENTRIES_BEFORE_SEEK: usize = 32;

impl View {
    pub(super) fn keys(&mut self, group: u16, after: Option<&[u8]>, limit: usize, now: i64) -> Result<Column, Fault> {
        let mut keys = Column::new(Type::Bytes);
        if self.is_group_empty[usize::from(group)] {
            return Ok(keys);
        }
        let start = match after {
            Some(after) => layout::prefix_end(&layout::address(group, after)),
            None => Blob::from(&group.to_be_bytes()[..]),
        };
        let end = (group + 1).to_be_bytes();
        // Each state gives a page of its own, so the first page of them all together misses nothing.
        let (mut room, mut listed) = (Room::new(limit), Vec::new());
        for state in 0..self.states.len() {
            match self.states[state].is_map {
                true => self.list_maps(self.states[state].space, &start..&end, room, now, &mut listed)?,
                false => self.list_values(state, &start..&end, room, now, &mut listed)?,
            }
        }
        listed.sort_by(|a, b| a.address.cmp(&b.address));
        let by_key = listed.chunk_by(|a, b| a.address == b.address);
        for listed in by_key.take_while(|listed| room.take(listed[0].address.len()).is_continue()) {
            let key = layout::key_at(&listed[0].address);
            keys.push_cell(Some(key));
            if !listed.iter().any(|listed| matches!(listed.found, Found::LongValue)) {
                let values = listed.iter().filter_map(|listed| match &listed.found {
                    Found::Value { lane, stored } => Some((*lane, stored.clone())),
                    _ => None,
                });
                self.values.offer(group, key, values);
            }
        }
        self.is_group_empty[usize::from(group)] = after.is_none() && keys.is_empty();
        Ok(keys)
    }

    fn list_values(
        &mut self,
        state: usize,
        range: Range<&[u8]>,
        mut room: Room,
        now: i64,
        listed: &mut Vec<Listed>,
    ) -> Result<(), Fault> {
        let (space, lane) = (self.states[state].space, self.lanes[state]);
        let (start, end) = (space.at(range.start), space.at(range.end));
        let pinned = self.values.pinned_in(lane, range);
        overlay::scan_through(&*self.overlay.backend, pinned, &start..&end, &mut |key, stored| {
            if layout::live(stored, now).is_some() {
                let (address, _) = StateSpace::split(key);
                room.take(address.len())?;
                let is_short = stored.len() <= MAX_LISTED_VALUE_BYTES;
                let found = if is_short { Found::Value { lane, stored: stored.into() } } else { Found::LongValue };
                listed.push(Listed { address: address.into(), found });
            }
            ControlFlow::Continue(())
        })
    }

    fn list_maps(
        &self,
        space: StateSpace,
        range: Range<&[u8]>,
        mut room: Room,
        now: i64,
        listed: &mut Vec<Listed>,
    ) -> Result<(), Fault> {
        let (mut seek, end) = (Some(space.at(range.start)), space.at(range.end));
        while let Some(start) = seek.take() {
            let (mut last, mut entries) = (Blob::default(), 0);
            self.overlay.scan(&start..&end, &mut |key, stored| {
                let (address, _) = StateSpace::split(key);
                if *address == *last {
                    entries += 1;
                    if entries == ENTRIES_BEFORE_SEEK {
                        seek = Some(layout::prefix_end(&space.at(address)));
                        return ControlFlow::Break(());
                    }
                } else if layout::live(stored, now).is_some() {
                    room.take(address.len())?;
                    (last, entries) = (address.into(), 0);
                    listed.push(Listed { address: last.clone(), found: Found::Entry });
                }
                ControlFlow::Continue(())
            })?;
        }
        Ok(())
    }
}
