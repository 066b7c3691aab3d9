//! Parallelism that a caller sets in place of the file's.

use std::collections::{BTreeMap, HashSet};

use arashi_model::key::KEY_GROUPS;

use super::{Document, StepSpec};
use crate::report::Span;

impl Document {
    /// A name is a spout's, a bolt's or a pipeline's, or `PIPELINE.STEP` for a step with a `name` or a
    /// `state`. A pipeline's number replaces those that the file gives its steps. What does not fit is
    /// reported by [`crate::check`].
    pub fn set_parallelism(&mut self, tasks: &BTreeMap<String, usize>) {
        let Ok(topology) = &mut self.topology else { return };
        let mut known = Vec::new();
        let mut wanted = |name: String| {
            let count = tasks.get(&name).copied().filter(|count| (1..=KEY_GROUPS).contains(count));
            known.push(name);
            count
        };
        for component in &mut topology.components {
            if let Some(count) = wanted(component.name.value.clone()) {
                component.parallelism = component.name.span.of(count);
            }
        }
        for pipeline in &mut topology.pipelines {
            let whole = wanted(pipeline.name.value.clone());
            pipeline.parallelism = whole.unwrap_or(pipeline.parallelism);
            for step in pipeline.steps.iter_mut().flatten() {
                let own = given_name(step).and_then(|name| wanted(format!("{}.{name}", pipeline.name)));
                step.parallelism = own.or(step.parallelism.filter(|_| whole.is_none()));
            }
        }
        let is_known: HashSet<_> = known.iter().collect();
        for (name, count) in tasks {
            if !(1..=KEY_GROUPS).contains(count) {
                let message = format!("`{name}` cannot have {count} tasks");
                self.problems.add(Span::NOWHERE, message, format!("give it from 1 to {KEY_GROUPS}"));
            } else if topology.is_whole && !is_known.contains(name) {
                let message = format!("there is no `{name}` to set the parallelism of");
                self.problems.unknown(Span::NOWHERE.of(name), message, "the names", known.iter().map(String::as_str));
            }
        }
    }
}

fn given_name(step: &StepSpec) -> Option<&str> {
    step.name.as_ref().or(step.action.writes().map(|state| &state.name)).map(|name| name.as_str())
}
