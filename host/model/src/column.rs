//! The values of one field, in the buffers that cross the sandbox wall.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Type, Value};

/// Short values are copied as one block of this size, which is much faster than an exact copy.
const BLOCK: usize = 16;

/// A column in Arrow's layout, and its own builder. `wit/types.wit` describes the buffers.
///
/// Offsets have 32 bits: whoever multiplies rows checks [`Column::bytes_of`] first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    ty: Type,
    rows: usize,
    #[serde(with = "serde_bytes")]
    validity: Vec<u8>,
    offsets: Vec<u32>,
    #[serde(with = "serde_bytes")]
    data: Vec<u8>,
}

#[derive(Clone, Debug, Default)]
pub struct Buffers {
    pub validity: Vec<u8>,
    pub offsets: Vec<u32>,
    pub data: Vec<u8>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum MalformedColumn {
    #[error("its {buffer} buffer has length {found}, where {expected} was expected")]
    Length { buffer: &'static str, found: usize, expected: usize },
    #[error("its offsets do not rise from 0 to the length of its data")]
    Offsets,
    #[error("it has a null, but is not declared nullable")]
    Null,
    #[error("it has a bool that is neither 0 nor 1")]
    Bool,
    #[error("its text is not UTF-8")]
    Utf8,
    #[error("row {0} is not valid JSON")]
    Json(usize),
}

impl Column {
    pub fn new(ty: Type) -> Self {
        Self::with_capacity(ty, 0, 0)
    }

    /// `bytes` matters only for the types without a fixed width.
    pub fn with_capacity(ty: Type, rows: usize, bytes: usize) -> Self {
        let mut offsets = Vec::new();
        if ty.width().is_none() {
            offsets.reserve(rows + 1);
            offsets.push(0);
        }
        let data = Vec::with_capacity(ty.width().map_or(bytes, |width| width * rows));
        Self { ty, rows: 0, validity: Vec::new(), offsets, data }
    }

    pub fn nulls(ty: Type, rows: usize) -> Self {
        let offsets = if ty.width().is_none() { vec![0; rows + 1] } else { Vec::new() };
        Self { ty, rows, validity: vec![0; rows.div_ceil(8)], offsets, data: vec![0; ty.width().unwrap_or(0) * rows] }
    }

    /// A column of `int` or `timestamp`.
    pub fn from_ints(ty: Type, values: impl IntoIterator<Item = i64>) -> Self {
        let data = values.into_iter().map(i64::to_le_bytes).collect::<Vec<_>>().into_flattened();
        Self { ty, rows: data.len() / 8, validity: Vec::new(), offsets: Vec::new(), data }
    }

    /// A column of `bytes`, eight in each row.
    pub(crate) fn from_words(words: Vec<[u8; 8]>) -> Self {
        let (rows, offsets) = (words.len(), (0..words.len() as u32 + 1).map(|row| row * 8).collect());
        Self { ty: Type::Bytes, rows, validity: Vec::new(), offsets, data: words.into_flattened() }
    }

    pub fn from_values<'a>(ty: Type, values: impl IntoIterator<Item = Value<'a>>) -> Self {
        let mut column = Self::new(ty);
        values.into_iter().for_each(|value| column.push(value));
        column
    }

    /// Adopts buffers from anywhere, checking all that the other methods rely on.
    pub fn from_buffers(ty: Type, nullable: bool, rows: usize, buffers: Buffers) -> Result<Self, MalformedColumn> {
        let Buffers { validity, offsets, data } = buffers;
        let mut column = Self { ty, rows, validity, offsets, data };
        column.check_layout()?;
        if column.may_have_nulls() && !(0..rows).any(|row| column.is_null(row)) {
            column.validity = Vec::new();
        }
        if column.may_have_nulls() && !nullable {
            return Err(MalformedColumn::Null);
        }
        column.check_values()?;
        Ok(column)
    }

    /// For a column that was deserialised: whether it is all that the other methods rely on.
    pub fn is_sound(&self, nullable: bool) -> bool {
        self.rows <= u32::MAX as usize
            && self.check_layout().is_ok()
            && (nullable || !self.may_have_nulls() || !(0..self.rows).any(|row| self.is_null(row)))
            && self.check_values().is_ok()
    }

    fn check_layout(&self) -> Result<(), MalformedColumn> {
        let expect = |buffer, found, expected| match found == expected {
            true => Ok(()),
            false => Err(MalformedColumn::Length { buffer, found, expected }),
        };
        if self.may_have_nulls() {
            expect("validity", self.validity.len(), self.rows.div_ceil(8))?;
        }
        if let Some(width) = self.ty.width() {
            expect("offsets", self.offsets.len(), 0)?;
            return expect("data", self.data.len(), self.rows * width);
        }
        expect("offsets", self.offsets.len(), self.rows + 1)?;
        // No early exit, so that the loop is vectorised.
        let rising = self.offsets.iter().zip(&self.offsets[1..]).fold(true, |rising, (a, b)| rising & (a <= b));
        if !rising || self.offsets[0] != 0 || self.offsets[self.rows] as usize != self.data.len() {
            return Err(MalformedColumn::Offsets);
        }
        Ok(())
    }

    fn check_values(&self) -> Result<(), MalformedColumn> {
        if self.ty == Type::Bool && self.data.iter().any(|&byte| byte > 1) {
            return Err(MalformedColumn::Bool);
        }
        if matches!(self.ty, Type::Text | Type::Json) && !self.data.is_ascii() {
            let text = simdutf8::basic::from_utf8(&self.data).map_err(|_| MalformedColumn::Utf8)?;
            if !self.offsets.iter().all(|&offset| text.is_char_boundary(offset as usize)) {
                return Err(MalformedColumn::Utf8);
            }
        }
        if self.ty == Type::Json {
            let is_broken = |cell| serde_json::from_slice::<serde::de::IgnoredAny>(cell).is_err();
            if let Some(row) = (0..self.rows).find(|&row| self.cell(row).is_some_and(is_broken)) {
                return Err(MalformedColumn::Json(row));
            }
        }
        Ok(())
    }

    pub fn into_buffers(self) -> Buffers {
        Buffers { validity: self.validity, offsets: self.offsets, data: self.data }
    }

    pub fn validity(&self) -> &[u8] {
        &self.validity
    }

    #[inline]
    pub fn offsets(&self) -> &[u32] {
        &self.offsets
    }

    #[inline]
    pub fn data(&self) -> &[u8] {
        &self.data
    }

    #[inline]
    pub fn ty(&self) -> Type {
        self.ty
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.rows
    }

    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    /// The memory that its buffers fill.
    pub fn bytes(&self) -> usize {
        self.validity.len() + self.offsets.len() * 4 + self.data.len()
    }

    /// About the memory that [`Column::take`] would need for these rows.
    pub fn bytes_of(&self, rows: &[u32]) -> usize {
        match self.ty.width() {
            Some(width) => width * rows.len(),
            None => rows.iter().map(|&row| self.span(row as usize).len() + 4).sum(),
        }
    }

    #[inline]
    pub fn may_have_nulls(&self) -> bool {
        !self.validity.is_empty()
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.validity.get(row / 8).is_some_and(|bits| bits & (1 << (row % 8)) == 0)
    }

    #[inline]
    fn span(&self, row: usize) -> Range<usize> {
        match self.ty.width() {
            Some(width) => row * width..(row + 1) * width,
            None => self.offsets[row] as usize..self.offsets[row + 1] as usize,
        }
    }

    /// A row's bytes, whether or not it is null.
    #[inline]
    pub fn raw(&self, row: usize) -> &[u8] {
        &self.data[self.span(row)]
    }

    /// A row's bytes, unless it is null.
    #[inline]
    pub fn cell(&self, row: usize) -> Option<&[u8]> {
        (!self.is_null(row)).then(|| self.raw(row))
    }

    /// A row of an `int` or `timestamp` column.
    #[inline]
    pub fn int(&self, row: usize) -> Option<i64> {
        (!self.is_null(row)).then(|| i64::from_le_bytes(self.data.as_chunks().0[row]))
    }

    #[inline]
    pub fn float(&self, row: usize) -> Option<f64> {
        self.int(row).map(|bits| f64::from_bits(bits as u64))
    }

    pub fn value(&self, row: usize) -> Value<'_> {
        let Some(cell) = self.cell(row) else { return Value::Null };
        let text = || str::from_utf8(cell).unwrap_or("\u{FFFD}");
        let int = || i64::from_le_bytes(self.data.as_chunks().0[row]);
        match self.ty {
            Type::Bool => Value::Bool(cell[0] != 0),
            Type::Int => Value::Int(int()),
            Type::Float => Value::Float(f64::from_bits(int() as u64)),
            Type::Text => Value::Text(text()),
            Type::Bytes => Value::Bytes(cell),
            Type::Timestamp => Value::Timestamp(int()),
            Type::Json => Value::Json(text()),
        }
    }

