//! Names the steps of a pipeline.
//!
//! State is stored under its step's name, so such a name never depends on the step's position.

use std::collections::{HashMap, HashSet};

use super::{Prepared, takes_window};
use crate::{
    check::{Planner, keyed::is_stateful},
    document::{Action, MAX_NAME_BYTES, StepSpec, fits_a_name},
    report::{At, Checked},
};

struct Wish {
    name: At<String>,
    /// Whether no other name will do.
    is_fixed: bool,
}

impl Planner<'_> {
    pub(super) fn name_steps(&mut self, pipeline: &str, steps: &mut [Checked<Prepared>]) {
        let (mut window, mut states, mut wishes) = (None, HashSet::new(), Vec::new());
        for step in steps.iter_mut().flatten() {
            let action = &step.spec.action;
            let mut wish = wish(step, window.take_if(|_| takes_window(action)));
            // Two steps that write one state have been reported as that.
            wish.is_fixed &= action.writes().is_none_or(|state| states.insert(&state.name.value));
            if let Action::Window(_) = action {
                window = Some(step.spec);
            }
            wishes.push((step, wish));
        }
        wishes.sort_by_key(|(_, wish)| !wish.is_fixed);
        let mut numbers = HashMap::new();
        for (step, Wish { name: At { value, span }, is_fixed }) in wishes {
            let wish = format!("{pipeline}.{value}");
            if let Some(rival) = self.scope.names.get(&wish).filter(|_| is_fixed) {
                let message = format!("this step and the one on line {} are both named `{wish}`", rival.line);
                self.problems.add(span, message, "put a `name:` of its own beside it");
            }
            let number = numbers.entry(value).or_insert(1);
            step.name.value.clone_from(&wish);
            while self.scope.names.contains_key(&step.name.value) {
                *number += 1;
                step.name.value = format!("{wish}-{number}");
            }
            self.scope.names.insert(step.name.value.clone(), span);
        }
    }
}

/// A step and its `window` are one node, which a `name:` beside either of them names.
fn wish(step: &Prepared, window: Option<&StepSpec>) -> Wish {
    let spec = step.spec;
    let at_step = |name: &str, is_fixed| Wish { name: spec.kind.span.of(name.to_owned()), is_fixed };
    let given = spec.name.as_ref().or(window.and_then(|window| window.name.as_ref()));
    match (given.or(spec.action.writes().map(|state| &state.name)), &spec.action, &step.plugins[..]) {
        (_, Action::Window(_), _) => at_step("before-window", false),
        (Some(name), ..) => Wish { name: name.clone(), is_fixed: true },
        _ if window.is_some() => at_step("window", true),
        (_, Action::Call(..), [Ok(Some(bolt))]) => {
            let name = bolt.export.name.chars().map(|c| if fits_a_name(c) { c } else { '-' }).take(MAX_NAME_BYTES);
            at_step(&name.collect::<String>(), is_stateful(bolt))
        }
        _ => at_step(&spec.kind, false),
    }
}
