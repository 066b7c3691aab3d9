//! All the tuples of a call at once.

use std::marker::PhantomData;

use super::{Buffers, field};
use crate::{Field, FieldValue, Input, Result, wit::types};

/// The tuples of one call, all from one input. See [`Bolt::before_batch`](crate::Bolt::before_batch).
pub struct Batch<'a, T> {
    fields: &'a [Field],
    batch: &'a types::Batch,
    tuples: PhantomData<T>,
}

impl<'a, T: Input<'a>> Batch<'a, T> {
    pub(crate) fn new(fields: &'a [Field], batch: &'a types::Batch) -> Self {
        Self { fields, batch, tuples: PhantomData }
    }

    /// How many tuples it has.
    pub fn len(&self) -> usize {
        self.batch.rows as usize
    }

    /// Whether it has no tuples.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The tuple in one row. The error is for JSON that does not fit its field.
    ///
    /// # Panics
    /// If there is no such row.
    #[inline]
    pub fn get(&self, row: usize) -> Result<T> {
        assert!(row < self.len(), "the batch has no such row");
        T::read_row(self.fields, &self.batch.columns, row)
    }

    /// Each tuple in turn.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Result<T>> {
        (0..self.len()).map(|row| self.get(row))
    }

    /// One field of every tuple.
    pub fn column<V: FieldValue<'a>>(&self, name: &str) -> Result<Column<'a, V>> {
        let buffers = &self.batch.columns[Field::find(self.fields, name, &field::<V>(""))?];
        Ok(Column { buffers, rows: self.len(), values: PhantomData })
    }
}

/// One field of every tuple in a [`Batch`], in Apache Arrow's layout except that a `bool` takes a byte.
pub struct Column<'a, V> {
    buffers: &'a Buffers,
    rows: usize,
    values: PhantomData<V>,
}

impl<'a, V: FieldValue<'a>> Column<'a, V> {
    /// Each value in turn. The error is for JSON that does not fit `V`.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Result<V>> {
        (0..self.rows).map(|row| V::read(self.buffers, row))
    }

    /// The values, end to end. Numbers are little-endian.
    pub fn data(&self) -> &'a [u8] {
        &self.buffers.data
    }

    /// For text, bytes and JSON, where each value starts in the data, and then where the last ends.
    pub fn offsets(&self) -> &'a [u32] {
        &self.buffers.offsets
    }

    /// One bit a row, least significant first, set where there is a value. Empty when no row is null.
    pub fn validity(&self) -> &'a [u8] {
        &self.buffers.validity
    }
}
