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

/// What is read of each state even if nothing is written. It goes by time, so that frequent commits stay cheap.
const BYTES_PER_SECOND: i64 = 256 << 10;
const SECOND: i64 = 1_000_000;

/// What a stored entry counts for besides its key and value. It is less than a change takes in memory.
const ENTRY_BYTES: usize = 32;

/// The least that a key group counts for: a scan passes over removed entries without showing them.
const GROUP_BYTES: usize = 8 << 10;

pub struct Sweep {
    state: usize,
    groups: Range<u16>,
    next: Blob,
    last_time: i64,
}

impl Sweep {
    pub fn new(state: usize, space: StateSpace, groups: Range<u16>, now: i64) -> Self {
        // Where it starts is arbitrary, so that short runs do not all sweep the same groups.
        let first = groups.start + now.rem_euclid(groups.len().max(1) as i64) as u16;
        Self { state, groups, next: space.group(first), last_time: now.saturating_sub(SECOND) }
    }
}

impl View {
    /// Removals of expired keys that have no change of their own waiting.
    pub(super) fn sweep(&mut self, now: i64) -> Result<Changes, Fault> {
        let mut removals = Changes::default();
        let written = self.values.pinned_bytes() + self.overlay.bytes();
        for sweep in &mut self.sweeps {
            let (state, lane) = (&self.states[sweep.state], self.lanes[sweep.state]);
            let elapsed = now.saturating_sub(sweep.last_time).clamp(0, SECOND);
            let quota = 2 * written + (elapsed * BYTES_PER_SECOND / SECOND) as usize;
            let end = usize::from(StateSpace::group_of(&sweep.next)) + 1 + quota / GROUP_BYTES;
            let end = end.min(sweep.groups.end.into()) as u16;
            let mut next = state.space.group(if end == sweep.groups.end { sweep.groups.start } else { end });
            let mut bytes = 0;
            self.overlay.backend.snapshot()?.scan(&sweep.next..&state.space.group(end), &mut |key, stored| {
                if bytes > quota {
                    next = key.into();
                    return ControlFlow::Break(());
                }
                bytes += ENTRY_BYTES + key.len() + stored.len();
                let is_changed = || match state.is_map {
                    true => self.overlay.contains(key),
                    false => self.values.is_dirty(layout::key_at(StateSpace::split(key).0), lane),
                };
                if layout::live(stored, now).is_none() && !is_changed() {
                    removals.push(key, None);
                }
                ControlFlow::Continue(())
            })?;
            (sweep.next, sweep.last_time) = (next, now);
        }
        Ok(removals)
    }
}
