//! One key's panes and tuples, as they are stored.

use std::{
    collections::BTreeMap,
    fmt::Display,
    ops::{Bound, Range},
};

use arashi_model::{Column, Fault, Keyed, MapWrites, TaskState, Type, Value, Writes, key};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::fetched::Fetched;
use crate::{cells::USUAL_BYTES, limit::MAX_OUTPUT_BYTES};

/// How far the maps come after a window's first state.
const PANES: usize = 1;
const TUPLES: usize = 2;

const CHUNKS_PER_READ: usize = 1024;

/// Charged for each stored entry on top of its value.
pub const ENTRY_BYTES: usize = 64;

/// Part of the stored format.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pane {
    pub start: i64,
    /// The times of its earliest and latest tuples.
    pub first: i64,
    pub last: i64,
    #[serde(with = "serde_bytes")]
    pub accumulator: Option<Vec<u8>>,
    /// Its tuples are in so many entries of this size in all, so that adding some rewrites none.
    pub chunks: u32,
    pub bytes: usize,
}

impl Pane {
    pub fn empty(start: i64) -> Self {
        Self { start, first: i64::MAX, last: i64::MIN, accumulator: None, chunks: 0, bytes: 0 }
    }

    /// A restored backup can hold any bytes, and loops go by these fields.
    fn read(sub_key: &[u8], stored: &[u8]) -> Result<Self, Fault> {
        let pane: Self = decode(stored)?;
        let fits = pane.bytes <= MAX_OUTPUT_BYTES && pane.chunks as usize <= pane.bytes / ENTRY_BYTES;
        if fits && pane_key(pane.start) == sub_key { Ok(pane) } else { Err(damaged("a pane makes no sense")) }
    }

    pub fn size(&self) -> usize {
        ENTRY_BYTES + self.accumulator.as_ref().map_or(0, Vec::len)
    }
}

pub struct Write {
    map: usize,
    key: u32,
    sub_key: Vec<u8>,
    value: Option<Vec<u8>>,
}

/// Reads give the panes that the call began with, but with the values that it has put since.
pub struct Shelf<'a> {
    state: &'a dyn TaskState,
    first_state: usize,
    key: u32,
    key_bytes: &'a [u8],
    /// No pane starts after this.
    pub newest: i64,
    /// How many more panes than it is asked for a read fetches, for the windows that this call will close next.
    pub read_ahead: usize,
    fetched: Fetched,
    rewritten: BTreeMap<i64, Pane>,
    pub writes: Vec<Write>,
    /// How much it has read and written.
    pub work: usize,
}

impl<'a> Shelf<'a> {
    pub fn new(keyed: Keyed<'a>, first_state: usize, key: u32) -> Self {
        let (state, key_bytes) = (keyed.state.as_ref(), keyed.keys.distinct.raw(key as usize));
        Self {
            state,
            first_state,
            key,
            key_bytes,
            newest: i64::MAX,
            read_ahead: 0,
            fetched: Fetched::default(),
            rewritten: BTreeMap::new(),
            writes: Vec::new(),
            work: 0,
        }
    }

    pub fn pane(&self, start: i64) -> Result<Option<Pane>, Fault> {
        let sub_key = pane_key(start);
        let stored = self.state.entry(self.first_state + PANES, self.key_bytes, &sub_key)?;
        stored.map(|stored| Pane::read(&sub_key, &stored)).transpose()
    }

    /// Some of the first panes that start in a range, and where to go on if there may be more.
    pub fn page(&mut self, starts: Range<i64>, limit: usize) -> Result<(Vec<Pane>, Option<i64>), Fault> {
        if starts.is_empty() || starts.start > self.newest {
            return Ok((Vec::new(), None));
        }
        let known_until = match self.fetched.known_until(starts.start) {
            Some(until) => until,
            None => self.fetch(starts.start, limit + self.read_ahead)?,
        };
        let known = self.fetched.panes(starts.start..starts.end.min(known_until)).take(limit);
        let panes: Vec<_> = known.map(|pane| self.rewritten.get(&pane.start).unwrap_or(pane).clone()).collect();
        let next = panes.get(limit - 1).map_or(known_until, |last| last.start + 1);
        Ok((panes, Some(next).filter(|next| starts.contains(next))))
    }

    /// Reads panes from the store, and says how far they reach.
    fn fetch(&mut self, from: i64, limit: usize) -> Result<i64, Fault> {
        // Many keys have one pane, and reading an entry is much cheaper than reading a range.
        let (panes, more) = if from == self.newest {
            (Vec::from_iter(self.pane(from)?), false)
        } else {
            let (from, to) = (pane_key(from), pane_key(self.newest));
            let range = (Bound::Included(&from[..]), Bound::Included(&to[..]));
            let page = self.state.entries(self.first_state + PANES, self.key_bytes, range, limit)?;
            let panes = (0..page.values.len()).map(|row| Pane::read(page.sub_keys.raw(row), page.values.raw(row)));
            (panes.collect::<Result<_, _>>()?, page.more)
        };
        self.work += panes.iter().map(Pane::size).sum::<usize>();
        let until = panes.last().filter(|_| more).map_or(i64::MAX, |last| last.start + 1);
        Ok(self.fetched.add(from..until, panes))
    }

