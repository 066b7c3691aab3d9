//! One value for each key. A call brings those of its keys along, so a read is an index into an array.

use std::{cell::RefCell, mem, rc::Rc};

use super::{Stored, read_stored};
use crate::{
    Result,
    data::ColumnBuilder,
    transaction::{Cursor, Journal, NONE},
    wit::bolt,
};

/// The current key's value, from [`Setup::value`](crate::Setup::value).
///
/// Every method panics where there is no current key, as in `tick` and `finish`.
pub struct ValueState<V>(Rc<Values<V>>);

impl<V: Stored> ValueState<V> {
    pub(crate) fn new(state: u32, name: String, cursor: Rc<Cursor>) -> (Self, Rc<dyn Journal>) {
        let slots = RefCell::new(Slots::empty());
        let values = Rc::new(Values { state, name, cursor, slots });
        (Self(values.clone()), values)
    }

    /// The value, if there is one.
    #[inline]
    #[track_caller]
    pub fn get(&self) -> Option<V> {
        self.0.slots.borrow().values[self.0.cursor.key() as usize].clone()
    }

    /// Replaces the value.
    #[inline]
    #[track_caller]
    pub fn set(&self, value: V) {
        self.write(Some(value));
    }

    /// Removes the value.
    #[track_caller]
    pub fn clear(&self) {
        self.write(None);
    }

    /// Removes the value and returns it.
    #[track_caller]
    pub fn take(&self) -> Option<V> {
        let value = self.get()?;
        self.clear();
        Some(value)
    }

    #[inline]
    #[track_caller]
    fn write(&self, value: Option<V>) {
        let Values { cursor, slots, .. } = &*self.0;
        let (item, key) = (cursor.item.get(), cursor.key() as usize);
        let slots = &mut *slots.borrow_mut();
        if slots.writer != item {
            slots.writer = item;
            slots.value_before = slots.values[key].take();
            slots.was_written = mem::replace(&mut slots.is_written[key], true);
        }
        slots.values[key] = value;
    }
}

struct Values<V> {
    state: u32,
    name: String,
    cursor: Rc<Cursor>,
    slots: RefCell<Slots<V>>,
}

/// The vectors have an entry for each of the call's keys.
struct Slots<V> {
    values: Vec<Option<V>>,
    is_written: Vec<bool>,
    /// The last item that wrote. It has only one key, so undoing it takes only what that key had before.
    writer: u32,
    value_before: Option<V>,
    was_written: bool,
}

impl<V> Slots<V> {
    fn empty() -> Self {
        Self { values: Vec::new(), is_written: Vec::new(), writer: NONE, value_before: None, was_written: false }
    }
}

impl<V: Stored> Journal for Values<V> {
    fn begin(&self, keys: Option<&bolt::Keys>) -> Result {
        let Some(keys) = keys else { return Ok(()) };
        let (column, rows) = (&keys.values[self.state as usize], keys.distinct.rows as usize);
        let mut values = Vec::with_capacity(rows);
        for row in 0..rows {
            values.push(read_stored(&self.name, column, row)?);
        }
        self.slots.replace(Slots { values, is_written: vec![false; rows], ..Slots::empty() });
        Ok(())
    }

    fn undo(&self, item: u32) {
        let slots = &mut *self.slots.borrow_mut();
        if slots.writer == item {
            let key = self.cursor.key() as usize;
            (slots.values[key], slots.is_written[key]) = (slots.value_before.take(), slots.was_written);
        }
    }

    fn end(&self, effects: &mut bolt::Effects) {
        let Slots { values, is_written, .. } = self.slots.replace(Slots::empty());
        let mut keys = Vec::with_capacity(values.len());
        keys.extend((0..).zip(is_written).filter_map(|(key, is_written)| is_written.then_some::<u32>(key)));
        if !keys.is_empty() {
            let values = ColumnBuilder::collect(keys.iter().map(|&key| values[key as usize].as_ref()));
            effects.values.push(bolt::ValueWrites { state: self.state, keys, values });
        }
    }
}
