//! What is stored about each state and each node's timers.

use std::{collections::BTreeMap, ops::ControlFlow};

use arashi_model::{Changes, Fault, Type, step::own_version};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    Snapshot,
    layout::{self, Owner, STATE_CATALOG, TIMER_CATALOG},
};

pub trait Entry: Clone + PartialEq + Serialize + DeserializeOwned {
    /// What its key starts with, before its name.
    const PREFIX: &[u8];
    /// What goes before its name in a message.
    const NOUN: &str;

    fn owner(&self) -> Owner;

    fn parse(name: &str, json: &[u8]) -> Result<Self, Fault> {
        serde_json::from_slice(json)
            .map_err(|error| Fault::fatal(format!("the stored description of `{name}` is damaged: {error}")))
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct StateEntry {
    pub id: u16,
    #[serde(flatten)]
    pub shape: Shape,
    pub expires: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Shape {
    pub key: Vec<Type>,
    pub sub_key: Option<Type>,
    #[serde(rename = "type")]
    pub ty: Type,
    pub version: u32,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct TimersEntry {
    pub id: u16,
    pub key: Vec<Type>,
}

impl Entry for StateEntry {
    const PREFIX: &[u8] = STATE_CATALOG;
    const NOUN: &str = "state";

    fn owner(&self) -> Owner {
        Owner::state(self.id)
    }
}

impl Entry for TimersEntry {
    const PREFIX: &[u8] = TIMER_CATALOG;
    const NOUN: &str = "the timers of";

    fn owner(&self) -> Owner {
        Owner::timers(self.id)
    }
}

impl Shape {
    pub fn describe(&self) -> String {
        let value = match self.sub_key {
            Some(sub_key) => format!("a map from {sub_key} to {}", self.ty),
            None => self.ty.to_string(),
        };
        let version = own_version(self.version).map(|version| format!(" (version {version})")).unwrap_or_default();
        format!("{value}{version} under the key {}", describe_key(&self.key))
    }
}

pub fn describe_key(key: &[Type]) -> String {
    format!("({})", key.iter().map(|ty| ty.name()).collect::<Vec<_>>().join(", "))
}

/// Entries of one kind, by name.
pub struct Section<T> {
    stored: BTreeMap<String, T>,
    pub entries: BTreeMap<String, T>,
}

impl<T: Entry> Section<T> {
    pub fn read(snapshot: &dyn Snapshot) -> Result<Self, Fault> {
        let mut parsed = Vec::new();
        snapshot.scan(T::PREFIX..&layout::prefix_end(T::PREFIX), &mut |key, json| {
            let name = String::from_utf8_lossy(&key[T::PREFIX.len()..]).into_owned();
            parsed.push(T::parse(&name, json).map(|entry| (name, entry)));
            ControlFlow::Continue(())
        })?;
        let stored: BTreeMap<_, T> = parsed.into_iter().collect::<Result<_, _>>()?;
        Ok(Self { entries: stored.clone(), stored })
    }

    pub fn write_changed(&self, changes: &mut Changes) {
        let key = |name: &str| [T::PREFIX, name.as_bytes()].concat();
        for (name, entry) in self.entries.iter().filter(|&(name, entry)| self.stored.get(name) != Some(entry)) {
            changes.push(&key(name), Some(&serde_json::to_vec(entry).expect("an entry is plain data")));
        }
        for name in self.stored.keys().filter(|&name| !self.entries.contains_key(name)) {
            changes.push(&key(name), None);
        }
    }
}
