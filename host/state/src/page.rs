//! Every read that could be large comes in pages, bounded in rows and in bytes.

use std::ops::ControlFlow;

use arashi_model::{Column, Entries, Type};

/// A page ends with the row that takes it past this size.
pub const PAGE_BYTES: usize = 8 << 20;

/// The room that is left on a page. There is always room for a first row.
#[derive(Clone, Copy)]
pub struct Room {
    rows: usize,
    bytes: usize,
}

impl Room {
    pub fn new(rows: usize) -> Self {
        Self { rows: rows.max(1), bytes: PAGE_BYTES }
    }

    pub fn is_full(self) -> bool {
        self.rows == 0 || self.bytes == 0
    }

    /// Takes the room for one row, unless the page is full.
    pub fn take(&mut self, bytes: usize) -> ControlFlow<()> {
        if self.is_full() {
            return ControlFlow::Break(());
        }
        // Even an empty row has an offset.
        *self = Self { rows: self.rows - 1, bytes: self.bytes.saturating_sub(bytes + size_of::<u32>()) };
        ControlFlow::Continue(())
    }
}

/// Gathers a page of one map.
pub struct EntriesPage {
    room: Room,
    pub entries: Entries,
}

impl EntriesPage {
    pub fn new(ty: Type, limit: usize) -> Self {
        let entries = Entries { sub_keys: Column::new(Type::Bytes), values: Column::new(ty), more: false };
        Self { room: Room::new(limit), entries }
    }

    pub fn offer(&mut self, sub_key: &[u8], cell: &[u8]) -> ControlFlow<()> {
        self.entries.more = self.room.is_full();
        self.room.take(sub_key.len() + cell.len())?;
        self.entries.sub_keys.push_cell(Some(sub_key));
        self.entries.values.push_cell(Some(cell));
        ControlFlow::Continue(())
    }
}
