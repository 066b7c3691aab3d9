//! An ordered map for each key. It stays in the host, and a call's writes are laid over it.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    mem,
    ops::{Bound, RangeBounds},
    rc::Rc,
};

use super::{Entries, Stored, SubKey, read_stored};
use crate::{
    Result,
    data::{Buffers, ColumnBuilder},
    transaction::{Changes, Cursor, Journal},
    wit::{bolt, state},
};

/// The current key's map, from [`Setup::map`](crate::Setup::map). Only the entries that are read
/// enter the plugin's memory, so it may be of any size.
///
/// Every method panics where there is no current key, as in `tick` and `finish`.
pub struct MapState<K, V>(Rc<Maps<K, V>>);

impl<K: SubKey, V: Stored> MapState<K, V> {
    pub(crate) fn new(state: u32, name: String, cursor: Rc<Cursor>) -> (Self, Rc<dyn Journal>) {
        let maps = Rc::new(Maps { state, name, cursor, overlays: RefCell::default(), undo: RefCell::default() });
        (Self(maps.clone()), maps)
    }

    /// The value of one entry.
    #[track_caller]
    pub fn get(&self, sub_key: impl Into<K>) -> Option<V> {
        let (key, sub_key) = (self.0.cursor.key(), sub_key.into());
        let overlay = &self.0.overlays.borrow()[key as usize];
        match overlay.entries.get(&sub_key) {
            Some(written) => written.clone(),
            None if overlay.is_cleared => None,
            None => self.0.read(&state::get_entries(self.0.state, &[key], &one(&sub_key)), 0),
        }
    }

    /// Adds an entry, or replaces its value.
    #[track_caller]
    pub fn insert(&self, sub_key: impl Into<K>, value: V) {
        self.write(sub_key.into(), Some(value));
    }

    /// Removes an entry, if there is one.
    #[track_caller]
    pub fn remove(&self, sub_key: impl Into<K>) {
        self.write(sub_key.into(), None);
    }

    /// Removes every entry.
    #[track_caller]
    pub fn clear(&self) {
        let overlay = &mut self.0.overlays.borrow_mut()[self.0.cursor.key() as usize];
        let before = mem::replace(overlay, Overlay { is_cleared: true, entries: BTreeMap::new() });
        self.0.undo.borrow_mut().push(self.0.cursor.item.get(), Undo::Overlay(before));
    }

    /// Every entry, in order. The map may be changed meanwhile.
    #[track_caller]
    pub fn iter(&self) -> Entries<'_, K, V> {
        self.range(..)
    }

    /// The entries in a range, in order. The map may be changed meanwhile.
    #[track_caller]
    pub fn range(&self, range: impl RangeBounds<K>) -> Entries<'_, K, V> {
        Entries::new(&self.0, self.0.cursor.key(), range.start_bound().cloned(), range.end_bound().cloned())
    }

    #[track_caller]
    fn write(&self, sub_key: K, value: Option<V>) {
        let Maps { cursor, overlays, undo, .. } = &*self.0;
        let before = overlays.borrow_mut()[cursor.key() as usize].entries.insert(sub_key.clone(), value);
        undo.borrow_mut().push(cursor.item.get(), Undo::Entry(sub_key, before));
        cursor.spend(size_of::<(K, V)>());
    }
}

pub(super) struct Maps<K, V> {
    state: u32,
    name: String,
    cursor: Rc<Cursor>,
    /// One for each of the call's keys.
    pub overlays: RefCell<Vec<Overlay<K, V>>>,
    undo: RefCell<Changes<Undo<K, V>>>,
}

/// What the call has written to one key's map.
pub(super) struct Overlay<K, V> {
    /// Whether the host's entries are gone.
    pub is_cleared: bool,
    /// An entry with no value was removed.
    pub entries: BTreeMap<K, Option<V>>,
}

/// What a write replaced.
enum Undo<K, V> {
    Entry(K, Option<Option<V>>),
    Overlay(Overlay<K, V>),
}

impl<K: SubKey, V: Stored> Maps<K, V> {
    /// Some of the host's entries, and whether more may follow them.
    pub fn page(&self, key: u32, start: Bound<&K>, end: Bound<&K>, limit: u32) -> (Vec<(K, V)>, bool) {
        let page = state::scan_entries(self.state, key, &bound(start), &bound(end), limit);
        let entry = |row| Some((self.read(&page.sub_keys, row)?, self.read(&page.values, row)?));
        match (0..page.rows as usize).map(entry).collect() {
            Some(entries) => (entries, page.more),
            None => (Vec::new(), false),
        }
    }

    fn read<T: Stored>(&self, column: &Buffers, row: usize) -> Option<T> {
        read_stored(&self.name, column, row).unwrap_or_else(|error| {
            self.cursor.trouble.set(Some(error));
            None
        })
    }
}

fn one<K: SubKey>(sub_key: &K) -> Buffers {
    ColumnBuilder::collect([Some(sub_key)])
}

fn bound<K: SubKey>(bound: Bound<&K>) -> state::Bound {
    match bound {
        Bound::Unbounded => state::Bound::Unbounded,
        Bound::Included(sub_key) => state::Bound::Included(one(sub_key)),
        Bound::Excluded(sub_key) => state::Bound::Excluded(one(sub_key)),
    }
}

impl<K: SubKey, V: Stored> Journal for Maps<K, V> {
    fn begin(&self, keys: Option<&bolt::Keys>) -> Result {
        let count = keys.map_or(0, |keys| keys.distinct.rows as usize);
        self.overlays.borrow_mut().resize_with(count, || Overlay { is_cleared: false, entries: BTreeMap::new() });
        Ok(())
    }

    fn undo(&self, item: u32) {
        while let Some(undo) = self.undo.borrow_mut().pop(item) {
            let overlay = &mut self.overlays.borrow_mut()[self.cursor.key() as usize];
            match undo {
                Undo::Entry(sub_key, Some(before)) => _ = overlay.entries.insert(sub_key, before),
                Undo::Entry(sub_key, None) => _ = overlay.entries.remove(&sub_key),
                Undo::Overlay(before) => *overlay = before,
            }
        }
    }

    fn end(&self, effects: &mut bolt::Effects) {
        let (overlays, _) = (self.overlays.take(), self.undo.take());
        let by_key = || (0u32..).zip(&overlays);
        let entries = || overlays.iter().flat_map(|overlay| &overlay.entries);
        let cleared: Vec<_> = by_key().filter(|(_, overlay)| overlay.is_cleared).map(|(key, _)| key).collect();
        let keys: Vec<_> = by_key().flat_map(|(key, overlay)| overlay.entries.keys().map(move |_| key)).collect();
        if !cleared.is_empty() || !keys.is_empty() {
            let sub_keys = ColumnBuilder::collect(entries().map(|(sub_key, _)| Some(sub_key)));
            let values = ColumnBuilder::collect(entries().map(|(_, value)| value.as_ref()));
            effects.maps.push(bolt::MapWrites { state: self.state, cleared, keys, sub_keys, values });
        }
    }
}
