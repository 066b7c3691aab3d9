//! Reads one regular file, or one part of it. All but [`Reader::next_chunk`] and those that take `&self` may block.

use std::{
    io::{self, ErrorKind, Seek},
    sync::Arc,
};

use arashi_model::{Charge, Chunk, Fault, MemoryBudget};

use super::{
    bookmark::{Bookmark, Rest},
    input::{self, Input},
    location::{Location, OpenFile},
    stamp::Stamp,
    trail::{Mark, Trail},
};
use crate::{
    format::{BLOCK_BYTES, Decoder, InputFormat, Progress, Rejected},
    position,
};

/// What a reader holds beside its buffer.
const READER_BYTES: usize = 32 << 10;
const GZIP_BYTES: usize = 96 << 10;
const MIN_BLOCK_BYTES: usize = 32 << 10;
/// How many blocks one fill unpacks and drops on the way to a bookmark.
const CATCH_UP_BLOCKS: usize = 32;

pub enum Trouble {
    /// The file no longer starts with the bytes that were read, which were this many.
    Changed(u64),
    Fault(Fault),
}

impl From<Fault> for Trouble {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

/// What to make of the end of the file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Final,
    /// More may come, so a record that is not whole waits.
    ForNow,
}

pub struct Reader {
    file: Arc<OpenFile>,
    input: Input,
    decoder: Decoder,
    /// These cover what the decoder has consumed, and all that it has been fed.
    trail: Trail,
    fed: Trail,
    /// Packed data has to be unpacked from its start, up to here.
    behind: Option<Bookmark>,
    /// No record is begun from this offset on.
    pub limit: u64,
    /// The file as it was before the last read.
    pub stamp: Stamp,
    /// Whether that read found no more.
    pub is_at_end: bool,
    unfed_bytes: u64,
    rest: Rest,
    /// Of a compressed file, once its end has been met.
    packed: Mark,
    /// Why packed data ended early. It is told after the records that came before.
    damage: Option<String>,
    charge: Charge,
}

pub fn block_bytes(readers: usize) -> usize {
    (BLOCK_BYTES / readers.max(1)).max(MIN_BLOCK_BYTES)
}

impl Reader {
    pub fn open(
        location: &Location,
        name: String,
        format: &InputFormat,
        memory: &Arc<MemoryBudget>,
    ) -> Result<Self, Fault> {
        let mut charge = Charge::new(memory.clone());
        charge.try_set(READER_BYTES)?;
        let unreadable = |error| unreadable(&name, &error);
        let file = Arc::new(location.open(unreadable)?);
        let metadata = file.metadata().map_err(unreadable)?;
        if metadata.is_dir() {
            return Err(Fault::fatal(format!("{name} is a folder; to read its files, end `path` with `/*`")));
        }
        let unpacks = !format.is_whole() && input::is_gzip(&file).map_err(unreadable)?;
        Ok(Self {
            input: Input::from_start(&file, unpacks).map_err(unreadable)?,
            file,
            decoder: Decoder::new(format, name, Progress::default()),
            trail: Trail::default(),
            fed: Trail::default(),
            behind: None,
            limit: u64::MAX,
            stamp: Stamp::of(&metadata),
            is_at_end: false,
            unfed_bytes: metadata.len(),
            rest: Rest::Wanted,
            packed: Trail::default().mark(),
            damage: None,
            charge,
        })
    }

    pub fn resume(&mut self, bookmark: &Bookmark) -> Result<(), Trouble> {
        let (mark, failed) = (bookmark.mark, self.failure());
        if !self.input.is_gzip() {
            Trail::find(&self.file, mark).map_err(&failed)?.ok_or(Trouble::Changed(mark.bytes))?;
            self.find_header(mark.bytes)?;
            return Ok(self.jump(mark.bytes, bookmark.progress)?);
        }
        self.behind = Some(*bookmark);
        if let Rest::Spent(packed) = bookmark.rest
            && packed.bytes == self.stamp.length
            && Trail::find(&self.file, packed).map_err(&failed)?.is_some()
        {
            (self.rest, self.unfed_bytes, self.is_at_end) = (bookmark.rest, 0, true);
            return Ok(());
        }
        self.find_header(mark.bytes)?;
        self.decoder.jump(bookmark.progress);
        self.input = Input::from_start(&self.file, true).map_err(failed)?;
        Ok(())
    }

