//! The steps that take in another stream: `merge` and `join`.

use arashi_model::{
    Field, Grouping,
    step::{Join, Step, WindowContent, pick_fields},
};

use super::cursor::Cursor;
use crate::{
    check::{
        Planner,
        binding::{Offered, same_types},
        flow::Flow,
    },
    document::{JoinSpec, Source},
    report::{At, Checked, all},
    wording::bracketed,
};

/// A flow of more parts than this is gathered before another merge, so that no node has inputs without end.
const MAX_PARTS: usize = 64;

impl Planner<'_> {
    pub(super) fn merge(&mut self, at: &mut Cursor, name: &At<String>, sources: &[Source]) -> Checked<()> {
        let others = all(sources.iter().map(|source| {
            let other = self.read(source)?;
            if !same_types(&other.fields, &at.flow.fields) {
                let (from, theirs, ours) = (&source.from, bracketed(&other.fields), bracketed(&at.flow.fields));
                let message = format!("`{from}` has the fields {theirs}, which cannot merge with {ours}");
                return Err(self.problems.add(
                    from.span,
                    message,
                    "`project` both to the same types, in the same order",
                ));
            }
            Ok(other)
        }))?;
        if at.flow.parts.len() > MAX_PARTS {
            self.settle(at, name);
        }
        for other in others {
            at.flow.fields.iter_mut().zip(&other.fields).for_each(|(ours, theirs)| ours.nullable |= theirs.nullable);
            at.flow.parts.extend(other.parts);
        }
        (at.key, at.tasks) = (None, at.parallelism);
        Ok(())
    }

    pub(super) fn join(&mut self, at: &mut Cursor, name: &At<String>, spec: &JoinSpec) -> Checked<()> {
        let left_key = self.columns(at.offered(), &spec.by);
        let mut right = self.read(&spec.with)?;
        let right_names = spec.with_by.as_ref().unwrap_or(&spec.by);
        let right_key =
            self.columns(Offered { by: &format!("`{}`", spec.with.from), fields: &right.fields }, right_names);
        let (left_key, right_key) = (left_key?, right_key?);
        let [ours, theirs] = [pick_fields(&at.flow.fields, &left_key), pick_fields(&right.fields, &right_key)];
        if !same_types(&ours, &theirs) {
            let message = format!("the key {} cannot match {}", bracketed(&ours), bracketed(&theirs));
            return Err(self.problems.add(
                right_names.span,
                message,
                "both sides need the same types, in the same order",
            ));
        }

        // Each side is one input.
        if at.flow.parts.len() > 1 || at.flow.must_be_delivered() {
            self.settle(at, name);
        }
        if right.must_be_delivered() {
            right = self.gather(&right, name.span.of(format!("{name}:with")), at.parallelism);
        }
        lead_with_key(&mut at.flow, &left_key);
        lead_with_key(&mut right, &right_key);

        let join = Join { kind: spec.kind, key_fields: ours.len() };
        let (step, state_key) = match at.window {
            Some(window) => {
                (Step::Window { window: window.value, content: WindowContent::Join(join) }, (0..ours.len()).collect())
            }
            None => (Step::Join(join), Vec::new()),
        };
        let shape = step.shape(name, &[&at.flow.fields, &right.fields]);
        (at.key, at.tasks) = (None, at.parallelism);
        let inputs = [&at.flow, &right].map(|side| self.scope.inputs(side, at.tasks, &state_key)).concat();
        let key = ours
            .into_iter()
            .zip(theirs)
            .map(|(ours, theirs)| Field { nullable: ours.nullable || theirs.nullable, ..ours });
        self.add_wired_step(at, name, (step, shape), inputs, key.collect());
        Ok(())
    }
}

/// Puts the key's columns first, and groups by them.
fn lead_with_key(flow: &mut Flow, key: &[usize]) {
    flow.regroup(Some(&Grouping::Fields(key.to_vec())));
    let others = flow.all_columns().into_iter().filter(|column| !key.contains(column));
    flow.project(&key.iter().copied().chain(others).collect::<Vec<_>>());
}
