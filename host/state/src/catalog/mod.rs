//! Gives each state, and each node's timers, the number that it is stored under, and remembers its shape.

mod contents;
pub mod dropped;
mod edit;
pub mod entries;

use std::{collections::BTreeSet, ops::ControlFlow};

use arashi_model::{
    Changes, Fault, KeyedSchema, StateSchema, Type, micros,
    step::{known_as, own_version},
};

use self::entries::{Entry, Section, Shape, StateEntry, TimersEntry, describe_key};
pub use self::{
    contents::{Contents, StoredState, StoredTimers},
    edit::Edit,
};
use crate::{
    Blob, Snapshot,
    layout::{self, MAX_STORED_KEY_BYTES, Owner, STATE_CATALOG, StateSpace},
};

/// A state, as tasks and readers know it.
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
    fn new(name: &str, entry: &StateEntry, expiry_micros: Option<i64>) -> Self {
        let StateEntry { id, shape: Shape { sub_key, ty, .. }, expires } = *entry;
        Self {
            name: name.to_owned(),
            space: StateSpace::new(id),
            ty,
            is_map: sub_key.is_some(),
            expiry_micros,
            expires,
        }
    }

    /// For reading only: the store does not know how long new values last.
    pub fn stored(name: &str, snapshot: &dyn Snapshot) -> Result<Option<Self>, Fault> {
        if name.len() > MAX_STORED_KEY_BYTES {
            return Ok(None);
        }
        let json = snapshot.get(&Blob::concat(STATE_CATALOG, name.as_bytes()))?;
        json.map(|json| Ok(Self::new(name, &StateEntry::parse(name, &json)?, None))).transpose()
    }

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

/// The stored catalog, with changes that are not written yet.
pub struct Catalog<'a> {
    snapshot: &'a dyn Snapshot,
    states: Section<StateEntry>,
    timers: Section<TimersEntry>,
    /// Whatever has a name, or has been dropped and still has keys.
    in_use: BTreeSet<Owner>,
    newly_dropped: Vec<Owner>,
}

impl<'a> Catalog<'a> {
    pub fn read(snapshot: &'a dyn Snapshot) -> Result<Self, Fault> {
        let (states, timers) = (Section::read(snapshot)?, Section::read(snapshot)?);
        let named = states.entries.values().map(Entry::owner).chain(timers.entries.values().map(Entry::owner));
        let in_use = named.chain(dropped::owners(snapshot)?).collect();
        Ok(Self { snapshot, states, timers, in_use, newly_dropped: Vec::new() })
    }

    pub fn declare(&mut self, node: &str, schema: &KeyedSchema) -> Result<Node, Fault> {
        let key: Vec<_> = schema.key.iter().map(|field| field.ty).collect();
        let states = schema.states.iter().map(|state| self.declare_state(state, &key)).collect::<Result<_, _>>()?;
        Ok(Node { states, timers_id: self.declare_timers(node, key)? })
    }

    /// What edits and declarations have added, changed or removed.
    pub fn into_changes(self) -> Changes {
        let mut changes = Changes::default();
        self.states.write_changed(&mut changes);
        self.timers.write_changed(&mut changes);
        self.newly_dropped.into_iter().for_each(|owner| dropped::mark(owner, &mut changes));
        changes
    }

    fn declare_state(&mut self, schema: &StateSchema, key: &[Type]) -> Result<State, Fault> {
        let name = &schema.name;
        let shape = Shape { key: key.to_vec(), sub_key: schema.sub_key, ty: schema.ty, version: schema.version };
        let (id, expired_before) = match self.states.entries.get(name) {
            Some(stored) if stored.shape == shape => (stored.id, stored.expires),
            Some(stored)
                if stored.shape.key == shape.key
                    && own_version(stored.shape.version).and(own_version(shape.version)).is_none() =>
            {
                return Err(Fault::fatal(format!(
                    "the state of `{}` was filled by another aggregate or window; \
                     change it back, give it another name, or use another data folder",
                    known_as(name)
                )));
            }
            Some(stored) => {
                return Err(Fault::fatal(format!(
                    "state `{name}` is stored as {}, but is now declared as {}; \
                     declare it as before, give it another name, or use another data folder",
                    stored.shape.describe(),
                    shape.describe()
                )));
            }
            None => (self.take_id(Owner::state)?, false),
        };
        let entry = StateEntry { id, shape, expires: expired_before || schema.expiry.is_some() };
        let state = State::new(name, &entry, schema.expiry.map(micros));
        self.states.entries.insert(name.clone(), entry);
        Ok(state)
    }

    fn declare_timers(&mut self, node: &str, key: Vec<Type>) -> Result<u16, Fault> {
        let id = match self.timers.entries.get(node) {
            Some(stored) if stored.key != key && !self.is_empty(stored.owner())? => {
                return Err(Fault::fatal(format!(
                    "`{node}` has timers stored under the key {}, but its key is now {}; \
                     group it as before, give it another name, or use another data folder",
                    describe_key(&stored.key),
                    describe_key(&key)
                )));
            }
            Some(stored) => stored.id,
            None => self.take_id(Owner::timers)?,
        };
        self.timers.entries.insert(node.to_owned(), TimersEntry { id, key });
        Ok(id)
    }

    fn take_id(&mut self, owner: fn(u16) -> Owner) -> Result<u16, Fault> {
        let mut in_use = self.in_use.range(owner(0)..=owner(u16::MAX));
        let id = (0..=u16::MAX).find(|&id| in_use.next() != Some(&owner(id))).ok_or_else(|| {
            Fault::fatal("the topology has 65,536 names for state already; drop some, or give it another name")
        })?;
        self.in_use.insert(owner(id));
        Ok(id)
    }

    fn is_empty(&self, owner: Owner) -> Result<bool, Fault> {
        let mut is_empty = true;
        self.snapshot.scan(&owner.0..&layout::prefix_end(&owner.0), &mut |_, _| {
            is_empty = false;
            ControlFlow::Break(())
        })?;
        Ok(is_empty)
    }
}
