//! Carries out the effects of a call that returned.

use std::collections::BTreeSet;

use arashi_model::{Anchors, Effects, Fault, HoldAction, Output, TimerWrite};

use super::{Bolt, driver::Offer, job::Kind};
use crate::{Outcome, acking::Root, flow::Parcel};

impl Bolt {
    /// Comes first, because it alone can refuse, and then nothing must have happened.
    pub(super) fn write_state(&mut self, offer: &Offer<'_>, effects: &mut Effects) -> Result<(), Fault> {
        let (Some(state), Some(keys)) = (&self.state, &offer.keys) else { return Ok(()) };
        let fired = offer.items.timers.iter().zip(&keys.indices).take(effects.consumed);
        effects.writes.timers.splice(..0, fired.map(|(&timer, &key)| TimerWrite { key, timer, set: false }));
        if !effects.writes.is_empty() {
            state.apply(keys, &effects.writes)?;
        }
        for timer in effects.writes.timers.iter().filter(|write| write.set).map(|write| write.timer) {
            let latest = &mut self.times.timers[timer.domain as usize];
            *latest = (*latest).max(Some(timer.at));
            self.on_timer_set(timer);
        }
        Ok(())
    }

    /// Only failures of the kind `Invalid` are left in `effects`.
    pub(super) fn apply(&mut self, offer: &Offer<'_>, effects: Effects) -> Result<(), Outcome> {
        let Effects { consumed, failures, outputs, holds, late, .. } = effects;
        let mut joins = Vec::new();
        for output in outputs.into_iter().filter(|output| !output.batch.is_empty()) {
            let (stream, parcel) = (output.stream, self.tag(offer, consumed, output, &mut joins));
            self.worker.emit(stream, parcel, None)?;
        }
        let held = self.hold(offer, consumed, &holds);
        let has_success = consumed > failures.len() + held && !matches!(offer.kind, Kind::Tick | Kind::Finish);
        let meter = self.worker.meter();
        meter.executed.add(if offer.kind.has_tuples() { consumed } else { 0 });
        meter.failed.add(failures.len());
        meter.late.add(late as usize);
        let failures = failures.into_iter().map(|(item, fault)| (item as usize, fault));
        let mut passed_from = 0;
        for (item, fault) in failures {
            self.worker.count_successes(has_success && item > passed_from);
            self.give_up(&offer.items, item, &fault, 1)?;
            passed_from = item + 1;
        }
        self.worker.count_successes(has_success && consumed > passed_from);
        self.change_holds(holds)?;
        let roots = &offer.items.tags.roots[..consumed];
        self.worker.run.with_ledger(|ledger| {
            ledger.ack(roots);
            ledger.ack(&joins);
        });
        self.worker.run.mark_dirty();
        Ok(())
    }

    /// `joins` gathers the trees made for rows with several anchors, to be acked once those are sent.
    fn tag(&self, offer: &Offer<'_>, consumed: usize, output: Output, joins: &mut Vec<Root>) -> Parcel {
        let (run, inputs) = (&self.worker.run, &offer.items.tags.roots[..consumed]);
        let mut tags = offer.items.tags.take(&output.parents);
        let mut join = |anchors: Vec<Root>| match anchors[..] {
            [] => Root::NONE,
            [first, ..] if anchors.iter().all(|&anchor| anchor == first) => first,
            _ => run.with_ledger(|ledger| ledger.join(anchors)).inspect(|&tree| joins.push(tree)).unwrap_or(Root::NONE),
        };
        match output.anchors {
            Anchors::Parents => {}
            Anchors::Own => tags.roots.fill(Root::NEW),
            Anchors::Everything if run.has_ledger() => tags.roots.fill(join(inputs.to_vec())),
            Anchors::Everything => tags.roots.fill(Root::NONE),
            Anchors::Listed(_) if !run.has_ledger() => {}
            Anchors::Listed(rows) => {
                let of_this_call = |id: u64| inputs.get(id.checked_sub(offer.first_id)? as usize).copied();
                let root = |&id: &u64| self.holds.root(id).or_else(|| of_this_call(id)).filter(|root| root.is_tree());
                rows.into_iter()
                    .for_each(|(row, ids)| tags.roots[row as usize] = join(ids.iter().filter_map(root).collect()));
            }
        }
        if !output.times.is_empty() && self.worker.wiring().timed_streams[output.stream] {
            (tags.late, tags.times) = (vec![false; output.times.len()], output.times);
        }
        tags.targets = output.targets;
        Parcel { batch: output.batch, tags }
    }

    /// Keeps the tuples of this call that the bolt holds, each as one more in its tree, and says how many.
    fn hold(&mut self, offer: &Offer<'_>, consumed: usize, changes: &[(u64, HoldAction)]) -> usize {
        let ids = changes.iter().filter(|(_, action)| *action == HoldAction::Hold).map(|(id, _)| id);
        let items = ids.filter_map(|id| id.checked_sub(offer.first_id)).filter(|&item| item < consumed as u64);
        let items: Vec<u32> = items.map(|item| item as u32).collect::<BTreeSet<_>>().into_iter().collect();
        if items.is_empty() || offer.items.batches.is_empty() {
            return 0;
        }
        let roots: Vec<Root> = items.iter().map(|&item| offer.items.tags.roots[item as usize]).collect();
        self.worker.run.with_ledger(|ledger| ledger.add(&roots, 1));
        items.iter().for_each(|&item| self.holds.insert(offer.first_id + u64::from(item), offer.items.take(&[item])));
        items.len()
    }

    fn change_holds(&mut self, changes: Vec<(u64, HoldAction)>) -> Result<(), Outcome> {
        let mut acked = Vec::new();
        for (id, action) in changes.into_iter().filter(|(_, action)| *action != HoldAction::Hold) {
            let Some(held) = self.holds.remove(id) else { continue };
            match action {
                HoldAction::Hold | HoldAction::Extend => self.holds.insert(id, held),
                HoldAction::Fail(fault) => self.fail_held(held, fault)?,
                HoldAction::Ack => {
                    self.worker.count_successes(true);
                    acked.extend(held.tags.roots);
                }
            }
        }
        if !acked.is_empty() {
            self.worker.run.with_ledger(|ledger| ledger.ack(&acked));
        }
        Ok(())
    }
}