    /// Adds a row from the bytes that [`Column::cell`] would give.
    #[inline]
    pub fn push_cell(&mut self, cell: Option<&[u8]>) {
        if cell.is_none() || self.may_have_nulls() {
            self.set_validity(self.rows, cell.is_some());
        }
        match self.ty.width() {
            // A copy of a known length needs no call.
            Some(8) => self.data.extend_from_slice(&cell.unwrap_or(&[0; 8])[..8]),
            Some(width) => self.data.extend_from_slice(&cell.unwrap_or(&[0; 8])[..width]),
            None => {
                self.data.extend_from_slice(cell.unwrap_or_default());
                self.offsets.push(self.data.len() as u32);
            }
        }
        self.rows += 1;
    }

    /// Adds a value, which must be null or of the column's type.
    #[inline]
    pub fn push(&mut self, value: Value<'_>) {
        match value {
            Value::Null => self.push_cell(None),
            Value::Bool(value) => self.push_cell(Some(&[u8::from(value)])),
            Value::Int(value) | Value::Timestamp(value) => self.push_cell(Some(&value.to_le_bytes())),
            Value::Float(value) => self.push_cell(Some(&value.to_le_bytes())),
            Value::Text(text) | Value::Json(text) => self.push_cell(Some(text.as_bytes())),
            Value::Bytes(bytes) => self.push_cell(Some(bytes)),
        }
    }

