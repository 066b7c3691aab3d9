//! Reading and writing columns, in the layout that `wit/types.wit` describes. Every tuple passes through here.
//!
//! Writes are always inlined: each wasm call checks the stack and the deadline, which costs as much as a short emit.

use std::mem::{self, MaybeUninit};

use crate::{Field, FieldValue, Tuple, Type, wit::types};

/// A column as it crosses the sandbox wall.
pub type Buffers = types::Column;

impl Buffers {
    #[inline]
    pub(crate) fn is_null(&self, row: usize) -> bool {
        self.validity.get(row / 8).is_some_and(|bits| bits >> (row % 8) & 1 == 0)
    }

    #[inline]
    pub(crate) fn fixed<const WIDTH: usize>(&self, row: usize) -> [u8; WIDTH] {
        self.data.as_chunks().0[row]
    }

    #[inline]
    pub(crate) fn bytes(&self, row: usize) -> &[u8] {
        &self.data[self.offsets[row] as usize..self.offsets[row + 1] as usize]
    }

    #[inline]
    #[allow(unsafe_code, reason = "validating again what the host has validated would slow every tuple")]
    pub(crate) fn text(&self, row: usize) -> &str {
        // SAFETY: Columns come only from the host, which gives UTF-8 in every row of a `text` or `json` column.
        // A column is read as the type that the plugin described, or one that was checked against the task's.
        unsafe { str::from_utf8_unchecked(self.bytes(row)) }
    }
}

/// A column being written. Each `push` returns about how many bytes it added.
pub struct ColumnBuilder {
    width: Option<usize>,
    offsets: Vec<u32>,
    data: Vec<u8>,
    /// Rows, rather than a bitmap, so that a value that is not null costs nothing here.
    nulls: Vec<u32>,
    /// How long `offsets` and `data` were when last taken: a good guess at the next call's needs.
    last_lengths: (usize, usize),
}

impl ColumnBuilder {
    pub(crate) fn new(ty: Type) -> Self {
        let width = ty.width();
        Self { width, offsets: first_offsets(width), data: Vec::new(), nulls: Vec::new(), last_lengths: (0, 0) }
    }

    /// A whole column at once.
    pub(crate) fn collect<'a, 'v, V: FieldValue<'a> + 'v>(values: impl IntoIterator<Item = Option<&'v V>>) -> Buffers {
        let mut column = Self::new(V::TYPE);
        for value in values {
            match value {
                Some(value) => value.write(&mut column),
                None => column.push_null(),
            };
        }
        column.take()
    }

    pub(crate) fn len(&self) -> usize {
        self.width.map_or_else(|| self.offsets.len() - 1, |width| self.data.len() / width)
    }

    #[inline(always)]
    pub(crate) fn push_fixed<const WIDTH: usize>(&mut self, value: [u8; WIDTH]) -> usize {
        self.data.extend(value);
        WIDTH
    }

    #[inline(always)]
    pub(crate) fn push_bytes(&mut self, value: &[u8]) -> usize {
        append(&mut self.data, value);
        self.offsets.push(self.data.len() as u32);
        value.len() + size_of::<u32>()
    }

    /// Adds a value of variable width that `write` appends to the data.
    pub(crate) fn push_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> usize {
        let start = self.data.len();
        write(&mut self.data);
        self.offsets.push(self.data.len() as u32);
        self.data.len() - start + size_of::<u32>()
    }

    pub(crate) fn push_null(&mut self) -> usize {
        self.nulls.push(self.len() as u32);
        match self.width {
            Some(1) => self.push_fixed([0]),
            Some(_) => self.push_fixed([0; 8]),
            None => self.push_bytes(&[]),
        }
    }

    pub(crate) fn truncate(&mut self, rows: usize) {
        self.offsets.truncate(rows + 1);
        self.data.truncate(self.width.map_or_else(|| self.offsets[rows] as usize, |width| rows * width));
        self.nulls.truncate(self.nulls.partition_point(|&row| (row as usize) < rows));
    }

    /// Makes room for as much as was last taken, so that the buffers seldom move.
    fn prepare(&mut self) {
        self.offsets.reserve(with_slack(self.last_lengths.0));
        self.data.reserve(with_slack(self.last_lengths.1));
    }

    pub(crate) fn take(&mut self) -> Buffers {
        let mut validity = if self.nulls.is_empty() { Vec::new() } else { vec![0xFF; self.len().div_ceil(8)] };
        for row in self.nulls.drain(..) {
            validity[row as usize / 8] &= !(1 << (row % 8));
        }
        self.last_lengths = (self.offsets.len(), self.data.len());
        let offsets = mem::replace(&mut self.offsets, first_offsets(self.width));
        Buffers { validity, offsets, data: mem::take(&mut self.data) }
    }
}

fn first_offsets(width: Option<usize>) -> Vec<u32> {
    if width.is_some() { Vec::new() } else { vec![0] }
}

/// Capped, so that one huge call does not make the next one ask for as much memory.
fn with_slack(length: usize) -> usize {
    (length + length / 8).min(1 << 20)
}

/// `extend_from_slice` becomes `memory.copy`, which is a call out of wasm. Most values are short
/// enough for two loads and two stores that overlap.
#[inline(always)]
#[allow(unsafe_code, reason = "the safe way would first fill the room with zeros")]
fn append(data: &mut Vec<u8>, value: &[u8]) {
    let length = value.len();
    data.reserve(length);
    let room = &mut data.spare_capacity_mut()[..length];
    match length {
        0 => {}
        1..4 => [0, length / 2, length - 1].into_iter().for_each(|at| room[at] = MaybeUninit::new(value[at])),
        4..8 => copy_ends::<4>(room, value),
        8..16 => copy_ends::<8>(room, value),
        16..=32 => copy_ends::<16>(room, value),
        _ => _ = room.write_copy_of_slice(value),
    }
    // SAFETY: Every arm has written all of `room`, which is the next `length` bytes of the capacity.
    unsafe { data.set_len(data.len() + length) }
}

/// Copies all of a value that has from `HALF` to twice `HALF` bytes.
#[inline(always)]
fn copy_ends<const HALF: usize>(room: &mut [MaybeUninit<u8>], value: &[u8]) {
    let last = value.len() - HALF;
    room[..HALF].write_copy_of_slice(&value[..HALF]);
    room[last..][..HALF].write_copy_of_slice(&value[last..][..HALF]);
}

/// The columns of some tuples being written. Whoever writes them counts the rows.
pub struct BatchBuilder {
    columns: Box<[ColumnBuilder]>,
    last_rows: usize,
}

impl BatchBuilder {
    pub fn new(fields: &[Field]) -> Self {
        Self { columns: fields.iter().map(|field| ColumnBuilder::new(field.ty())).collect(), last_rows: 0 }
    }

    #[inline(always)]
    pub fn push<'a>(&mut self, tuple: &impl Tuple<'a>) -> usize {
        tuple.write(&mut self.columns)
    }

    /// Makes room for a batch like the last, and returns how many rows that is.
    pub fn prepare(&mut self) -> usize {
        self.columns.iter_mut().for_each(ColumnBuilder::prepare);
        with_slack(self.last_rows)
    }

    pub fn truncate(&mut self, rows: usize) {
        self.columns.iter_mut().for_each(|column| column.truncate(rows));
    }

    pub fn take(&mut self, rows: usize) -> types::Batch {
        self.last_rows = rows;
        types::Batch { rows: rows as u32, columns: self.columns.iter_mut().map(ColumnBuilder::take).collect() }
    }
}
