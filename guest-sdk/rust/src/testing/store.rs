//! One task's state and timers.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    time::Duration,
};

use super::table::{Datum, Record, batch};
use crate::{
    Clock, Field, Timer, Timestamp, Type,
    wit::{bolt, catalog},
};

thread_local! {
    /// The store of the task that is being called.
    static CURRENT: RefCell<Rc<Store>> = RefCell::default();
}

#[derive(Default)]
pub(super) struct Store {
    pub states: RefCell<Vec<Kept>>,
    pub lookups: Vec<catalog::LookupSchema>,
    /// The distinct keys of the running call.
    pub call_keys: RefCell<Vec<Record>>,
    /// In the order that they were set.
    pub timers: RefCell<Vec<(Record, Timer)>>,
}

/// One declared state. A value is an entry with no sub-key.
pub(super) struct Kept {
    pub name: String,
    pub ty: Type,
    pub sub_key: Option<Type>,
    expiry: Option<Duration>,
    /// Each value, and when it was written.
    entries: BTreeMap<(Record, Option<Datum>), (Datum, Timestamp)>,
}

impl Kept {
    pub fn get(&self, key: &Record, sub_key: Option<Datum>) -> Option<&Datum> {
        self.entries.get(&(key.clone(), sub_key)).map(|(value, _)| value)
    }

    pub fn entries<'a>(&'a self, key: &'a Record) -> impl Iterator<Item = (&'a Datum, &'a Datum)> {
        let entries = self.entries.range((key.clone(), None)..).take_while(move |((it, _), _)| it == key);
        entries.filter_map(|((_, sub_key), (value, _))| Some((sub_key.as_ref()?, value)))
    }

    fn write(&mut self, key: &Record, sub_key: Option<Datum>, value: Option<Datum>, now: Timestamp) {
        match value {
            Some(value) => self.entries.insert((key.clone(), sub_key), (value, now)),
            None => self.entries.remove(&(key.clone(), sub_key)),
        };
    }
}

impl Store {
    pub fn new(description: &catalog::Description) -> Self {
        let kept = |schema: &catalog::StateSchema| Kept {
            name: schema.name.clone(),
            ty: Type::named(&schema.type_),
            sub_key: schema.sub_key.as_deref().map(Type::named),
            expiry: schema.expiry_ms.map(Duration::from_millis),
            entries: BTreeMap::new(),
        };
        let states = RefCell::new(description.states.iter().map(kept).collect());
        Self { states, lookups: description.lookups.clone(), ..Self::default() }
    }

    pub fn enter(self: &Rc<Self>) {
        CURRENT.set(self.clone());
    }

    pub fn current() -> Rc<Self> {
        CURRENT.with_borrow(Rc::clone)
    }

    pub fn expire(&self, now: Timestamp) {
        for Kept { expiry, entries, .. } in self.states.borrow_mut().iter_mut() {
            if let Some(expiry) = *expiry {
                entries.retain(|_, (_, written)| now < *written + expiry);
            }
        }
    }

    /// Every key that has state.
    pub fn keys(&self) -> BTreeSet<Record> {
        self.states.borrow().iter().flat_map(|state| state.entries.keys()).map(|(key, _)| key.clone()).collect()
    }

    /// Begins a call whose items have these keys.
    pub fn begin(&self, fields: &[Field], keys: &[Record]) -> bolt::Keys {
        let distinct: Vec<_> = keys.iter().cloned().collect::<BTreeSet<_>>().into_iter().collect();
        let indices = keys.iter().map(|key| distinct.partition_point(|other| other < key) as u32).collect();
        let values = |state: &Kept| match state.sub_key {
            Some(_) => Datum::column(Type::Bool, []),
            None => Datum::column(state.ty, distinct.iter().map(|key| state.get(key, None))),
        };
        let values = self.states.borrow().iter().map(values).collect();
        let keys = bolt::Keys { distinct: batch(fields, &distinct), indices, values };
        self.call_keys.replace(distinct);
        keys
    }

    pub fn apply(&self, effects: &bolt::Effects, now: Timestamp) {
        let (mut states, mut timers, keys) =
            (self.states.borrow_mut(), self.timers.borrow_mut(), self.call_keys.take());
        for writes in &effects.values {
            let state = &mut states[writes.state as usize];
            for (row, &key) in writes.keys.iter().enumerate() {
                state.write(&keys[key as usize], None, Datum::read(state.ty, &writes.values, row), now);
            }
        }
        for writes in &effects.maps {
            let state = &mut states[writes.state as usize];
            for &cleared in &writes.cleared {
                state.entries.retain(|(key, _), _| *key != keys[cleared as usize]);
            }
            for (row, &key) in writes.keys.iter().enumerate() {
                let sub_key = state.sub_key.and_then(|ty| Datum::read(ty, &writes.sub_keys, row));
                state.write(&keys[key as usize], sub_key, Datum::read(state.ty, &writes.values, row), now);
            }
        }
        for write in &effects.timers {
            let timer = (keys[write.key as usize].clone(), Timer::from_wit(write.timer));
            timers.retain(|other| *other != timer);
            timers.extend(write.set.then_some(timer));
        }
    }

    /// Removes the earliest timer that is due by `until`.
    pub fn take_due(&self, clock: Clock, until: Timestamp) -> Option<(Record, Timer)> {
        let mut timers = self.timers.borrow_mut();
        let due = timers.iter().enumerate().filter(|(_, (_, timer))| timer.clock == clock && timer.at <= until);
        let (index, _) = due.min_by_key(|(_, (_, timer))| timer.at)?;
        Some(timers.remove(index))
    }
}
