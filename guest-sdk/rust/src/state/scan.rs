//! Walks a map by merging pages from the host with the call's own writes.

use std::{
    collections::VecDeque,
    ops::{Bound, RangeBounds},
};

use super::{Stored, SubKey, map::Maps};

/// Many scans want only their first entry, so pages start small and double.
const FIRST_PAGE_ENTRIES: u32 = 16;
const MAX_PAGE_ENTRIES: u32 = 1024;

/// The entries of a [`MapState`](crate::MapState), in order.
pub struct Entries<'a, K, V> {
    maps: &'a Maps<K, V>,
    key: u32,
    /// Just past the last entry that was looked at.
    start: Bound<K>,
    end: Bound<K>,
    page: VecDeque<(K, V)>,
    /// The size of the next page, if the host may have one.
    next_page: Option<u32>,
}

impl<'a, K: SubKey, V: Stored> Entries<'a, K, V> {
    pub(super) fn new(maps: &'a Maps<K, V>, key: u32, start: Bound<K>, end: Bound<K>) -> Self {
        Self { maps, key, start, end, page: VecDeque::new(), next_page: Some(FIRST_PAGE_ENTRIES) }
    }

    /// The next entry, which has no value if the call has removed it.
    fn step(&mut self) -> Option<(K, Option<V>)> {
        let overlay = &self.maps.overlays.borrow()[self.key as usize];
        if overlay.is_cleared {
            self.page.clear();
        } else if let Some(limit) = self.next_page.filter(|_| self.page.is_empty()) {
            let (page, more) = self.maps.page(self.key, self.start.as_ref(), self.end.as_ref(), limit);
            self.page = page.into();
            self.next_page = more.then_some(MAX_PAGE_ENTRIES.min(limit * 2));
        }
        let is_in_range = |sub_key| (Bound::Unbounded, self.end.as_ref()).contains(sub_key);
        let written = overlay.entries.range((self.start.as_ref(), Bound::Unbounded)).next();
        let written = written.filter(|&(sub_key, _)| is_in_range(sub_key));
        match written.filter(|&(written, _)| self.page.front().is_none_or(|(stored, _)| written <= stored)) {
            Some((sub_key, value)) => {
                self.page.pop_front_if(|(stored, _)| stored == sub_key);
                Some((sub_key.clone(), value.clone()))
            }
            None => self.page.pop_front().map(|(sub_key, value)| (sub_key, Some(value))),
        }
    }
}

impl<K: SubKey, V: Stored> Iterator for Entries<'_, K, V> {
    type Item = (K, V);

    fn next(&mut self) -> Option<(K, V)> {
        loop {
            let (sub_key, value) = self.step()?;
            self.start = Bound::Excluded(sub_key.clone());
            if let Some(value) = value {
                return Some((sub_key, value));
            }
        }
    }
}
