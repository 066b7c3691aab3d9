//! Removes what has expired. Reads already ignore it, so this only gives the space back.
//!
//! Each commit reads on through the task's share of every state that expires, and starts over at the end.
//! It reads more than the commit writes, so expired values never pile up, and no index has to be kept.

use std::ops::{ControlFlow, Range};

use arashi_model::{Changes, Fault};

use super::View;
use crate::{
    Blob,
    layout::{self, StateSpace},
};

/// What a commit reads of each state even if it writes nothing.
const BASE_BYTES: usize = 64 << 10;

/// What a stored entry counts for besides its key and value. It is less than a change takes in memory.
const ENTRY_BYTES: usize = 32;

pub struct Sweep {
    state: usize,
    range: Range<Blob>,
    next: Blob,
}

impl Sweep {
    pub fn new(state: usize, space: StateSpace, groups: Range<u16>, now: i64) -> Self {
        // Where it starts is arbitrary, so that short runs do not all sweep the same groups.
        let first = groups.start + now.rem_euclid(groups.len().max(1) as i64) as u16;
        Self { state, range: space.group(groups.start)..space.group(groups.end), next: space.group(first) }
    }
}

impl View {
    /// Removals of expired keys that have no change of their own waiting.
    pub(super) fn sweep(&mut self, now: i64) -> Result<Changes, Fault> {
        let mut removals = Changes::default();
        let quota = BASE_BYTES + 2 * (self.values.pinned_bytes() + self.overlay.bytes());
        for sweep in &mut self.sweeps {
            let (is_map, lane) = (self.states[sweep.state].is_map, self.lanes[sweep.state]);
            let (mut bytes, mut next) = (0, sweep.range.start.clone());
            self.overlay.backend.snapshot()?.scan(&sweep.next..&sweep.range.end, &mut |key, stored| {
                if bytes > quota {
                    next = key.into();
                    return ControlFlow::Break(());
                }
                bytes += ENTRY_BYTES + key.len() + stored.len();
                let is_changed = || match is_map {
                    true => self.overlay.contains(key),
                    false => self.values.is_dirty(layout::key_at(StateSpace::split(key).0), lane),
                };
                if layout::live(stored, now).is_none() && !is_changed() {
                    removals.push(key, None);
                }
                ControlFlow::Continue(())
            })?;
            sweep.next = next;
        }
        Ok(removals)
    }
}
