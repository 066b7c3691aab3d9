//! Gives each state, and each node's timers, the number that it is stored under, and remembers its shape.

use std::{collections::BTreeMap, ops::ControlFlow};

use arashi_model::{Changes, Fault, KeyedSchema, StateSchema, TimeDomain, Type, key::KEY_GROUPS, micros};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    Snapshot,
    layout::{self, STATE_CATALOG, StateSpace, TIMER_CATALOG, TimerSpace},
};

/// A declared state.
#[derive(Clone, Debug)]
pub struct State {
    pub name: String,
    pub space: StateSpace,
    pub ty: Type,
    pub is_map: bool,
    expiry_micros: Option<i64>,
    /// Whether it has ever had an expiry, and so may hold expired values.
    pub expires: bool,
}

impl State {
    pub fn expect_map(&self, is_map: bool) -> Result<&Self, Fault> {
        let [found, expected] = [self.is_map, is_map].map(|is_map| if is_map { "a map" } else { "a value" });
        match self.is_map == is_map {
            true => Ok(self),
            false => Err(Fault::fatal(format!("state `{}` holds {found} for each key, not {expected}", self.name))),
        }
    }

    /// When what is written now will expire.
    pub fn deadline(&self, now: i64) -> Option<i64> {
        self.expiry_micros.map(|expiry| now.saturating_add(expiry))
    }
}

/// A declared node.
#[derive(Debug)]
pub struct Node {
    pub states: Vec<State>,
    pub timers_id: u16,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct StoredState {
    id: u16,
    #[serde(flatten)]
    shape: Shape,
    expires: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Shape {
    key: Vec<Type>,
    sub_key: Option<Type>,
    #[serde(rename = "type")]
    ty: Type,
    version: u32,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct StoredTimers {
    id: u16,
    key: Vec<Type>,
}

pub struct Catalog<'a> {
    snapshot: &'a dyn Snapshot,
    states: Section<StoredState>,
    timers: Section<StoredTimers>,
}

impl<'a> Catalog<'a> {
    pub fn read(snapshot: &'a dyn Snapshot) -> Result<Self, Fault> {
        let (states, timers) = (Section::read(snapshot, STATE_CATALOG)?, Section::read(snapshot, TIMER_CATALOG)?);
        Ok(Self { snapshot, states, timers })
    }

    pub fn declare(&mut self, node: &str, schema: &KeyedSchema) -> Result<Node, Fault> {
        let key: Vec<_> = schema.key.iter().map(|field| field.ty).collect();
        let states = schema.states.iter().map(|state| self.declare_state(state, &key)).collect::<Result<_, _>>()?;
        Ok(Node { states, timers_id: self.declare_timers(node, key)? })
    }

    /// What the declarations have added or changed.
    pub fn into_changes(self) -> Changes {
        let mut changes = Changes::default();
        self.states.write_changed(&mut changes);
        self.timers.write_changed(&mut changes);
        changes
    }

    fn declare_state(&mut self, schema: &StateSchema, key: &[Type]) -> Result<State, Fault> {
        let name = &schema.name;
        let shape = Shape { key: key.to_vec(), sub_key: schema.sub_key, ty: schema.ty, version: schema.version };
        let (id, expired_before) = match self.states.entries.get(name) {
            Some(stored) if stored.shape == shape => (stored.id, stored.expires),
            Some(stored) => {
                return Err(Fault::fatal(format!(
                    "state `{name}` is stored as {}, but is now declared as {}; \
                     declare it as before, give it another name, or use another data folder",
                    stored.shape.describe(),
                    shape.describe()
                )));
            }
            None => (next_id(self.states.entries.values().map(|state| state.id))?, false),
        };
        let expires = expired_before || schema.expiry.is_some();
        self.states.set(name, StoredState { id, shape, expires });
        Ok(State {
            name: name.clone(),
            space: StateSpace::new(id),
            ty: schema.ty,
            is_map: schema.sub_key.is_some(),
            expiry_micros: schema.expiry.map(micros),
            expires,
        })
    }

    fn declare_timers(&mut self, node: &str, key: Vec<Type>) -> Result<u16, Fault> {
        let id = match self.timers.entries.get(node) {
            Some(stored) if stored.key != key && self.has_timers(stored.id)? => {
                return Err(Fault::fatal(format!(
                    "`{node}` has timers stored under the key {}, but its key is now {}; \
                     group it as before, give it another name, or use another data folder",
                    describe_key(&stored.key),
                    describe_key(&key)
                )));
            }
            Some(stored) => stored.id,
            None => next_id(self.timers.entries.values().map(|timers| timers.id))?,
        };
        self.timers.set(node, StoredTimers { id, key });
        Ok(id)
    }

    fn has_timers(&self, id: u16) -> Result<bool, Fault> {
        let start = TimerSpace::new(id, TimeDomain::Processing).key(0, &[]);
        let end = TimerSpace::new(id, TimeDomain::Event).key(KEY_GROUPS as u16, &[]);
        let mut found = false;
        self.snapshot.scan(&start..&end, &mut |_, _| {
            found = true;
            ControlFlow::Break(())
        })?;
        Ok(found)
    }
}

fn next_id(used: impl Iterator<Item = u16>) -> Result<u16, Fault> {
    used.max().map_or(Some(0), |last| last.checked_add(1)).ok_or_else(|| {
        Fault::fatal("the topology has used all 65,536 of its names for state; give it another name or data folder")
    })
}

impl Shape {
    fn describe(&self) -> String {
        let value = match self.sub_key {
            Some(sub_key) => format!("a map from {sub_key} to {}", self.ty),
            None => self.ty.to_string(),
        };
        format!("{value} (version {}) under the key {}", self.version, describe_key(&self.key))
    }
}

fn describe_key(key: &[Type]) -> String {
    format!("({})", key.iter().map(|ty| ty.name()).collect::<Vec<_>>().join(", "))
}

/// Entries of one kind, by name.
struct Section<T> {
    prefix: &'static [u8],
    stored: BTreeMap<String, T>,
    entries: BTreeMap<String, T>,
}

impl<T: Clone + PartialEq + Serialize + DeserializeOwned> Section<T> {
    fn read(snapshot: &dyn Snapshot, prefix: &'static [u8]) -> Result<Self, Fault> {
        let mut parsed = Vec::new();
        snapshot.scan(prefix..&layout::prefix_end(prefix), &mut |key, value| {
            let name = String::from_utf8_lossy(&key[prefix.len()..]).into_owned();
            parsed.push(match serde_json::from_slice(value) {
                Ok(entry) => Ok((name, entry)),
                Err(error) => Err(Fault::fatal(format!("the stored description of `{name}` is damaged: {error}"))),
            });
            ControlFlow::Continue(())
        })?;
        let stored: BTreeMap<_, T> = parsed.into_iter().collect::<Result<_, _>>()?;
        Ok(Self { prefix, entries: stored.clone(), stored })
    }

    fn set(&mut self, name: &str, entry: T) {
        self.entries.insert(name.to_owned(), entry);
    }

    fn write_changed(&self, changes: &mut Changes) {
        for (name, entry) in self.entries.iter().filter(|&(name, entry)| self.stored.get(name) != Some(entry)) {
            let json = serde_json::to_vec(entry).expect("an entry is plain data");
            changes.push(&[self.prefix, name.as_bytes()].concat(), Some(&json));
        }
    }
}
