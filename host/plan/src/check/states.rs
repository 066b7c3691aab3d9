//! The topology's named states, and the checks on those who read them.

use std::collections::{HashMap, HashSet};

use arashi_model::{Field, LookupSchema, Node, StateSchema};
use indexmap::IndexMap;

use super::{Planner, scope::owner};
use crate::{
    Described, Recipe,
    document::Topology,
    report::{At, Checked, Problems, Reported, Span},
    wording::bracketed,
};

/// A state, with the names that its parts have when they are read into fields.
#[derive(Clone)]
pub struct State {
    pub key: Vec<Field>,
    pub sub_key: Option<Field>,
    pub value: Field,
}

impl State {
    pub fn new(key: &[Field], schema: &StateSchema, value_name: &str) -> Self {
        let sub_key = schema.sub_key.map(|ty| Field::new("sub_key", ty));
        Self { key: key.to_vec(), sub_key, value: Field::new(value_name, schema.ty) }
    }
}

pub struct States {
    defined: IndexMap<String, State>,
    /// The pipeline behind each `state:`, known before its type is.
    writers: HashMap<String, At<String>>,
    /// The bolts and pipelines whose states may be missing because of a problem.
    given_up: HashSet<String>,
    /// False if part of the file could not be read, so that any state might have been in it.
    is_whole: bool,
    lookups: Vec<(At<String>, LookupSchema)>,
}

impl States {
    pub fn new(topology: &Topology, problems: &mut Problems) -> Self {
        let mut writers = HashMap::new();
        for pipeline in &topology.pipelines {
            for name in pipeline.steps.iter().flatten().filter_map(|step| Some(&step.action.writes()?.name)) {
                let first = writers.insert(name.value.clone(), name.span.of(pipeline.name.value.clone()));
                if let Some(first) = first {
                    let help =
                        format!("the first is on line {}; `merge` the two streams, or rename one", first.span.line);
                    problems.add(name.span, format!("two steps write the state `{name}`"), help);
                }
            }
        }
        let is_whole = topology.is_whole && topology.pipelines.iter().flat_map(|it| &it.steps).all(Result::is_ok);
        Self { defined: IndexMap::new(), writers, given_up: HashSet::new(), is_whole, lookups: Vec::new() }
    }

    /// The bolt or pipeline that would define a state that is not defined yet.
    pub fn awaited<'s>(&'s self, name: &'s str) -> Option<&'s str> {
        match name.split_once('/') {
            _ if self.defined.contains_key(name) => None,
            Some((node, _)) => Some(owner(node)),
            None => self.writers.get(name).map(|pipeline| pipeline.as_str()),
        }
    }

    pub fn define(&mut self, name: &str, state: State) {
        self.defined.insert(name.to_owned(), state);
    }

    /// Defines the states of the bolt that a node runs.
    pub fn define_all(&mut self, node: &Node<Recipe>) {
        let Some(keyed) = &node.keyed else { return };
        for schema in &keyed.states {
            if let Some((_, own_name)) = schema.name.split_once('/') {
                self.define(&schema.name, State::new(&keyed.key, schema, own_name));
            }
        }
    }

    pub fn give_up_on(&mut self, owner: &str) {
        self.given_up.insert(owner.to_owned());
    }

    pub fn note_lookups(&mut self, span: Span, described: &Described) {
        let lookups = described.description.lookups.iter();
        self.lookups.extend(lookups.map(|lookup| (span.of(described.export.to_string()), lookup.clone())));
    }
}

impl Planner<'_> {
    /// `message` is for when there is no such state.
    pub(super) fn state(&mut self, name: At<&str>, message: String) -> Checked<State> {
        if let Some(state) = self.states.defined.get(name.value) {
            return Ok(state.clone());
        }
        let writer = self.states.awaited(&name);
        if !self.states.is_whole || writer.is_some_and(|writer| self.states.given_up.contains(writer)) {
            return Err(Reported);
        }
        if let Some(writer) = writer.filter(|writer| self.scope.unfinished.contains(*writer)) {
            let message = format!("`{name}` cannot be read here, because what `{writer}` keeps depends on this step");
            return Err(self.problems.add(name.span, message, "read it in a branch that does not lead to it"));
        }
        Err(self.problems.unknown(name, message, "the states", self.states.defined.keys().map(String::as_str)))
    }

    pub(super) fn check_lookups(&mut self) {
        for (At { value: export, span }, lookup) in std::mem::take(&mut self.states.lookups) {
            let name = &lookup.state;
            let missing = format!("`{export}` looks up the state `{name}`, which the topology does not have");
            let Ok(state) = self.state(span.of(name), missing) else { continue };
            let key: Vec<_> = state.key.iter().map(|field| field.ty).collect();
            if state.sub_key.is_some() {
                let message = format!("`{export}` looks up `{name}`, which holds a map for each key");
                self.problems.add(span, message, "a lookup reads one value; a `state-query` step can read a map");
            } else if key != lookup.key || state.value.ty != lookup.ty {
                let message = format!("`{export}` looks up `{name}` by {} for {}", bracketed(&lookup.key), lookup.ty);
                let help = format!("that state has the key {} and holds {}", bracketed(&state.key), state.value.ty);
                self.problems.add(span, message, help);
            }
        }
    }
}
