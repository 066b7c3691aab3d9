//! One key's panes and tuples.
//!
//! The panes are in pages that cover all time between them. The newest page is part of the key's value, which every call
//! loads anyway, so a key with few panes never touches a map. The others are entries, each under the last start that
//! it covers, and are read when they are needed. Panes leave from the front only.

use std::ops::{Bound, Range};

use arashi_model::{Fault, Keyed, TaskState, Type, Value, key};
use smallvec::{SmallVec, smallvec};

use super::{
    page::{ENTRY_BYTES, Page, Pane},
    stored::{Stored, damaged, take},
};

/// How far the maps come after a window's first state.
pub const PAGES: usize = 1;
pub const TUPLES: usize = 2;

const CHUNKS_PER_READ: usize = 1024;

/// A call that goes on reading a key's pages reads ever more at a time, until that is this much.
const READ_AHEAD_BYTES: usize = 8 << 10;

pub struct Write {
    pub map: usize,
    pub sub_key: Vec<u8>,
    pub value: Option<Vec<u8>>,
}

/// Panes are read with this call's changes, and tuples without.
pub struct Shelf<'a> {
    state: &'a dyn TaskState,
    first_state: usize,
    key: &'a [u8],
    /// Those that have been read, in order. The newest always has.
    pages: SmallVec<[Page; 1]>,
    /// A start that the first page covers, mostly its last. Earlier ones belong to that page too.
    front: i64,
    pages_per_read: usize,
    writes: Vec<Write>,
    /// How much it has read and written.
    pub work: usize,
}

impl<'a> Shelf<'a> {
    /// `stored` is what [`Shelf::save`] gave.
    pub fn open(keyed: Keyed<'a>, first_state: usize, key: u32, stored: Option<&[u8]>) -> Result<Self, Fault> {
        let (front, newest) = match stored {
            Some(mut stored) => (take(&mut stored)?, Page::read(i64::MAX, stored)?),
            None => (i64::MIN, Page::of_all_time()),
        };
        let (state, key) = (keyed.state.as_ref(), keyed.keys.distinct.raw(key as usize));
        Ok(Self {
            state,
            first_state,
            key,
            pages: smallvec![newest],
            front,
            pages_per_read: 1,
            writes: Vec::new(),
            work: 0,
        })
    }

    /// Appends what goes into the key's value, and gives the writes to its maps.
    pub fn save(&mut self, value: &mut Vec<u8>) -> Vec<Write> {
        for page in self.pages.iter_mut().filter(|page| page.is_changed) {
            let earlier = page.split();
            if let Some(first) = earlier.first().filter(|first| first.from <= self.front) {
                self.front = first.through;
            }
            for page in earlier.iter().chain([&*page]).filter(|page| !page.is_newest()) {
                let mut bytes = Vec::new();
                page.write(&mut bytes);
                self.writes.push(Write { map: PAGES, sub_key: page_key(page.through), value: Some(bytes) });
            }
        }
        self.front.write(value);
        self.pages[self.pages.len() - 1].write(value);
        std::mem::take(&mut self.writes)
    }

    /// Where the page that covers `start` is in `pages`.
    #[inline]
    fn page_of(&mut self, start: i64) -> Result<usize, Fault> {
        let start = start.max(self.front);
        let index = self.pages.partition_point(|page| page.through < start);
        if start < self.pages[index].from {
            let pages = self.fetch(start..self.pages[index].from)?;
            let first = pages.first().filter(|page| page.from <= start).ok_or_else(|| damaged("a page is missing"))?;
            if start == self.front {
                self.front = first.through;
            }
            self.work += pages.iter().map(Page::size).sum::<usize>();
            self.pages.insert_many(index, pages);
        }
        Ok(index)
    }

    /// Reads the first of the pages that end in a range.
    fn fetch(&mut self, ends: Range<i64>) -> Result<Vec<Page>, Fault> {
        let (map, from) = (self.first_state + PAGES, page_key(ends.start));
        // Reading an entry is much cheaper than reading a range.
        if (ends.start == self.front || ends.start + 1 == ends.end)
            && let Some(stored) = self.state.entry(map, self.key, &from)?
        {
            return Ok(vec![Page::read(ends.start, &stored)?]);
        }
        let range = (Bound::Included(&from[..]), Bound::Excluded(&page_key(ends.end)[..]));
        let found = self.state.entries(map, self.key, range, self.pages_per_read)?;
        if found.more && found.values.bytes() < READ_AHEAD_BYTES {
            self.pages_per_read *= 4;
        }
        let ends = key::decode(&found.sub_keys, &[Type::Int]);
        let read = |row| {
            Page::read(ends.columns[0].int(row).ok_or_else(|| damaged("a page has no end"))?, found.values.raw(row))
        };
        (0..ends.rows).map(read).collect()
    }

