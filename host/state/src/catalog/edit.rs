//! Renames and drops. Keys are stored under numbers, so neither takes longer for a larger state.

use arashi_model::Fault;

use super::{
    Catalog,
    entries::{Entry, Section},
};
use crate::layout::Owner;

/// Drops come first, and then all renames at once, so two names can be swapped. Timers go by their component.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Edit {
    pub drop_states: Vec<String>,
    /// From the first name to the second.
    pub rename_states: Vec<(String, String)>,
    pub drop_timers: Vec<String>,
    pub rename_timers: Vec<(String, String)>,
}

impl Edit {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Catalog<'_> {
    pub fn edit(&mut self, edit: &Edit) -> Result<(), Fault> {
        let states = self.states.edit(&edit.drop_states, &edit.rename_states)?;
        let timers = self.timers.edit(&edit.drop_timers, &edit.rename_timers)?;
        for owner in states.into_iter().chain(timers) {
            if !self.is_empty(owner)? {
                self.newly_dropped.push(owner);
            }
        }
        Ok(())
    }
}

impl<T: Entry> Section<T> {
    /// Gives what it has dropped.
    fn edit(&mut self, drops: &[String], renames: &[(String, String)]) -> Result<Vec<Owner>, Fault> {
        let mut take = |verb, name| {
            self.entries.remove(name).ok_or_else(|| {
                Fault::invalid(format!("cannot {verb} {} `{name}`: nothing is stored under that name", T::NOUN))
            })
        };
        let dropped = drops.iter().map(|name| Ok(take("drop", name)?.owner())).collect::<Result<_, Fault>>()?;
        let renamed = renames.iter().map(|(from, _)| take("rename", from)).collect::<Result<Vec<_>, _>>()?;
        for ((from, to), entry) in renames.iter().zip(renamed) {
            if self.entries.insert(to.clone(), entry).is_some() {
                return Err(Fault::invalid(format!(
                    "cannot rename {} `{from}` to `{to}`: that name is taken; drop or rename what has it",
                    T::NOUN
                )));
            }
        }
        Ok(dropped)
    }
}
