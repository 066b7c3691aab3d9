//! Columns that are filled a record at a time. A record adds a whole row, or nothing.

use arashi_model::Column;

use super::{
    InputFormat, Layout,
    csv::{Cells, Heading, Table},
    json::{Finds, Refusal, Shape},
};

const FULL_CELLS: usize = 1 << 20;

pub struct Rows {
    pub(super) format: InputFormat,
    columns: Vec<Column>,
    rows: usize,
    finds: Finds,
    cells: Option<Box<Cells>>,
}

impl Rows {
    /// `plain_bytes` is room for the values of `lines` or `bytes`.
    pub(super) fn new(format: InputFormat, capacity: usize, plain_bytes: usize) -> Self {
        let capacity = capacity.min(FULL_CELLS / format.fields.len());
        let bytes = if matches!(*format.layout, Layout::Plain) { plain_bytes } else { capacity * 8 };
        let columns = format.fields.iter().map(|field| Column::with_capacity(field.ty, capacity, bytes)).collect();
        Self { format, columns, rows: 0, finds: Finds::default(), cells: None }
    }

    pub fn len(&self) -> usize {
        self.rows
    }

    /// Whether it has cells enough for one poll.
    pub fn is_full(&self) -> bool {
        self.rows * self.columns.len() >= FULL_CELLS
    }

    pub fn into_columns(self) -> Vec<Column> {
        self.columns
    }

    pub(super) fn cells(&mut self) -> &mut Cells {
        self.cells.get_or_insert_default()
    }

    /// Like the other ways to push, it says whether the record was a row: a blank one is not.
    #[inline]
    pub(super) fn push_plain(&mut self, value: Option<&[u8]>) -> bool {
        self.columns.iter_mut().for_each(|column| column.push_cell(value));
        self.rows += 1;
        true
    }

    /// An object that `is_alone` is not in an array, and may be a wrapper around one.
    #[inline]
    pub(super) fn push_object(&mut self, shape: &Shape, json: &str, is_alone: bool) -> Result<bool, Refusal> {
        let pushed = shape.push(json, is_alone, &mut self.finds, &mut self.columns);
        self.settle(pushed)
    }

    pub(super) fn push_cells(&mut self, table: &Table, heading: &Heading, record: &str) -> Result<bool, String> {
        let pushed = table.push(heading, record, self.cells.get_or_insert_default(), &mut self.columns);
        self.settle(pushed)
    }

    #[inline]
    fn settle<E>(&mut self, pushed: Result<bool, E>) -> Result<bool, E> {
        match pushed {
            Ok(true) => self.rows += 1,
            _ => self.columns.iter_mut().for_each(|column| column.truncate(self.rows)),
        }
        pushed
    }
}
