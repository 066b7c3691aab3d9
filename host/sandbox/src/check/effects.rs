//! What a bolt or a sink did with a call's items.

use arashi_model::{Anchors, Description, Effects, Event, Fault, FaultKind, HoldAction, Keys, Output};

use super::{Checked, Outlets, never_decreasing, one_each, require, violation, writes};
use crate::wit::{bolt, types};

/// The call that some effects answer.
pub struct Asked<'a> {
    pub description: &'a Description,
    pub outlets: Outlets<'a>,
    pub event: Event<'a>,
    pub items: usize,
    /// The keys that the bolt was given.
    pub keys: Option<&'a Keys>,
}

/// Which items may have effects: those that were consumed and did not fail.
#[derive(Clone, Copy)]
pub(super) struct Done<'a> {
    pub consumed: usize,
    pub failures: &'a [(u32, Fault)],
}

impl Done<'_> {
    pub fn contains(&self, item: usize) -> bool {
        item < self.consumed && self.failures.binary_search_by_key(&item, |(failed, _)| *failed as usize).is_err()
    }
}

pub fn progress(items: usize, consumed: u32, failures: Vec<types::RowError>) -> Checked<Effects> {
    let mut effects = Effects::consumed(consumed as usize);
    require!((items.min(1)..=items).contains(&effects.consumed), "it consumed {consumed} of {items} items");
    for types::RowError { row, error } in failures {
        let fault = Fault::from(error);
        require!(row < consumed, "it failed item {row}, but consumed only {consumed}");
        require!(effects.failures.last().is_none_or(|(last, _)| *last < row), "its failures are out of order");
        require!(
            fault.kind == FaultKind::Invalid || row + 1 == consumed,
            "it went on after item {row}, whose kind of failure ends the call"
        );
        effects.failures.push((row, fault));
    }
    Ok(effects)
}

pub fn effects(asked: &Asked<'_>, returned: bolt::Effects) -> Checked<Effects> {
    let bolt::Effects { consumed, failures, outputs, values, maps, timers, holds, again } = returned;
    let Effects { consumed, failures, .. } = progress(asked.items, consumed, failures)?;
    let done = Done { consumed, failures: &failures };
    require!(!again || matches!(asked.event, Event::Tick | Event::Finish), "`again` is only for `tick` and `finish`");
    let outputs = check_outputs(asked, done, outputs)?;
    let writes = writes::writes(asked, done, values, maps, timers)?;
    let holds = holds.into_iter().map(|change| hold(asked, done, change)).collect::<Checked<_>>()?;
    Ok(Effects { consumed, failures, outputs, writes, holds, late: 0, again })
}

fn check_outputs(asked: &Asked<'_>, done: Done<'_>, outputs: Vec<bolt::Output>) -> Checked<Vec<Output>> {
    let mut checked = Vec::<Output>::new();
    for bolt::Output { stream, tuples, parents, anchors, targets } in outputs {
        let output = asked.outlets.output(stream, tuples, targets, |batch, targets| {
            let stream = stream as usize;
            require!(checked.iter().all(|output| output.stream != stream), "it has two outputs in one call");
            one_each("parents", parents.len(), batch.rows)?;
            check_parents(done, &parents)?;
            let anchors = check_anchors(asked, done, batch.rows, anchors)?;
            Ok(Output { stream, batch, parents, anchors, targets, times: Vec::new() })
        })?;
        checked.push(output);
    }
    Ok(checked)
}

fn check_parents(done: Done<'_>, parents: &[u32]) -> Checked {
    never_decreasing("parents", parents)?;
    if let Some(&last) = parents.last() {
        require!((last as usize) < done.consumed, "item {last} is a parent, but only {} were consumed", done.consumed);
    }
    match done.failures.iter().find(|(item, _)| parents.binary_search(item).is_ok()) {
        Some((item, _)) => Err(violation!("item {item} is a parent, but it failed")),
        None => Ok(()),
    }
}

fn check_anchors(asked: &Asked<'_>, done: Done<'_>, rows: usize, mut anchors: Vec<bolt::Anchors>) -> Checked<Anchors> {
    if anchors.is_empty() {
        return Ok(Anchors::Parents);
    }
    anchors.sort_by_key(|anchors| anchors.row);
    let mut listed = Vec::with_capacity(anchors.len());
    for bolt::Anchors { row, mut tuples } in anchors {
        require!((row as usize) < rows, "it anchors row {row}, but has {rows} rows");
        require!(listed.last().is_none_or(|(last, _)| *last != row), "it anchors row {row} twice");
        // A tuple that is named twice is still one anchor.
        tuples.sort_unstable();
        tuples.dedup();
        tuples.iter().try_for_each(|&id| check_tuple(asked, done, id).map(drop))?;
        listed.push((row, tuples));
    }
    Ok(Anchors::Listed(listed))
}

fn hold(asked: &Asked<'_>, done: Done<'_>, change: bolt::HoldChange) -> Checked<(u64, HoldAction)> {
    let id = change.tuple;
    require!(asked.description.features.holds, "it holds or settles a tuple without the feature `holds`");
    let is_of_this_call = check_tuple(asked, done, id)?;
    let action = match change.action {
        bolt::HoldAction::Hold => HoldAction::Hold,
        bolt::HoldAction::Ack => HoldAction::Ack,
        bolt::HoldAction::Fail(error) => HoldAction::Fail(error.into()),
        bolt::HoldAction::Extend => HoldAction::Extend,
    };
    require!(is_of_this_call || action != HoldAction::Hold, "it holds tuple {id}, which is not of this call");
    Ok((id, action))
}

/// Returns whether the tuple is of this call. Only the engine knows whether another is still held.
fn check_tuple(asked: &Asked<'_>, done: Done<'_>, id: u64) -> Checked<bool> {
    let item = match asked.event {
        Event::Tuples(tuples) => id.checked_sub(tuples.first_id).filter(|&item| item < asked.items as u64),
        _ => None,
    };
    match item {
        Some(item) => require!(done.contains(item as usize), "it uses tuple {id}, which failed or was not consumed"),
        None => require!(asked.description.features.holds, "it uses tuple {id}, which is not of this call"),
    }
    Ok(item.is_some())
}
