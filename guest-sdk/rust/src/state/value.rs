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
        let slots = RefCell::new(Slots { by_key: Vec::new(), writer: NONE, before: Slot::EMPTY });
        let values = Rc::new(Values { state, name, cursor, slots });
        (Self(values.clone()), values)
    }

    /// The value, if there is one.
    #[inline]
    #[track_caller]
    pub fn get(&self) -> Option<V> {
        self.0.slots.borrow().by_key[self.0.cursor.key() as usize].value.clone()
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
        let (item, key) = (cursor.item.get(), cursor.key());
        let slots = &mut *slots.borrow_mut();
        let before = mem::replace(&mut slots.by_key[key as usize], Slot { value, is_written: true });
        if slots.writer != item {
            (slots.writer, slots.before) = (item, before);
        }
    }
}

struct Values<V> {
    state: u32,
    name: String,
    cursor: Rc<Cursor>,
    slots: RefCell<Slots<V>>,
}

struct Slots<V> {
    by_key: Vec<Slot<V>>,
    /// The last item that wrote. It has only one key, so one slot is all that undoing it takes.
    writer: u32,
    before: Slot<V>,
}

struct Slot<V> {
    value: Option<V>,
    is_written: bool,
}

impl<V> Slot<V> {
    const EMPTY: Self = Self { value: None, is_written: false };
}

impl<V: Stored> Journal for Values<V> {
    fn begin(&self, keys: Option<&bolt::Keys>) -> Result {
        let Some(keys) = keys else { return Ok(()) };
        let (column, rows) = (&keys.values[self.state as usize], keys.distinct.rows as usize);
        let by_key = &mut self.slots.borrow_mut().by_key;
        by_key.reserve(rows);
        for row in 0..rows {
            by_key.push(Slot { value: read_stored(&self.name, column, row)?, is_written: false });
        }
        Ok(())
    }

    fn undo(&self, item: u32) {
        let slots = &mut *self.slots.borrow_mut();
        if slots.writer == item {
            slots.by_key[self.cursor.key() as usize] = mem::replace(&mut slots.before, Slot::EMPTY);
        }
    }

    fn end(&self, effects: &mut bolt::Effects) {
        let slots = &mut *self.slots.borrow_mut();
        let mut keys = Vec::with_capacity(slots.by_key.len());
        keys.extend((0..).zip(&slots.by_key).filter(|(_, slot)| slot.is_written).map(|(key, _): (u32, _)| key));
        if !keys.is_empty() {
            let values = ColumnBuilder::collect(keys.iter().map(|&key| slots.by_key[key as usize].value.as_ref()));
            effects.values.push(bolt::ValueWrites { state: self.state, keys, values });
        }
        slots.by_key.clear();
        (slots.writer, slots.before) = (NONE, Slot::EMPTY);
    }
}