    /// Reads a header that starts before `offset`. Only a jump can follow.
    pub fn find_header(&mut self, offset: u64) -> Result<(), Fault> {
        let mut used = 0;
        while self.decoder.lacks_header() && used < offset && !self.decoder.is_finished() {
            if self.decoder.is_starved() {
                match self.feed(MIN_BLOCK_BYTES)? {
                    Ok(0) => self.decoder.end(),
                    Err(error) if !input::is_damage(&error) => return Err(self.failure()(error)),
                    Err(_) if self.decoder.is_starved() => break,
                    _ => {}
                }
            }
            used += self.decoder.decode(64, usize::MAX)?.1.len() as u64;
        }
        Ok(())
    }

    /// For a plain file.
    pub fn jump(&mut self, offset: u64, progress: Progress) -> Result<(), Fault> {
        self.trail = Trail::read(&self.file, offset).map_err(self.failure())?;
        self.input = Input::plain_from(&self.file, offset).map_err(self.failure())?;
        (self.fed, self.unfed_bytes) = (self.trail.clone(), self.stamp.length.saturating_sub(offset));
        self.decoder.jump(progress);
        Ok(())
    }

    /// Passes over the records that begin before `offset`.
    pub fn skim_to(&mut self, offset: u64) -> Result<(), Trouble> {
        while !self.has_reached(offset) && !self.decoder.is_finished() {
            if self.decoder.is_starved() {
                self.fill(BLOCK_BYTES, End::Final)?;
            }
            self.trail.extend(self.decoder.skim(offset.saturating_sub(self.trail.bytes()) as usize));
        }
        Ok(())
    }

    pub fn has_reached(&self, offset: u64) -> bool {
        self.trail.bytes() >= offset && self.decoder.progress().is_between_records()
    }

    pub fn rename(&mut self, name: String) {
        self.decoder.rename(name);
    }

    pub fn partition(&self) -> &str {
        self.decoder.partition()
    }

    pub fn file(&self) -> &Arc<OpenFile> {
        &self.file
    }

    pub fn is_gzip(&self) -> bool {
        self.input.is_gzip()
    }

    pub fn is_starved(&self) -> bool {
        self.decoder.is_starved() && !self.is_finished()
    }

    pub fn is_finished(&self) -> bool {
        self.rest != Rest::Wanted || self.has_reached(self.limit) || (self.decoder.is_finished() && !self.is_gzip())
    }

    /// Whether a plain file has nothing more to give, even at its end.
    pub fn is_used_up(&self) -> bool {
        !self.is_gzip() && self.unread_bytes() == 0 && !self.decoder.progress().is_in_array()
    }

    /// The start of a record that is not whole.
    pub fn held_bytes(&self) -> usize {
        self.decoder.pending().len()
    }

    pub fn unread_bytes(&self) -> u64 {
        (self.unfed_bytes + self.held_bytes() as u64).min(self.limit.saturating_sub(self.trail.bytes()))
    }

    pub fn bookmark(&self) -> Bookmark {
        let (identity, unread_bytes, rest) = (self.stamp.identity, self.unread_bytes(), self.rest);
        let (mark, progress, start) = match self.behind {
            Some(Bookmark { mark, progress, start, .. }) => (mark, progress, start),
            None => (self.trail.mark(), self.decoder.progress(), self.trail.start()),
        };
        Bookmark { mark, progress, start, identity, unread_bytes, rest }
    }

    /// Whether a fill would find its block in the system's cache, and so needs no thread that may block.
    pub fn can_fill_at_once(&self, max_bytes: usize) -> bool {
        let end = self.stamp.length.min(self.fed.bytes() + max_bytes as u64);
        !self.is_gzip() && [self.fed.bytes(), end.saturating_sub(1)].iter().all(|&at| input::is_cached(&self.file, at))
    }

