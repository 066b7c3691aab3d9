//! The key of a bolt's state, and whether its inputs are grouped by it.

use arashi_model::{
    Field, Grouping,
    step::{Plugin, pick_fields},
};

use super::{
    Planner,
    binding::{same_key, same_types},
    bolt::Subscription,
};
use crate::{
    Described,
    document::Component,
    report::{Checked, Reported, Span, all},
    wording::bracketed,
};

impl Planner<'_> {
    /// Finds each input's key, and checks that every tuple will reach the task that has its key's state.
    pub(super) fn key_inputs(&mut self, component: &Component, inputs: &mut [Subscription]) -> Checked<Vec<Field>> {
        let is_alone = component.parallelism.value == 1 || inputs.iter().all(|it| *it.grouping == Grouping::Global);
        let keys = all(inputs.iter_mut().map(|input| {
            let by = match &input.grouping.value {
                Grouping::Fields(by) => Some(by.clone()),
                _ => None,
            };
            let declared = self.declared_key(&input.bolt, input.grouping.span)?;
            input.key = declared.or(by.clone()).unwrap_or_default();
            if by.is_some_and(|by| same_key(&by, &input.key)) {
                // In the key's own order, so that the hash that routes a tuple is the one that places its state.
                input.grouping.value = Grouping::Fields(input.key.clone());
            } else if !is_alone {
                return Err(self.wrongly_grouped(component, input));
            }
            Ok(key_fields(&input.bolt, &input.flow.fields, &input.key))
        }))?;
        if let Some(other) = keys.iter().position(|key| !same_types(key, &keys[0])) {
            let message = format!("`{}` has one key, but its inputs are grouped by different types", component.name);
            let help =
                format!("the first has the key {}, and this one {}", bracketed(&keys[0]), bracketed(&keys[other]));
            return Err(self.problems.add(inputs[other].grouping.span, message, help));
        }
        let is_nullable = |column: usize| keys.iter().any(|key| key[column].nullable);
        Ok(keys[0].iter().enumerate().map(|(n, field)| Field { nullable: is_nullable(n), ..field.clone() }).collect())
    }

    fn wrongly_grouped(&mut self, component: &Component, input: &Subscription) -> Reported {
        let (name, tasks) = (&component.name, component.parallelism);
        let what = if input.bolt.description.features.windows { "windows" } else { "state" };
        let message = format!("`{name}` keeps {what} in {tasks} tasks, but this input is not grouped by its key");
        let key = bracketed(input.key.iter().map(|&column| &input.flow.fields[column].name));
        let help = match &input.bolt.description.key {
            Some(declared) if declared.is_empty() => "it has one key: make every input `global`".to_owned(),
            Some(_) => format!("write `grouping: fields, by: {key}`"),
            None => "write `grouping: fields, by: [FIELD]`, or make every input `global`".to_owned(),
        };
        self.problems.add(input.grouping.span, message, help)
    }

    /// The columns of the key that a plugin declares for itself, if it does.
    pub(super) fn declared_key(&mut self, bolt: &Plugin<Described>, span: Span) -> Checked<Option<Vec<usize>>> {
        let Some(key) = &bolt.description.key else { return Ok(None) };
        let columns = key.iter().map(|&read| bolt.picks[read]).collect::<Option<_>>().ok_or_else(|| {
            let message = format!("`{}` is not given every field of its key", bolt.export.export);
            self.problems.add(span, message, format!("its key is {}", bracketed(key_fields(bolt, &[], &[]))))
        })?;
        Ok(Some(columns))
    }
}

/// A bolt's key as it declares it, or else the columns `key` of its input.
pub fn key_fields(bolt: &Plugin<Described>, input: &[Field], key: &[usize]) -> Vec<Field> {
    match (&bolt.description.reads, &bolt.description.key) {
        (Some(reads), Some(declared)) => pick_fields(reads, declared),
        _ => pick_fields(input, key),
    }
}

/// Whether a bolt keeps anything by key.
pub fn is_stateful(bolt: &Described) -> bool {
    bolt.description.features.timers || !bolt.description.states.is_empty()
}
