//! The keys that each mapping of a topology file may have.
//!
//! The reader refuses any key that is not here, and the JSON Schema is made from the same tables.

mod components;
mod steps;

use std::ops::RangeInclusive;

pub use self::{components::*, steps::*};

/// A file with no schema lists bare names.
pub struct Keys<'a, K = &'static str> {
    /// The mapping, as messages name it.
    pub of: &'static str,
    pub required: &'a [K],
    pub optional: &'a [K],
}

impl<K: Named> Keys<'_, K> {
    pub fn all(&self) -> impl Iterator<Item = &'static str> {
        self.required.iter().chain(self.optional).map(K::name)
    }
}

/// A mapping of the topology file.
pub type Described = Keys<'static, Key>;

#[derive(Clone, Copy)]
pub struct Key {
    pub name: &'static str,
    pub shape: Shape,
    /// What an editor shows.
    pub about: &'static str,
}

const fn key(name: &'static str, shape: Shape, about: &'static str) -> Key {
    Key { name, shape, about }
}

pub trait Named {
    fn name(&self) -> &'static str;
}

impl Named for &'static str {
    fn name(&self) -> &'static str {
        self
    }
}

impl Named for Key {
    fn name(&self) -> &'static str {
        self.name
    }
}

/// What a value looks like. Rules that span several keys are the reader's alone.
#[derive(Clone, Copy)]
pub enum Shape {
    Nothing,
    Text,
    /// A name that is being given to something.
    Name,
    Count(&'static RangeInclusive<usize>),
    Duration,
    Size,
    Choice(fn() -> Vec<&'static str>),
    /// A mapping that only the export can check.
    Config,
    Mapping(&'static Described),
    /// A mapping from names that the user chose.
    Named(&'static Shape),
    /// A mapping from any text to text.
    Pairs,
    List(&'static Shape),
    NonemptyList(&'static Shape),
    Either(&'static Shape, &'static Shape),
    /// One of [`STEPS`], and the keys that may stand beside it.
    Step(&'static [Key]),
}

fn names<T>(choices: &[(&'static str, T)]) -> Vec<&'static str> {
    choices.iter().map(|(name, _)| *name).collect()
}
