//! One file that is being followed.

use std::time::{Duration, SystemTime};

use arashi_model::{Chunk, Fault};

use super::scan::Scanner;
use crate::file::{
    bookmark::{Bookmark, Rest},
    listing,
    reader::{End, Reader, Trouble},
    stamp::Stamp,
};

/// A rotated file that has been left alone for this long is taken to be finished, with or without a last newline.
const SETTLING_TIME: Duration = Duration::from_secs(5);
const LONG_SILENCE: Duration = Duration::from_secs(30);

pub struct Followed {
    pub name: String,
    /// Its name before any rotation.
    pub family: String,
    pub bookmark: Bookmark,
    /// As of the last scan that found it.
    pub stamp: Option<Stamp>,
    /// Whether it has the name that is written to, and has not been rotated.
    pub is_live: bool,
    /// It has no name any more, and can be read only while it stays open.
    pub is_gone: bool,
    /// `path` no longer names it, so it is followed only until it has been caught up with.
    pub is_leaving: bool,
    pub reader: Option<Reader>,
    /// What the file was like when it last had no more to give, and whether that was taken for its end.
    caught_up: Option<(Stamp, End)>,
    is_silence_told: bool,
}

impl Followed {
    pub fn new(name: String, bookmark: Bookmark) -> Self {
        let (family, stamp, reader, caught_up) = (name.clone(), None, None, None);
        Self {
            name,
            family,
            bookmark,
            stamp,
            is_live: false,
            is_gone: false,
            is_leaving: false,
            reader,
            caught_up,
            is_silence_told: false,
        }
    }

    pub fn rename(&mut self, name: String) {
        self.reader.iter_mut().for_each(|reader| reader.rename(name.clone()));
        (self.name, self.caught_up) = (name, None);
    }

    pub fn is_open(&self) -> bool {
        self.reader.is_some()
    }

    pub fn close(&mut self) {
        self.reader = None;
    }

    fn end(&self) -> End {
        let is_settled = !self.is_live && self.stamp.is_some_and(|stamp| stamp.is_older_than(SETTLING_TIME));
        if is_settled { End::Final } else { End::ForNow }
    }

    pub fn has_unread(&self) -> bool {
        let is_readable = self.bookmark.rest != Rest::PassedOver && (self.is_open() || !self.is_gone);
        is_readable && self.stamp.is_some_and(|it| self.caught_up != Some((it, self.end())))
    }

    pub fn is_done(&self) -> bool {
        !self.has_unread() && (self.end() == End::Final || self.bookmark.rest == Rest::PassedOver)
    }

    pub fn unread_bytes(&self) -> u64 {
        match (self.stamp, &self.reader) {
            (_, Some(reader)) if reader.is_gzip() => reader.unread_bytes(),
            (Some(stamp), _) if self.has_unread() => stamp.length.saturating_sub(self.bookmark.mark.bytes),
            _ => 0,
        }
    }

    pub fn seniority(&self) -> (bool, Option<SystemTime>) {
        (self.is_live, self.stamp.map(|stamp| stamp.modified))
    }

    /// Says, once, that the file has long ended in the middle of a record.
    pub fn tell_silence(&mut self) -> bool {
        let is_silent = self.is_live && self.stamp.is_some_and(|stamp| stamp.is_older_than(LONG_SILENCE));
        let is_held = self.bookmark.rest == Rest::Wanted && self.bookmark.unread_bytes > 0 && !self.has_unread();
        is_silent && is_held && !std::mem::replace(&mut self.is_silence_told, true)
    }

    pub fn is_starved(&self) -> bool {
        self.reader.as_ref().is_none_or(Reader::is_starved)
    }

    /// Blocks.
    pub fn fill(&mut self, scanner: &Scanner, max_bytes: usize) -> Result<(), Fault> {
        match self.try_fill(scanner, max_bytes) {
            Ok(()) => return Ok(()),
            Err(Trouble::Fault(fault)) if self.is_in_place(scanner) => return Err(fault),
            Err(Trouble::Changed(_)) if let Some(reader) = self.reader.as_ref().filter(|it| it.is_gzip()) => {
                if self.is_live {
                    scanner.warn(&format!("{} was replaced, and is read again from its start", self.name));
                    self.bookmark = Bookmark::at_start(reader.stamp);
                } else {
                    // It is a copy that lacks the last lines to be read from the original.
                    self.bookmark.rest = Rest::PassedOver;
                }
            }
            // The next scan finds out what became of it.
            Err(_) => self.stamp = None,
        }
        self.close();
        Ok(())
    }

    fn is_in_place(&self, scanner: &Scanner) -> bool {
        let found = listing::look_at(&scanner.location(&self.name)).ok().flatten();
        self.is_gone || found.is_some_and(|(_, stamp)| stamp.identity == self.bookmark.identity)
    }

    fn try_fill(&mut self, scanner: &Scanner, max_bytes: usize) -> Result<(), Trouble> {
        let end = self.end();
        let reader = match &mut self.reader {
            Some(reader) => reader,
            closed => {
                let mut reader = scanner.open(&self.name)?;
                if reader.stamp.identity != self.bookmark.identity {
                    return Err(Trouble::Changed(0));
                }
                reader.resume(&self.bookmark)?;
                closed.insert(reader)
            }
        };
        if reader.is_starved() { reader.fill(max_bytes, end) } else { Ok(()) }
    }

    pub fn next_chunk(&mut self, max_rows: usize) -> Result<Option<Chunk>, Fault> {
        let end = self.end();
        let Some(reader) = &mut self.reader else { return Ok(None) };
        let chunk = reader.next_chunk(max_rows)?;
        self.bookmark = reader.bookmark();
        let is_finished = reader.is_finished();
        if is_finished || (reader.is_at_end && reader.is_starved()) {
            self.stamp = Some(reader.stamp);
            self.caught_up = Some((reader.stamp, if is_finished { end } else { End::ForNow }));
            // Neither can take in more. A file that was opened empty may turn out to be compressed.
            if is_finished || reader.is_gzip() || (reader.stamp.length < 3 && self.name.ends_with(".gz")) {
                self.close();
            }
        }
        Ok(chunk)
    }
}
