//! Keeps a bolt's memory within its bounds, and within its tenant's quota.

use arashi_model::{Anchors, Effects, Fault, HoldAction, Output};

use super::{Bolt, driver::Offer};
use crate::run::Condition;

/// Past this much in a stash, the spouts wait.
const STASH_BYTES: usize = 32 << 20;

/// Back edges are never held back, so a loop that multiplies its tuples has to be stopped.
const MAX_LOOP_BYTES: usize = 256 << 20;

/// When memory is tight, less than this is not worth a commit or the loss of a cache.
const TRIFLE_BYTES: usize = 64 << 10;

/// About what the engine keeps for each row, and for each timer, held tuple or list of anchors.
const ROW_BYTES: usize = 16;
const ENTRY_BYTES: usize = 256;

impl Bolt {
    pub(super) fn report_load(&mut self) -> Result<(), Fault> {
        let (state, is_tight) = (self.state.as_deref(), self.worker.task.memory.is_tight());
        let uncommitted = state.map_or(0, |state| state.uncommitted_bytes());
        if let Some(state) = state.filter(|state| is_tight && state.memory_bytes() > uncommitted + TRIFLE_BYTES) {
            state.shed();
        }
        let jobs = self.input_job.iter().chain(&self.chore_job).map(|job| job.items.bytes()).sum::<usize>();
        let kept = self.stash.bytes + self.holds.bytes() + self.outbox.bytes();
        let state_bytes = state.map_or(0, |state| state.memory_bytes());
        // A commit cannot be refused the room to copy and sort its changes, so that is set aside as they are made.
        self.worker.charge(state_bytes + uncommitted + jobs + kept);
        let watermark = self.inputs.watermark().or(self.worker.outlet.announced().mark.watermark);
        self.worker.meter().set_levels(state_bytes, watermark, None);

        let is_pressed = uncommitted > self.max_uncommitted_bytes
            || (is_tight && uncommitted + self.outbox.staged_bytes() > TRIFLE_BYTES)
            || self.outbox.is_full(self.input_appetite.items())
            || self.worker.has_many_dead_letters();
        let looping = if self.worker.wiring().is_in_cycle { self.worker.mailbox().overflow_bytes() } else { 0 };
        let is_swamped =
            looping > 0 || self.stash.bytes > STASH_BYTES || self.holds.is_full() || self.outbox.has_inherited();
        self.worker.set(Condition::Pressed, is_pressed);
        self.worker.set(Condition::Swamped, is_swamped);
        self.worker.set(Condition::Holding, !self.holds.is_empty());
        self.worker.set(Condition::Stashing, self.stash.bytes > 0);
        self.worker.mailbox().set_appetite(self.input_appetite.items());
        if looping > MAX_LOOP_BYTES {
            let most = MAX_LOOP_BYTES >> 20;
            return Err(Fault::fatal(format!(
                "more than {most} MiB of tuples are going round its loop; make sure that they leave it"
            )));
        }
        Ok(())
    }

    /// Refuses effects that the quota has no room for. A call that frees as much as it takes always passes.
    pub(super) fn admit(&self, offer: &Offer<'_>, effects: &Effects) -> Result<(), Fault> {
        let memory = &self.worker.task.memory;
        // The bolt has forgotten the tuples that it let go, so they would only time out.
        let lets_go = |(id, action): &(u64, HoldAction)| *action == HoldAction::Ack && self.holds.root(*id).is_some();
        if memory.limit().is_none() || effects.holds.iter().any(lets_go) {
            return Ok(());
        }
        let of_output = |output: &Output| {
            let anchors = if let Anchors::Listed(rows) = &output.anchors { rows.len() * ENTRY_BYTES } else { 0 };
            (output.batch.bytes() + output.batch.rows * ROW_BYTES) * self.worker.outlet.copies(output.stream) as usize
                + anchors
        };
        let (writes, held) = (&effects.writes, effects.holds.iter().filter(|(_, it)| *it == HoldAction::Hold).count());
        let taken = effects.outputs.iter().map(of_output).sum::<usize>()
            + writes.values.iter().map(|it| it.values.bytes()).sum::<usize>()
            + writes
                .maps
                .iter()
                .map(|it| it.sub_keys.bytes() + it.values.bytes() + it.keys.len() * ENTRY_BYTES)
                .sum::<usize>()
            + (writes.timers.len() + 2 * held) * ENTRY_BYTES;
        let freed = offer.items.bytes() * effects.consumed / offer.items.len();
        if taken <= freed || memory.has_room(taken - freed) { Ok(()) } else { Err(memory.full()) }
    }
}
