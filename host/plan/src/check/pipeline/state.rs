//! The steps that write a state as it comes, and those that read one.

use arashi_model::{
    Field,
    step::{NamedState, Step, pick_fields},
};

use super::cursor::{Cursor, Route};
use crate::{
    check::{Planner, binding::same_types, states::State},
    document::{Fields, StateRead, StateSpec},
    report::{At, Checked},
    wording::bracketed,
};

impl Planner<'_> {
    pub(super) fn persist(
        &mut self,
        at: &mut Cursor,
        name: &At<String>,
        spec: &StateSpec,
        values: &Fields,
        sub_key: Option<&At<String>>,
    ) -> Checked<()> {
        let sub_key = sub_key.map(|name| self.column(at.offered(), name)).transpose();
        let (values, sub_key) = (self.columns(at.offered(), values)?, sub_key?);
        let value_fields = pick_fields(&at.flow.fields, &values);
        let sub_key_field = sub_key.map(|column| at.flow.fields[column].clone());
        let state = NamedState { name: spec.name.value.clone(), expiry: spec.expiry };
        let node = self.add_step(at, name, Step::Store { state, sub_key, values }, Route::ByKey(at.key_columns()));
        self.define_state(node, &value_fields, sub_key_field);
        at.key = None;
        Ok(())
    }

    /// Defines a step's `state:`. A value of one field is read back under that field's name.
    pub(super) fn define_state(&mut self, node: usize, values: &[Field], sub_key: Option<Field>) {
        let Some(keyed) = &self.scope.nodes[node].keyed else { return };
        let value_name = if let [only] = values { &only.name } else { "value" };
        let schema = &keyed.states[0];
        self.states.define(&schema.name, State { sub_key, ..State::new(&keyed.key, schema, value_name) });
    }

    pub(super) fn read_state(&mut self, read: &StateRead) -> Checked<State> {
        self.state(read.state.as_deref(), format!("there is no state `{}`", read.state))
    }

    pub(super) fn state_query(&mut self, at: &mut Cursor, name: &At<String>, read: &StateRead) -> Checked<()> {
        let key = read.key.as_ref().map(|names| self.columns(at.offered(), names)).transpose();
        let mut state = self.read_state(read)?;
        let key = key?.unwrap_or_else(|| if state.key.is_empty() { Vec::new() } else { at.key_columns() });
        let given = pick_fields(&at.flow.fields, &key);
        if !same_types(&given, &state.key) {
            let (wanted, given) = (bracketed(&state.key), bracketed(&given));
            let message = format!("`{}` has the key {wanted}, but is looked up by {given}", read.state);
            let span = read.key.as_ref().map_or(read.state.span, |names| names.span);
            return Err(self.problems.add(span, message, "give `fields` of the same types, in the same order"));
        }
        state.key.clear();
        let State { sub_key, value, .. } = self.renamed(state, read)?;
        self.add_step(
            at,
            name,
            Step::StateQuery { state: read.state.value.clone(), key, sub_key, value },
            Route::Onward,
        );
        at.key = None;
        Ok(())
    }

    pub(super) fn state_scan(&mut self, at: &mut Cursor, name: &At<String>, read: &StateRead) -> Checked<()> {
        let state = self.read_state(read)?;
        let State { key, sub_key, value } = self.renamed(state, read)?;
        self.add_step(
            at,
            name,
            Step::StateScan { state: read.state.value.clone(), key, sub_key, value },
            Route::Onward,
        );
        at.key = None;
        Ok(())
    }

    /// Applies `as` to the key, the sub-key and the value, in that order.
    fn renamed(&mut self, State { key, sub_key, value }: State, read: &StateRead) -> Checked<State> {
        let mut fields = [&key, sub_key.as_slice(), &[value]].concat();
        self.rename(&mut fields, read.names.as_ref())?;
        let mut rest = fields.split_off(key.len());
        let value = rest.remove(rest.len() - 1);
        Ok(State { key: fields, sub_key: rest.pop(), value })
    }
}
