//! Writes a store out, a page at a time.

use std::{
    io::{self, Read},
    mem,
    ops::ControlFlow,
};

use arashi_model::Fault;
use xxhash_rust::xxh3::Xxh3;

use super::{CHECKSUM_BYTES, FORMAT, LENGTHS_BYTES, STAMP_PREFIX};
use crate::{
    Cursor, Snapshot,
    catalog::dropped,
    layout::{DROPPED, Owner},
};

/// A page ends with the entry that takes it past this size.
const PAGE_BYTES: usize = 256 << 10;

/// A store as of one commit. Reading it blocks on the disk.
pub struct Export {
    entries: Option<Entries>,
    page: io::Cursor<Vec<u8>>,
    checksum: Box<Xxh3>,
    /// A second pass over the entries, until it has given the size.
    size: parking_lot::Mutex<Size>,
}

enum Size {
    Uncounted(Entries),
    Counted(Result<u64, Fault>),
}

struct Entries {
    cursor: Box<dyn Cursor>,
    dropped: Vec<Owner>,
}

impl Entries {
    /// Visits entries until they fill a page, and says whether more may follow.
    fn next_page(&mut self, mut visit: impl FnMut(&[u8], &[u8])) -> Result<bool, Fault> {
        let mut bytes = 0;
        self.cursor.advance(&mut |key, value| {
            if Owner::of(key).is_none_or(|owner| self.dropped.binary_search(&owner).is_err()) {
                visit(key, value);
            }
            bytes += LENGTHS_BYTES + key.len() + value.len();
            if bytes < PAGE_BYTES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        Ok(bytes >= PAGE_BYTES)
    }

    fn count(mut self) -> Result<u64, Fault> {
        let mut size = stamp().len() + LENGTHS_BYTES + CHECKSUM_BYTES;
        while self.next_page(|key, value| size += LENGTHS_BYTES + key.len() + value.len())? {}
        Ok(size as u64)
    }
}

impl Export {
    pub fn new(snapshot: &dyn Snapshot) -> Result<Self, Fault> {
        let dropped = dropped::owners(snapshot)?;
        // Marks, stamps and receipts belong to this database alone.
        let entries = || Ok::<_, Fault>(Entries { cursor: snapshot.cursor(DROPPED)?, dropped: dropped.clone() });
        let mut checksum = Box::<Xxh3>::default();
        checksum.update(&stamp());
        let size = Size::Uncounted(entries()?).into();
        Ok(Self { entries: Some(entries()?), page: io::Cursor::new(stamp()), checksum, size })
    }

    /// The length of the whole stream. The first call reads through the store to find it.
    pub fn size(&self) -> Result<u64, Fault> {
        let mut size = self.size.lock();
        let counted = match mem::replace(&mut *size, Size::Counted(Ok(0))) {
            Size::Uncounted(entries) => entries.count(),
            Size::Counted(counted) => counted,
        };
        *size = Size::Counted(counted.clone());
        counted
    }

    fn fill_page(&mut self, mut entries: Entries) -> Result<(), Fault> {
        let mut page = Vec::new();
        let mut push = |key: &[u8], value: &[u8]| {
            page.extend((key.len() as u16).to_be_bytes());
            page.extend((value.len() as u32).to_be_bytes());
            page.extend_from_slice(key);
            page.extend_from_slice(value);
        };
        let has_more = entries.next_page(&mut push)?;
        if !has_more {
            push(&[], &[]);
        }
        self.checksum.update(&page);
        if has_more {
            self.entries = Some(entries);
        } else {
            page.extend(self.checksum.digest().to_be_bytes());
        }
        self.page = io::Cursor::new(page);
        Ok(())
    }
}

impl Read for Export {
    /// After an error the stream ends with no checksum, so that no import takes it.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.page.position() == self.page.get_ref().len() as u64
            && let Some(entries) = self.entries.take()
        {
            self.fill_page(entries).map_err(io::Error::other)?;
        }
        self.page.read(buffer)
    }
}

fn stamp() -> Vec<u8> {
    format!("{STAMP_PREFIX}{FORMAT}\n").into_bytes()
}
