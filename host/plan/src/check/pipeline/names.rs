//! Names the steps of a pipeline.
//!
//! State is stored under its step's name, so such a name never depends on the step's position.

use std::collections::HashMap;

use super::{Prepared, takes_window};
use crate::{
    check::Planner,
    document::{Action, MAX_NAME_BYTES, fits_a_name},
    report::{At, Checked},
};

impl Planner<'_> {
    pub(super) fn name_steps(&mut self, pipeline: &str, steps: &mut [Checked<Prepared>]) {
        let mut has_window = false;
        let mut wishes = Vec::new();
        for step in steps.iter_mut().flatten() {
            let action = &step.spec.action;
            let is_windowed = takes_window(action) && std::mem::take(&mut has_window);
            has_window |= matches!(action, Action::Window(_));
            let (name, is_fixed) = wish(step, is_windowed);
            wishes.push((step, format!("{pipeline}.{name}"), is_fixed));
        }
        // Those whose names matter choose first.
        wishes.sort_by_key(|(.., is_fixed)| !is_fixed);
        let mut numbers = HashMap::new();
        for (step, wish, is_fixed) in wishes {
            let span = step.spec.name.as_ref().map_or(step.name.span, |name| name.span);
            let rival = self.scope.names.get(&wish).filter(|_| is_fixed);
            // Two steps that write one state have been reported as that.
            if let Some(rival) = rival.filter(|_| step.spec.name.is_some() || step.spec.action.writes().is_none()) {
                let message = format!("this step and the one on line {} are both named `{wish}`", rival.line);
                self.problems.add(span, message, "put a `name:` of its own beside it");
            } else if rival.is_some() && self.problems.is_empty() {
                self.problems.add(span, format!("two steps are named `{wish}`"), "put a `name:` of its own beside it");
            }
            let number = numbers.entry(wish.clone()).or_insert(1);
            let mut name = wish.clone();
            while self.scope.names.contains_key(&name) {
                *number += 1;
                name = format!("{wish}-{number}");
            }
            self.scope.names.insert(name.clone(), span);
            step.name = At { value: name, ..step.name };
        }
    }
}

/// The name that a step should have, and whether no other will do.
fn wish(step: &Prepared, is_windowed: bool) -> (String, bool) {
    let spec = step.spec;
    if let Some(name) = spec.name.as_ref().or(spec.action.writes().map(|state| &state.name)) {
        return (name.value.clone(), true);
    }
    match (&spec.action, &step.plugins[..]) {
        _ if is_windowed => ("window".to_owned(), true),
        (Action::Call(..), [Ok(Some(bolt))]) => {
            let name = bolt.export.name.chars().map(|c| if fits_a_name(c) { c } else { '-' }).take(MAX_NAME_BYTES);
            (name.collect(), bolt.description.features.timers || !bolt.description.states.is_empty())
        }
        (Action::Window(_), _) => ("before-window".to_owned(), false),
        _ => (spec.kind.value.clone(), false),
    }
}