    /// The first `count` panes that start in a range, or all of them if there are fewer.
    pub fn first(&mut self, starts: Range<i64>, count: usize) -> Result<Vec<Pane>, Fault> {
        let (mut panes, mut next) = (Vec::new(), Some(starts.start));
        while let Some(from) = next.filter(|_| panes.len() < count) {
            let page;
            (page, next) = self.page(from..starts.end, count - panes.len())?;
            panes.extend(page);
        }
        Ok(panes)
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
            let page = self.state.entries(self.first_state + TUPLES, self.key_bytes, range, CHUNKS_PER_READ)?;
            self.work += ENTRY_BYTES + page.values.bytes();
            (0..page.values.len()).try_for_each(|row| visit(page.sub_keys.raw(row), page.values.raw(row)))?;
            if !page.more {
                return Ok(());
            }
            from = Bound::Excluded(page.sub_keys.raw(page.sub_keys.len() - 1).to_vec());
        }
    }

    pub fn put(&mut self, pane: &Pane) -> Result<(), Fault> {
        self.write(PANES, pane_key(pane.start), Some(encode(pane)?));
        Ok(())
    }

    /// As `put`, for a pane that this call may read again.
    pub fn rewrite(&mut self, pane: Pane) -> Result<(), Fault> {
        self.put(&pane)?;
        self.rewritten.insert(pane.start, pane);
        Ok(())
    }

    pub fn add_chunk(&mut self, pane: &mut Pane, chunk: Vec<u8>) {
        pane.bytes += ENTRY_BYTES + chunk.len();
        self.write(TUPLES, chunk_key(pane.start, pane.chunks), Some(chunk));
        pane.chunks += 1;
    }

    /// Leaves its tuples.
    pub fn remove_pane(&mut self, pane: &Pane) {
        self.write(PANES, pane_key(pane.start), None);
    }

    pub fn remove_tuples(&mut self, pane: &Pane) {
        (0..pane.chunks).for_each(|chunk| self.remove_chunk(chunk_key(pane.start, chunk)));
    }

    pub fn remove_chunk(&mut self, sub_key: Vec<u8>) {
        self.write(TUPLES, sub_key, None);
    }

    fn write(&mut self, map: usize, sub_key: Vec<u8>, value: Option<Vec<u8>>) {
        self.work += ENTRY_BYTES + value.as_ref().map_or(0, Vec::len);
        self.writes.push(Write { map, key: self.key, sub_key, value });
    }
}

pub fn gather(first_state: usize, shelved: impl IntoIterator<Item = Write>, writes: &mut Writes) {
    let mut maps = [PANES, TUPLES].map(|map| MapWrites {
        state: first_state + map,
        cleared: Vec::new(),
        keys: Vec::new(),
        sub_keys: Column::new(Type::Bytes),
        values: Column::new(Type::Bytes),
    });
    for write in shelved {
        let map = &mut maps[write.map - PANES];
        map.keys.push(write.key);
        map.sub_keys.push_cell(Some(&write.sub_key));
        map.values.push_cell(write.value.as_deref());
    }
    writes.maps.extend(maps.into_iter().filter(|map| !map.keys.is_empty()));
}

fn canonical(value: Value<'_>) -> Vec<u8> {
    let mut encoded = Vec::with_capacity(16);
    key::encode_values([value], &mut encoded);
    encoded
}

fn pane_key(start: i64) -> Vec<u8> {
    canonical(Value::Int(start))
}

fn chunk_key(start: i64, chunk: u32) -> Vec<u8> {
    let mut bytes = pane_key(start);
    bytes.extend(chunk.to_be_bytes());
    canonical(Value::Bytes(&bytes))
}

pub fn encode(value: &impl Serialize) -> Result<Vec<u8>, Fault> {
    postcard::to_extend(value, Vec::with_capacity(2 * USUAL_BYTES))
        .map_err(|error| Fault::fatal(format!("a window's state cannot be written: {error}")))
}

pub fn decode<T: DeserializeOwned>(stored: &[u8]) -> Result<T, Fault> {
    postcard::from_bytes(stored).map_err(damaged)
}

pub fn damaged(cause: impl Display) -> Fault {
    Fault::fatal(format!("a window's stored state is damaged: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pane_that_could_not_have_been_written_is_refused() {
        let is_read = |pane: Pane| Pane::read(&pane_key(7), &encode(&pane).unwrap()).is_ok();
        assert!(is_read(Pane { chunks: 2, bytes: 2 * ENTRY_BYTES + 2, ..Pane::empty(7) }));
        assert!(!is_read(Pane::empty(6)));
        assert!(!is_read(Pane { chunks: u32::MAX, ..Pane::empty(7) }));
        assert!(!is_read(Pane { chunks: u32::MAX, bytes: usize::MAX, ..Pane::empty(7) }));
    }
}
