//! Panes, and the pages that they are stored in.

use arashi_model::Fault;

use super::stored::{Stored, damaged, stored, take};
use crate::{cells::Cell, limit::MAX_OUTPUT_BYTES};

/// Charged for each stored entry on top of its value.
pub const ENTRY_BYTES: usize = 64;

/// The most that a page's panes take, unless it has only one. With a key's progress, this fits beside an accumulator.
const PAGE_BYTES: usize = 768;

/// What a pane takes beside its accumulator.
const PANE_BYTES: usize = 37;

#[derive(Clone)]
pub struct Pane {
    pub start: i64,
    /// The times of its earliest and latest tuples.
    pub first: i64,
    pub last: i64,
    pub accumulator: Option<Cell>,
    /// Its tuples are in so many entries of this size in all, so that adding some rewrites none.
    pub chunks: usize,
    pub bytes: usize,
}

stored!(Pane { start, first, last, accumulator, chunks, bytes });

impl Pane {
    pub fn empty(start: i64) -> Self {
        Self { start, first: i64::MAX, last: i64::MIN, accumulator: None, chunks: 0, bytes: 0 }
    }

    pub fn size(&self) -> usize {
        PANE_BYTES + self.accumulator.as_ref().map_or(0, Cell::len)
    }
}

/// All of a key's panes that start from `from` through `through`, in order.
pub struct Page {
    pub from: i64,
    pub through: i64,
    pub panes: Vec<Pane>,
    pub is_changed: bool,
}

impl Page {
    pub fn of_all_time() -> Self {
        Self { from: i64::MIN, through: i64::MAX, panes: Vec::new(), is_changed: false }
    }

    pub fn size(&self) -> usize {
        ENTRY_BYTES + self.panes.iter().map(Pane::size).sum::<usize>()
    }

    pub fn is_newest(&self) -> bool {
        self.through == i64::MAX
    }

    /// A restored backup can hold any bytes, and loops go by these fields.
    pub fn read(through: i64, mut bytes: &[u8]) -> Result<Self, Fault> {
        let mut page = Self { from: take(&mut bytes)?, through, ..Self::of_all_time() };
        let mut least = page.from;
        while !bytes.is_empty() {
            let pane: Pane = take(&mut bytes)?;
            let fits = pane.bytes <= MAX_OUTPUT_BYTES && pane.chunks <= pane.bytes / ENTRY_BYTES;
            if !fits || !(least..=through.min(i64::MAX - 1)).contains(&pane.start) {
                return Err(damaged("a pane makes no sense"));
            }
            least = pane.start + 1;
            page.panes.push(pane);
        }
        if page.is_newest() || !page.panes.is_empty() { Ok(page) } else { Err(damaged("a page has no panes")) }
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        self.from.write(out);
        self.panes.iter().for_each(|pane| pane.write(out));
    }

    /// Where the first pane that starts at or after `start` is, or would be.
    #[inline]
    pub fn place_of(&self, start: i64) -> usize {
        self.panes.partition_point(|pane| pane.start < start)
    }

    /// Moves its earliest panes to full pages of their own, until it is small enough.
    pub fn split(&mut self) -> Vec<Self> {
        let mut bytes: usize = self.panes.iter().map(Pane::size).sum();
        let (mut pages, mut moved) = (Vec::new(), 0);
        // Only the newest may be left empty.
        let movable = self.panes.len().saturating_sub(usize::from(!self.is_newest()));
        while bytes > PAGE_BYTES && moved < movable {
            let mut room = PAGE_BYTES;
            let fits = |pane: &&Pane| room.checked_sub(pane.size()).map(|left| room = left).is_some();
            let count = self.panes[moved..movable].iter().take_while(fits).count().max(1);
            let panes = self.panes[moved..moved + count].to_vec();
            let through = panes[count - 1].start;
            bytes -= panes.iter().map(Pane::size).sum::<usize>();
            pages.push(Self { from: self.from, through, panes, is_changed: true });
            (self.from, moved) = (through + 1, moved + count);
        }
        self.panes.drain(..moved);
        pages
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_read(panes: &[Pane]) -> bool {
        let mut bytes = Vec::new();
        Page { from: 5, panes: panes.to_vec(), ..Page::of_all_time() }.write(&mut bytes);
        assert!(Page::read(9, &bytes[..bytes.len() - 1]).is_err());
        Page::read(9, &bytes).is_ok()
    }

    #[test]
    fn a_page_that_could_not_have_been_written_is_refused() {
        assert!(is_read(&[Pane::empty(5), Pane { chunks: 2, bytes: 2 * ENTRY_BYTES + 2, ..Pane::empty(9) }]));
        assert!(
            [&[][..], &[4], &[10], &[7, 7]]
                .iter()
                .all(|it| !is_read(&Vec::from_iter(it.iter().copied().map(Pane::empty))))
        );
        assert!(!is_read(&[Pane { chunks: 1 << 31, ..Pane::empty(7) }]));
        assert!(!is_read(&[Pane { chunks: 1 << 20, bytes: 1 << 31, ..Pane::empty(7) }]));
    }
}
