//! Pipeline steps as plain data, between the planner that checks them and the operators that run them.
//!
//! A [`Step`] is one node of the graph. `E` is how it refers to a plugin's export: a recipe while
//! planning, a factory when running. Numbers are columns of the node's input, which the planner has checked.

mod aggregate;
mod shape;
mod window;

use std::time::Duration;

pub use aggregate::*;
pub use shape::*;
pub use window::*;

use crate::{Description, Field, Type};

#[derive(Clone, Debug)]
pub enum Step<E> {
    /// Emits what it gets, from any number of inputs: `project`, `merge` and the repartitionings.
    Pass,
    /// Puts the columns `keep` of its parent in front of each row that the bolt emits, on every stream.
    Each { bolt: Plugin<E>, keep: Vec<usize> },
    /// Keeps the rows for which the bolt emits anything.
    Filter { bolt: Plugin<E> },
    /// Keeps the rows with no null in these columns.
    FilterNull { fields: Vec<usize> },
    /// Keeps the first row of each key in each epoch.
    Distinct { key: Vec<usize> },
    /// Runs before a shuffle, and emits the key and one accumulator for each group of a call.
    Combine(Aggregate<E>),
    /// Emits the key and the results for each group of each epoch. If `combined`, it follows a [`Step::Combine`].
    Aggregate { aggregate: Aggregate<E>, combined: bool },
    /// Folds into a state. If it `emits`, it gives the key and the new results for each group of each epoch.
    PersistentAggregate { aggregate: Aggregate<E>, combined: bool, state: NamedState, emits: bool },
    /// Stores each row's `values` under its key, and emits the row. A lone null value removes the entry.
    Store { state: NamedState, sub_key: Option<usize>, values: Vec<usize> },
    /// Appends the value that a state has for the columns `key`, or null. For a map it gives one
    /// row for each entry, with the sub-key and the value.
    StateQuery { state: String, key: Vec<usize>, sub_key: Option<Field>, value: Field },
    /// For each row, one row for everything in a state, with its key, sub-key and value appended.
    StateScan { state: String, key: Vec<Field>, sub_key: Option<Field>, value: Field },
    /// Joins two inputs within each epoch.
    Join(Join),
    /// Every input has the same columns, except in a join.
    Window { window: WindowSpec, content: WindowContent<E> },
}

/// A plugin's export, used by a step.
#[derive(Clone, Debug)]
pub struct Plugin<E> {
    pub export: E,
    /// The export's, without its plugin's.
    pub name: String,
    /// As the plugin gave it.
    pub description: Box<Description>,
    /// The column behind each field that it reads. With none, that field is all nulls.
    pub picks: Vec<Option<usize>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedState {
    /// Topology-wide.
    pub name: String,
    pub expiry: Option<Duration>,
}

/// Input 0 is the left side and input 1 the right. Both start with the key's columns, of equal types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Join {
    pub kind: JoinKind,
    pub key_fields: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
}

impl JoinKind {
    /// Whether rows of the left and of the right are kept when they match nothing.
    pub fn keeps(self) -> [bool; 2] {
        [matches!(self, Self::Left | Self::Full), matches!(self, Self::Right | Self::Full)]
    }
}

/// The type under which rows of these fields are stored: a lone field's own, else an object.
pub fn stored_type(fields: &[Field]) -> Type {
    match fields {
        [only] => only.ty,
        _ => Type::Json,
    }
}

pub fn pick_fields(fields: &[Field], columns: &[usize]) -> Vec<Field> {
    columns.iter().map(|&column| fields[column].clone()).collect()
}

impl<E> Plugin<E> {
    /// The columns that it is given, out of `input`.
    pub fn reads(&self, input: &[Field]) -> Vec<Field> {
        let picked = || self.picks.iter().flatten().map(|&column| input[column].clone()).collect();
        self.description.reads.clone().unwrap_or_else(picked)
    }

    fn try_map<F, X>(self, load: &mut impl FnMut(E, &Description) -> Result<F, X>) -> Result<Plugin<F>, X> {
        let Self { export, name, description, picks } = self;
        Ok(Plugin { export: load(export, &description)?, name, description, picks })
    }
}

impl<E> Step<E> {
    /// The same step, with each export replaced.
    pub fn try_map<F, X>(self, mut load: impl FnMut(E, &Description) -> Result<F, X>) -> Result<Step<F>, X> {
        let load = &mut load;
        Ok(match self {
            Self::Pass => Step::Pass,
            Self::Each { bolt, keep } => Step::Each { bolt: bolt.try_map(load)?, keep },
            Self::Filter { bolt } => Step::Filter { bolt: bolt.try_map(load)? },
            Self::FilterNull { fields } => Step::FilterNull { fields },
            Self::Distinct { key } => Step::Distinct { key },
            Self::Combine(aggregate) => Step::Combine(aggregate.try_map(load)?),
            Self::Aggregate { aggregate, combined } => {
                Step::Aggregate { aggregate: aggregate.try_map(load)?, combined }
            }
            Self::PersistentAggregate { aggregate, combined, state, emits } => {
                Step::PersistentAggregate { aggregate: aggregate.try_map(load)?, combined, state, emits }
            }
            Self::Store { state, sub_key, values } => Step::Store { state, sub_key, values },
            Self::StateQuery { state, key, sub_key, value } => Step::StateQuery { state, key, sub_key, value },
            Self::StateScan { state, key, sub_key, value } => Step::StateScan { state, key, sub_key, value },
            Self::Join(join) => Step::Join(join),
            Self::Window { window, content } => {
                let content = match content {
                    WindowContent::Bolt(bolt) => WindowContent::Bolt(bolt.try_map(load)?),
                    WindowContent::Aggregate(aggregate) => WindowContent::Aggregate(aggregate.try_map(load)?),
                    WindowContent::Join(join) => WindowContent::Join(join),
                };
                Step::Window { window, content }
            }
        })
    }
}