    pub fn pane(&mut self, start: i64) -> Result<Option<&Pane>, Fault> {
        let index = self.page_of(start)?;
        let page = &self.pages[index];
        Ok(page.panes.get(page.place_of(start)).filter(|pane| pane.start == start))
    }

    /// The first pane that starts in a range.
    #[inline]
    pub fn first_in(&mut self, mut starts: Range<i64>) -> Result<Option<&Pane>, Fault> {
        while !starts.is_empty() {
            let index = self.page_of(starts.start)?;
            let at = self.pages[index].place_of(starts.start);
            if at < self.pages[index].panes.len() {
                return Ok(Some(&self.pages[index].panes[at]).filter(|pane| pane.start < starts.end));
            }
            starts.start = self.pages[index].through.saturating_add(1);
        }
        Ok(None)
    }

    pub fn first(&mut self) -> Result<Option<&Pane>, Fault> {
        self.first_in(i64::MIN..i64::MAX)
    }

    /// The last pane that starts before `end`.
    pub fn last_before(&mut self, mut end: i64) -> Result<Option<&Pane>, Fault> {
        loop {
            let index = self.page_of(end.saturating_sub(1))?;
            if let Some(at) = self.pages[index].place_of(end).checked_sub(1) {
                return Ok(Some(&self.pages[index].panes[at]));
            }
            end = self.pages[index].from;
            if end <= self.front {
                return Ok(None);
            }
        }
    }

    pub fn put(&mut self, pane: Pane) -> Result<(), Fault> {
        let index = self.page_of(pane.start)?;
        let page = &mut self.pages[index];
        (page.from, page.is_changed) = (page.from.min(pane.start), true);
        self.work += pane.size();
        let at = page.place_of(pane.start);
        match page.panes.get_mut(at) {
            Some(old) if old.start == pane.start => *old = pane,
            _ => page.panes.insert(at, pane),
        }
        Ok(())
    }

    /// Removes the first pane if it starts before `end`, and leaves its tuples.
    #[inline]
    pub fn take_first_before(&mut self, end: i64) -> Result<Option<Pane>, Fault> {
        let index = self.page_of(i64::MIN)?;
        let page = &mut self.pages[index];
        if page.panes.first().is_none_or(|pane| pane.start >= end) {
            return Ok(None);
        }
        page.is_changed = true;
        let pane = page.panes.remove(0);
        if page.panes.is_empty() && !page.is_newest() {
            let through = self.pages.remove(index).through;
            self.front = through + 1;
            self.write(PAGES, page_key(through), None);
        }
        Ok(Some(pane))
    }

    /// Shows `visit` the sub-key and the packed tuples of each chunk of the panes that start in a range.
    pub fn chunks(
        &mut self,
        starts: Range<i64>,
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let (mut from, to) = (Bound::Included(chunk_key(starts.start, 0)), chunk_key(starts.end, 0));
        loop {
            let range = (from.as_ref().map(Vec::as_slice), Bound::Excluded(&to[..]));
            let page = self.state.entries(self.first_state + TUPLES, self.key, range, CHUNKS_PER_READ)?;
            self.work += ENTRY_BYTES;
            (0..page.values.len()).try_for_each(|row| visit(page.sub_keys.raw(row), page.values.raw(row)))?;
            if !page.more {
                return Ok(());
            }
            from = Bound::Excluded(page.sub_keys.raw(page.sub_keys.len() - 1).to_vec());
        }
    }

    pub fn add_chunk(&mut self, pane: &mut Pane, chunk: Vec<u8>) {
        pane.bytes += ENTRY_BYTES + chunk.len();
        self.write(TUPLES, chunk_key(pane.start, pane.chunks), Some(chunk));
        pane.chunks += 1;
    }

    pub fn remove_tuples(&mut self, pane: &Pane) {
        (0..pane.chunks).for_each(|chunk| self.remove_chunk(chunk_key(pane.start, chunk)));
    }

    pub fn remove_chunk(&mut self, sub_key: Vec<u8>) {
        self.write(TUPLES, sub_key, None);
    }

    fn write(&mut self, map: usize, sub_key: Vec<u8>, value: Option<Vec<u8>>) {
        self.work += ENTRY_BYTES + value.as_ref().map_or(0, Vec::len);
        self.writes.push(Write { map, sub_key, value });
    }
}

fn canonical(value: Value<'_>) -> Vec<u8> {
    let mut encoded = Vec::with_capacity(16);
    key::encode_values([value], &mut encoded);
    encoded
}

fn page_key(through: i64) -> Vec<u8> {
    canonical(Value::Int(through))
}

fn chunk_key(start: i64, chunk: usize) -> Vec<u8> {
    let mut bytes = page_key(start);
    bytes.extend((chunk as u32).to_be_bytes());
    canonical(Value::Bytes(&bytes))
}