    /// Reads a block, then makes sure that the file was not rewritten under it.
    pub fn fill(&mut self, max_bytes: usize, end: End) -> Result<(), Trouble> {
        let (failed, held) = (self.failure(), self.held_bytes());
        self.stamp = Stamp::of(&self.file.metadata().map_err(&failed)?);
        let fed = match self.behind {
            Some(bookmark) => self.catch_up(bookmark.mark)?,
            None => self.feed(max_bytes)?,
        };
        if !self.is_gzip() && Trail::find(&self.file, self.fed.mark()).map_err(&failed)?.is_none() {
            return Err(Trouble::Changed(self.trail.bytes()));
        }
        self.fed.extend(&self.decoder.pending()[held..]);
        self.unfed_bytes = self.stamp.length.saturating_sub((&**self.file).stream_position().map_err(&failed)?);
        self.is_at_end = !matches!(fed, Ok(1..));
        if self.is_at_end && self.is_gzip() {
            self.packed = Trail::read(&self.file, self.stamp.length).map_err(&failed)?.mark();
        }
        match fed {
            Ok(0) if end == End::Final || self.is_gzip() => self.decoder.end(),
            Ok(_) => {}
            Err(error) if !input::is_damage(&error) => return Err(failed(error).into()),
            Err(error) if error.kind() == ErrorKind::UnexpectedEof && end == End::ForNow => {}
            Err(error) => self.damage = Some(explain_damage(&error)),
        }
        Ok(())
    }

    fn feed(&mut self, max_bytes: usize) -> Result<io::Result<usize>, Fault> {
        let unpacking = if self.is_gzip() { GZIP_BYTES } else { 0 };
        self.charge.try_set(READER_BYTES + unpacking + self.decoder.capacity_for(max_bytes))?;
        Ok(self.input.feed(&mut self.decoder, max_bytes))
    }

    fn catch_up(&mut self, mark: Mark) -> Result<io::Result<usize>, Trouble> {
        self.charge.try_set(READER_BYTES + GZIP_BYTES + BLOCK_BYTES)?;
        let mut block = Vec::with_capacity(BLOCK_BYTES);
        for _ in 0..CATCH_UP_BLOCKS {
            block.clear();
            let read = self.input.read_into(&mut block, (mark.bytes - self.trail.bytes()).min(BLOCK_BYTES as u64));
            self.trail.extend(&block);
            match read {
                Err(error) => return Ok(Err(error)),
                Ok(0) if self.trail.mark() != mark => return Err(Trouble::Changed(mark.bytes)),
                Ok(0) => self.behind = None,
                Ok(_) => continue,
            }
            break;
        }
        Ok(Ok(1))
    }

    /// Decodes from what has been read. Gives nothing if no record is whole yet.
    pub fn next_chunk(&mut self, max_rows: usize) -> Result<Option<Chunk>, Fault> {
        if self.is_finished() {
            return Ok(None);
        }
        let (mut chunk, consumed) =
            self.decoder.decode(max_rows, self.limit.saturating_sub(self.trail.bytes()) as usize)?;
        let has_moved = !(consumed.is_empty() && chunk.rejects.is_empty() && chunk.outputs.is_empty());
        self.trail.extend(consumed);
        if let Some(reason) = self.damage.take_if(|_| self.decoder.is_starved()) {
            let line = Some(self.decoder.progress().line());
            chunk.rejects.push(Rejected { line, ..Rejected::whole(self.decoder.pending(), reason) }.at(""));
        } else if !(self.is_gzip() && self.decoder.is_finished()) {
            return Ok(has_moved.then(|| Chunk { position: Some(position::encode(&self.bookmark())), ..chunk }));
        }
        self.rest = Rest::Spent(self.packed);
        Ok(Some(Chunk { position: Some(position::encode(&self.bookmark())), ..chunk }))
    }

    fn failure(&self) -> impl Fn(io::Error) -> Fault + use<> {
        let name = self.partition().to_owned();
        move |error| unreadable(&name, &error)
    }
}

fn explain_damage(error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::UnexpectedEof => {
            "the gzip data is cut short here, so the rest is missing; copy the file again".into()
        }
        _ => format!("the gzip data is damaged ({error}), so the rest is missing and earlier rows may be wrong"),
    }
}

pub fn unreadable(name: &str, error: &io::Error) -> Fault {
    Fault::fatal(match error.kind() {
        ErrorKind::NotFound => format!("{name} does not exist; check the spout's `path`"),
        _ => format!("cannot read {name}: {error}"),
    })
}
