//! Cuts a stream of bytes into numbered lines, in memory that the longest allowed line bounds.
//!
//! Bytes are searched and checked for UTF-8 a block at a time, and no byte is searched twice.

use std::io::{self, Read};

use serde::{Deserialize, Serialize};

const BYTE_ORDER_MARK: &[u8] = "\u{FEFF}".as_bytes();

/// How far a stream has been cut. It is part of a file's stored position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// The lines that have been given out, flawed ones included.
    lines: u64,
    stands: Stands,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
enum Stands {
    #[default]
    AtStart,
    AfterNewline,
    /// In a line that was too long, whose rest is passed over.
    InLongLine,
    /// After a last line with no newline. If the file grows, that line may turn out to go on.
    AfterLastByte,
}

pub enum Line<'a> {
    Text(&'a str),
    Flawed(Flaw, &'a [u8]),
}

pub enum Flaw {
    NotUtf8 {
        valid_bytes: usize,
    },
    TooLong,
    /// The stream has carriage returns and no newline, so it would be read as one line.
    CarriageReturns,
    /// The rest of a line whose start was given out as the last line.
    Continuation,
}

/// Lines with their numbers, and all the bytes that were used up to find them.
pub struct Cut<'a> {
    pub lines: Vec<(u64, Line<'a>)>,
    pub consumed: &'a [u8],
}

pub struct Framer {
    buffer: Vec<u8>,
    /// The first byte that is not consumed.
    start: usize,
    /// There is no newline from `start` to here.
    searched: usize,
    ended: bool,
    progress: Progress,
    max_line_bytes: usize,
}

impl Framer {
    pub fn new(progress: Progress, max_line_bytes: usize) -> Self {
        Self { buffer: Vec::new(), start: 0, searched: 0, ended: false, progress, max_line_bytes }
    }

    pub fn progress(&self) -> Progress {
        self.progress
    }

    /// The bytes that have been fed and not yet consumed.
    pub fn pending(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    /// Whether nothing more can be cut until it is fed.
    pub fn is_starved(&self) -> bool {
        !self.ended && self.searched == self.buffer.len()
    }

    pub fn is_finished(&self) -> bool {
        self.ended && self.pending().is_empty()
    }

    /// The size of the buffer once it has been fed `max_bytes`. It doubles to grow, and shrinks after a long line.
    pub fn capacity_for(&self, max_bytes: usize) -> usize {
        let (needed, capacity) = (self.pending().len() + max_bytes, self.buffer.capacity());
        if (needed..=needed * 4).contains(&capacity) { capacity } else { needed + self.pending().len() }
    }

    /// Reads up to `max_bytes`. Finding nothing to read is the end of the stream.
    pub fn feed(&mut self, input: impl Read, max_bytes: usize) -> io::Result<()> {
        let capacity = self.capacity_for(max_bytes);
        self.buffer.drain(..self.start);
        self.searched -= self.start;
        self.start = 0;
        self.buffer.shrink_to(capacity);
        self.buffer.reserve_exact(capacity - self.buffer.len());
        self.ended = input.take(max_bytes as u64).read_to_end(&mut self.buffer)? == 0;
        Ok(())
    }

    /// Whether the pending bytes are the first of the stream.
    pub fn is_at_start(&self) -> bool {
        self.progress.stands == Stands::AtStart
    }

    pub fn cut(&mut self, max_lines: usize) -> Cut<'_> {
        let first = self.start;
        if self.is_at_start() && self.pending().starts_with(BYTE_ORDER_MARK) {
            self.start += BYTE_ORDER_MARK.len();
            self.searched = self.searched.max(self.start);
            self.progress.stands = Stands::AfterNewline;
        }
        let from = self.start;
        let ends = self.consume_lines(max_lines);
        let bytes = &self.buffer[from..self.start];
        let text = simdutf8::basic::from_utf8(bytes).ok();

        let mut lines = Vec::with_capacity(ends.len());
        let mut start = 0;
        for end in ends.into_iter().map(|end| end - from) {
            let whole = &bytes[start..end];
            let line = whole.strip_suffix(b"\n").unwrap_or(whole);
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            let checked = text.map(|text| &text[start..start + line.len()]);
            let stood = self.progress.stands;
            let is_new = matches!(stood, Stands::AtStart | Stands::AfterNewline);
            let too_long = line.len() > self.max_line_bytes;
            self.progress.lines += u64::from(is_new);
            self.progress.stands = match whole.ends_with(b"\n") {
                true => Stands::AfterNewline,
                false if too_long || stood == Stands::InLongLine => Stands::InLongLine,
                false => Stands::AfterLastByte,
            };
            let number = self.progress.lines;
            if is_new && number == 1 && !whole.ends_with(b"\n") && line.contains(&b'\r') {
                lines.push((number, Line::Flawed(Flaw::CarriageReturns, line)));
            } else if is_new {
                lines.push((
                    number,
                    if too_long { Line::Flawed(Flaw::TooLong, line) } else { Line::new(line, checked) },
                ));
            } else if stood == Stands::AfterLastByte && !line.is_empty() {
                lines.push((number, Line::Flawed(Flaw::Continuation, line)));
            }
            start = end;
        }
        Cut { lines, consumed: &self.buffer[first..self.start] }
    }

    /// Moves past up to `max_lines` lines, and gives the index in the buffer after each.
    fn consume_lines(&mut self, max_lines: usize) -> Vec<usize> {
        let newlines = memchr::memchr_iter(b'\n', &self.buffer[self.searched..]);
        let mut ends: Vec<_> = newlines.take(max_lines).map(|at| self.searched + at + 1).collect();
        self.start = ends.last().copied().unwrap_or(self.start);
        if ends.len() == max_lines {
            self.searched = self.start;
            return ends;
        }
        self.searched = self.buffer.len();
        let rest = self.pending();
        let in_long_line = ends.is_empty() && self.progress.stands == Stands::InLongLine;
        // The slack is for a carriage return, or for part of a byte order mark.
        let hopeless = in_long_line || rest.len() > self.max_line_bytes + 2;
        if !rest.is_empty() && (self.ended || hopeless) {
            self.start = self.buffer.len();
            ends.push(self.start);
        }
        ends
    }
}

impl<'a> Line<'a> {
    /// `checked` is the same line, if its whole block was UTF-8.
    fn new(bytes: &'a [u8], checked: Option<&'a str>) -> Self {
        match checked.map_or_else(|| str::from_utf8(bytes), Ok) {
            Ok(text) => Self::Text(text),
            Err(error) => Self::Flawed(Flaw::NotUtf8 { valid_bytes: error.valid_up_to() }, bytes),
        }
    }
}