    #[inline]
    fn set_validity(&mut self, row: usize, valid: bool) {
        if self.validity.len() <= row / 8 {
            self.validity.resize(row / 8 + 1, u8::MAX);
        }
        let bits = &mut self.validity[row / 8];
        *bits = *bits & !(1 << (row % 8)) | u8::from(valid) << (row % 8);
    }

    pub fn truncate(&mut self, rows: usize) {
        if rows < self.rows {
            self.data.truncate(self.span(rows).start);
            self.offsets.truncate(rows + 1);
            self.validity.truncate(rows.div_ceil(8));
            self.rows = rows;
        }
    }

    /// Adds a run of rows from a column of the same type.
    pub fn extend_from(&mut self, other: &Self, rows: Range<usize>) {
        if rows.is_empty() {
            return;
        }
        if self.may_have_nulls() || other.may_have_nulls() {
            self.extend_validity(&other.validity, rows.clone());
        }
        let bytes = other.span(rows.start).start..other.span(rows.end - 1).end;
        if self.ty.width().is_none() {
            let shift = (self.data.len() as u32).wrapping_sub(bytes.start as u32);
            self.offsets.extend(other.offsets[rows.start + 1..=rows.end].iter().map(|end| end.wrapping_add(shift)));
        }
        self.data.extend_from_slice(&other.data[bytes]);
        self.rows += rows.len();
    }

