//! What a store holds, for those who plan an upgrade or look into it.

use arashi_model::{Fault, Type};

use super::{
    Catalog,
    entries::{Entry, Shape},
};

/// Both lists are in order of name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    pub states: Vec<StoredState>,
    pub timers: Vec<StoredTimers>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredState {
    pub name: String,
    pub key: Vec<Type>,
    /// Only a map has one.
    pub sub_key: Option<Type>,
    pub ty: Type,
    pub version: u32,
    /// A value that has expired counts until it is swept out.
    pub is_empty: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredTimers {
    pub component: String,
    pub key: Vec<Type>,
    pub is_empty: bool,
}

impl Catalog<'_> {
    pub fn contents(&self) -> Result<Contents, Fault> {
        let mut contents = Contents::default();
        for (name, entry) in &self.states.entries {
            let (Shape { key, sub_key, ty, version }, is_empty) = (entry.shape.clone(), self.is_empty(entry.owner())?);
            contents.states.push(StoredState { name: name.clone(), key, sub_key, ty, version, is_empty });
        }
        for (component, entry) in &self.timers.entries {
            let is_empty = self.is_empty(entry.owner())?;
            contents.timers.push(StoredTimers { component: component.clone(), key: entry.key.clone(), is_empty });
        }
        Ok(contents)
    }
}
