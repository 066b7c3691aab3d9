//! Lists the keys that have state, for ticks and for the end of input.

use std::ops::{ControlFlow, Range};

use arashi_model::{Column, Fault, Type};

use super::{View, overlay};
use crate::{
    Blob,
    layout::{self, StateSpace},
    page::Room,
};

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
        let (mut room, mut addresses) = (Room::new(limit), Vec::new());
        for state in 0..self.states.len() {
            match self.states[state].is_map {
                true => self.list_maps(self.states[state].space, &start..&end, room, now, &mut addresses)?,
                false => self.list_values(state, &start..&end, room, now, &mut addresses)?,
            }
        }
        addresses.sort();
        addresses.dedup();
        for address in addresses.iter().take_while(|address| room.take(address.len()).is_continue()) {
            keys.push_cell(Some(layout::key_at(address)));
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
        addresses: &mut Vec<Blob>,
    ) -> Result<(), Fault> {
        let space = self.states[state].space;
        let (start, end) = (space.at(range.start), space.at(range.end));
        let pinned = self.values.pinned_in(self.lanes[state], range);
        overlay::scan_through(&*self.overlay.backend, pinned, &start..&end, &mut |key, stored| {
            if layout::live(stored, now).is_some() {
                let (address, _) = StateSpace::split(key);
                room.take(address.len())?;
                addresses.push(address.into());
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
        addresses: &mut Vec<Blob>,
    ) -> Result<(), Fault> {
        let (mut seek, end) = (Some(space.at(range.start)), space.at(range.end));
        while let Some(start) = seek.take() {
            let (mut listed, mut entries) = (Blob::default(), 0);
            self.overlay.scan(&start..&end, &mut |key, stored| {
                let (address, _) = StateSpace::split(key);
                if *address == *listed {
                    entries += 1;
                    if entries == ENTRIES_BEFORE_SEEK {
                        seek = Some(layout::prefix_end(&space.at(address)));
                        return ControlFlow::Break(());
                    }
                } else if layout::live(stored, now).is_some() {
                    room.take(address.len())?;
                    (listed, entries) = (address.into(), 0);
                    addresses.push(listed.clone());
                }
                ControlFlow::Continue(())
            })?;
        }
        Ok(())
    }
}