    /// Marks all the new rows as valid, and then copies their nulls eight at a time.
    fn extend_validity(&mut self, other: &[u8], rows: Range<usize>) {
        self.validity.resize((self.rows + rows.len()).div_ceil(8), u8::MAX);
        self.validity[self.rows / 8] |= u8::MAX << (self.rows % 8);
        let byte = |at: usize| other.get(at).copied().unwrap_or(u8::MAX);
        for (to, from) in (self.rows / 8..).zip(rows.clone().step_by(8)) {
            let nulls = !u16::from_le_bytes([byte(from / 8), byte(from / 8 + 1)]) >> (from % 8);
            let nulls = (nulls & ((1 << (rows.end - from).min(8)) - 1)) << (self.rows % 8);
            self.validity[to..].iter_mut().zip(nulls.to_le_bytes()).for_each(|(bits, nulls)| *bits &= !nulls);
        }
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        let mut slice = Self::new(self.ty);
        slice.extend_from(self, rows);
        slice
    }

    /// The given rows, in the given order.
    pub fn take(&self, rows: &[u32]) -> Self {
        let (offsets, data) = match self.ty.width() {
            None => self.take_spans(rows),
            Some(1) => (Vec::new(), rows.iter().map(|&row| self.data[row as usize]).collect()),
            Some(_) => {
                let cells = self.data.as_chunks::<8>().0;
                (Vec::new(), rows.iter().map(|&row| cells[row as usize]).collect::<Vec<_>>().into_flattened())
            }
        };
        let validity = if self.may_have_nulls() { self.take_validity(rows) } else { Vec::new() };
        Self { ty: self.ty, rows: rows.len(), validity, offsets, data }
    }

    /// Empty if none of the rows is null, which spares all that follow from looking.
    fn take_validity(&self, rows: &[u32]) -> Vec<u8> {
        let eight =
            |rows: &[u32]| rows.iter().rev().fold(0, |nulls, &row| nulls << 1 | u8::from(self.is_null(row as usize)));
        let validity: Vec<u8> = rows.chunks(8).map(|rows| !eight(rows)).collect();
        if validity.iter().all(|&bits| bits == u8::MAX) { Vec::new() } else { validity }
    }

    fn take_spans(&self, rows: &[u32]) -> (Vec<u32>, Vec<u8>) {
        let mut offsets = Vec::with_capacity(rows.len() + 1);
        let mut total = 0;
        offsets.push(0);
        offsets.extend(rows.iter().map(|&row| {
            total += self.offsets[row as usize + 1] - self.offsets[row as usize];
            total
        }));
        let mut data = vec![0; total as usize + BLOCK];
        for (&row, span) in rows.iter().zip(offsets.windows(2)) {
            let (from, to) = (&self.data[self.offsets[row as usize] as usize..], &mut data[span[0] as usize..]);
            let length = (span[1] - span[0]) as usize;
            // As arrays, or the compiler joins the two arms in one call of `memcpy`.
            match (from.first_chunk::<BLOCK>(), to.first_chunk_mut()) {
                (Some(block), Some(room)) if length <= BLOCK => *room = *block,
                _ => to[..length].copy_from_slice(&from[..length]),
            }
        }
        data.truncate(total as usize);
        (offsets, data)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nulls_are_copied_from_any_row_to_any_row() {
        let ints = |rows: i64, every: usize| {
            let value = |int| if int % every as i64 == 1 { Value::Null } else { Value::Int(int) };
            Column::from_values(Type::Int, (0..rows).map(value))
        };
        let cells = |column: &Column| (0..column.len()).map(|row| column.int(row)).collect::<Vec<_>>();
        for (kept, from, every) in (0..400).map(|case| (case % 10, case / 10 % 10, [1, 2, 3, 29][case / 100])) {
            let (mut column, other) = (ints(12, 3 - kept % 3), ints(40, every));
            column.truncate(kept);
            let expected = [&cells(&column)[..], &cells(&other)[from..31]].concat();
            column.extend_from(&other, from..31);
            assert!(cells(&column) == expected && column.is_sound(true));
            let backwards: Vec<_> = (0..column.len() as u32).rev().collect();
            assert!(cells(&column.take(&backwards)).iter().rev().eq(&expected));
        }
    }
}
