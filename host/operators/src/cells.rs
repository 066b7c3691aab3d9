//! Values packed into bytes, for accumulators and for the tuples that windows keep.
//!
//! This is part of the stored format. Each value is a LEB128 number, 0 for null and otherwise its
//! length plus one, and then the bytes that [`Column::cell`] gives.

use arashi_model::{Batch, Column, Type};
use smallvec::SmallVec;

/// Enough for an accumulator of a few numbers, so that most buffers never have to grow.
pub const USUAL_BYTES: usize = 48;

/// One value on its own. Most accumulators are small enough to need no allocation.
pub type Cell = SmallVec<[u8; 32]>;

pub fn pack(out: &mut Vec<u8>, cell: Option<&[u8]>) {
    let mut header = cell.map_or(0, |cell| cell.len() + 1);
    while header >= 0x80 {
        out.push(header as u8 | 0x80);
        header >>= 7;
    }
    out.push(header as u8);
    out.extend_from_slice(cell.unwrap_or_default());
}

pub fn pack_row(out: &mut Vec<u8>, batch: &Batch, row: usize) {
    batch.columns.iter().for_each(|column| pack(out, column.cell(row)));
}

/// Takes the first value off `packed`. Past its end, values are null.
fn unpack<'a>(packed: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (mut header, mut shift) = (0, 0);
    loop {
        let byte = *packed.split_off_first()?;
        header |= usize::from(byte & 0x7F) << shift;
        shift = (shift + 7) % usize::BITS;
        if byte < 0x80 {
            return packed.split_off(..header.checked_sub(1)?);
        }
    }
}

/// A restored backup can hold any bytes, so a value of the wrong width is null.
#[inline]
pub fn push(column: &mut Column, cell: Option<&[u8]>) {
    let width = column.ty().width();
    column.push_cell(cell.filter(|cell| width.is_none_or(|width| cell.len() == width)));
}

/// Moves the first row of `packed` to the end of `columns`.
pub fn unpack_row(packed: &mut &[u8], columns: &mut [Column]) {
    columns.iter_mut().for_each(|column| push(column, unpack(packed)));
}

/// Adds all the rows of `packed` to `columns`, of which there must be at least one.
pub fn unpack_rows(mut packed: &[u8], columns: &mut [Column]) {
    while !packed.is_empty() {
        unpack_row(&mut packed, columns);
    }
}

/// The values of a column, to be changed one by one.
pub fn split(column: &Column) -> Vec<Option<Cell>> {
    (0..column.len()).map(|row| column.cell(row).map(Cell::from_slice)).collect()
}

pub fn column<'a>(ty: Type, cells: impl IntoIterator<Item = Option<&'a [u8]>>) -> Column {
    let cells = cells.into_iter();
    let rows = cells.size_hint().0;
    let mut column = Column::with_capacity(ty, rows, rows * USUAL_BYTES);
    cells.for_each(|cell| push(&mut column, cell));
    column
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_unpack() {
        let mut columns = [Column::new(Type::Int), Column::new(Type::Bool)];
        unpack_rows(&[&[3, 7, 7, 1][..], &[0xFF; 30], &[0]].concat(), &mut columns);
        assert!(columns.iter().all(|column| column.len() == 2 && column.is_null(0) && column.is_null(1)));
        assert!(column(Type::Float, [Some(&[1][..])]).is_null(0));
    }
}
