//! Cuts bytes into numbered records, in memory that the longest allowed record bounds.
//!
//! Where a record ends does not depend on how its bytes arrive, and a byte is not searched again when more come.

use serde::{Deserialize, Serialize};

use super::{
    csv::{Ending, Quotes},
    json::Nesting,
};

const BYTE_ORDER_MARK: &[u8] = "\u{FEFF}".as_bytes();

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Lines,
    Whole,
    /// The delimiter is not known before the header.
    Csv {
        delimiter: Option<u8>,
    },
    Json,
}

/// How far a stream has been cut. It is part of a file's stored position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    newlines: u64,
    /// Counted in JSON only, where one line may have them all.
    records: u64,
    stands: Stands,
    nesting: Nesting,
    /// How many of the next bytes an unclosed quote took in. They are cut again, at every newline.
    retraced_bytes: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
enum Stands {
    #[default]
    AtStart,
    BetweenRecords,
    /// In a record that was too long, whose rest is passed over.
    InLongRecord,
    /// After a last line with no newline. If the file grows, that line may turn out to go on.
    AfterLastByte,
}

impl Progress {
    pub fn is_between_records(&self) -> bool {
        matches!(self.stands, Stands::AtStart | Stands::BetweenRecords)
    }

    pub fn is_at_start(&self) -> bool {
        self.stands == Stands::AtStart
    }

    /// The line of the next byte.
    pub fn line(&self) -> u64 {
        self.newlines + 1
    }

    pub fn records(&self) -> u64 {
        self.records
    }

    pub fn is_in_array(&self) -> bool {
        self.nesting.in_array
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flaw {
    TooLong,
    /// The stream has carriage returns and no newline, so it would be read as one line.
    CarriageReturns,
    /// The rest of a line whose start was given out as the last line.
    Continuation,
    UnclosedQuote,
    UnclosedArray,
}

/// Some bytes that were used up, and the record in them, if there is one.
pub struct Piece {
    pub bytes: usize,
    /// How many of them, from the first, are the record.
    pub record: Option<usize>,
    pub line: u64,
    pub flaw: Option<Flaw>,
}

pub struct Framer {
    pub syntax: Syntax,
    progress: Progress,
    max_record_bytes: usize,
    /// No record ends in this many of the pending bytes. The next two say what is open after them.
    searched: usize,
    quotes: Quotes,
    nesting: Nesting,
}

impl Framer {
    pub fn new(syntax: Syntax, progress: Progress, max_record_bytes: usize) -> Self {
        Self { syntax, progress, max_record_bytes, searched: 0, quotes: Quotes::default(), nesting: progress.nesting }
    }

    pub fn progress(&self) -> Progress {
        self.progress
    }

    /// Cuts a piece off the front of `pending`, which is all that has been read and not yet cut.
    #[inline(always)]
    pub fn next(&mut self, pending: &[u8], has_ended: bool) -> Option<Piece> {
        // Nearly every piece is a whole line of a good length.
        if matches!(self.syntax, Syntax::Lines)
            && (self.progress.stands, self.searched) == (Stands::BetweenRecords, 0)
            && let Some(end) = memchr::memchr(b'\n', pending).filter(|&end| end <= self.max_record_bytes)
        {
            let record = Some(end - usize::from(pending[..end].ends_with(b"\r")));
            return Some(Piece { record, ..self.take(end + 1, 1, Stands::BetweenRecords) });
        }
        self.any_piece(pending, has_ended)
    }

    #[inline(never)]
    fn any_piece(&mut self, pending: &[u8], has_ended: bool) -> Option<Piece> {
        if self.progress.stands == Stands::AtStart && self.syntax != Syntax::Whole {
            if !has_ended && BYTE_ORDER_MARK.starts_with(pending) {
                return None;
            }
            if pending.starts_with(BYTE_ORDER_MARK) {
                return Some(self.take(BYTE_ORDER_MARK.len(), 0, Stands::BetweenRecords));
            }
            // A log that is truncated under a writer which does not append starts with a hole.
            if pending.first() == Some(&0) {
                return Some(self.take(pending.iter().take_while(|&&byte| byte == 0).count(), 0, Stands::AtStart));
            }
        }
        match self.syntax {
            Syntax::Lines => self.line(pending, has_ended),
            Syntax::Whole => self.whole(pending, has_ended),
            Syntax::Csv { delimiter } => self.csv_record(pending, has_ended, delimiter),
            Syntax::Json => self.json_value(pending, has_ended),
        }
    }

    #[inline]
    fn take(&mut self, bytes: usize, newlines: u64, stands: Stands) -> Piece {
        let line = self.progress.line();
        self.progress.newlines += newlines;
        self.progress.stands = stands;
        self.searched = 0;
        Piece { bytes, record: None, line, flaw: None }
    }

    /// Room for a record of the greatest length, and CRLF.
    fn window_bytes(&self) -> usize {
        self.max_record_bytes + 2
    }

    #[inline]
    fn line(&mut self, pending: &[u8], has_ended: bool) -> Option<Piece> {
        if let Some(at) = memchr::memchr(b'\n', &pending[self.searched..]) {
            return Some(self.take_lines(&pending[..=self.searched + at], 1));
        }
        self.searched = pending.len();
        let is_hopeless = self.progress.stands == Stands::InLongRecord || pending.len() >= self.window_bytes();
        (!pending.is_empty() && (has_ended || is_hopeless)).then(|| self.take_lines(pending, 0))
    }

    #[inline]
    fn take_lines(&mut self, whole: &[u8], newlines: u64) -> Piece {
        let (stood, is_ended) = (self.progress.stands, whole.ends_with(b"\n"));
        let record = &whole[..whole.len() - usize::from(is_ended)];
        let record = record.strip_suffix(b"\r").unwrap_or(record);
        let is_too_long = record.len() > self.max_record_bytes;
        let stands = match is_ended {
            true => Stands::BetweenRecords,
            false if is_too_long || stood == Stands::InLongRecord => Stands::InLongRecord,
            false => Stands::AfterLastByte,
        };
        let piece = self.take(whole.len(), newlines, stands);
        let flaw = match stood {
            Stands::InLongRecord => return piece,
            Stands::AfterLastByte if record.is_empty() => return piece,
            Stands::AfterLastByte => Some(Flaw::Continuation),
            _ if newlines == 0 && piece.line == 1 && record.contains(&b'\r') => Some(Flaw::CarriageReturns),
            _ => is_too_long.then_some(Flaw::TooLong),
        };
        Piece { record: Some(record.len()), flaw, ..piece }
    }

    fn whole(&mut self, pending: &[u8], has_ended: bool) -> Option<Piece> {
        let (stood, is_too_long) = (self.progress.stands, pending.len() > self.max_record_bytes);
        let flaw = match stood {
            Stands::AtStart if is_too_long => Some(Flaw::TooLong),
            Stands::AtStart if has_ended => None,
            Stands::AtStart => return None,
            _ if pending.is_empty() => return None,
            Stands::InLongRecord => return Some(self.take(pending.len(), 0, stood)),
            _ => Some(Flaw::Continuation),
        };
        let stands = if flaw.is_some() { Stands::InLongRecord } else { Stands::AfterLastByte };
        Some(Piece { record: Some(pending.len()), flaw, ..self.take(pending.len(), 0, stands) })
    }

    fn csv_record(&mut self, pending: &[u8], has_ended: bool, delimiter: Option<u8>) -> Option<Piece> {
        if self.progress.retraced_bytes > 0 || !self.progress.is_between_records() {
            let piece = self.line(pending, has_ended)?;
            self.progress.retraced_bytes = self.progress.retraced_bytes.saturating_sub(piece.bytes);
            return Some(piece);
        }
        let window = &pending[..pending.len().min(self.window_bytes())];
        let is_full = window.len() == self.window_bytes();
        let ending = match self.quotes.scan(&window[self.searched..], delimiter) {
            Some(ending) => ending,
            None if window.is_empty() || !(is_full || has_ended) => {
                self.searched = window.len();
                return None;
            }
            None if is_full || self.quotes.is_open() => Ending::Broken(window.len() - self.searched),
            None => Ending::Whole(window.len() - self.searched),
        };
        self.quotes = Quotes::default();
        let (Ending::Whole(bytes) | Ending::Broken(bytes)) = ending;
        let scanned = &window[..self.searched + bytes];
        if let Ending::Whole(_) = ending {
            return Some(self.take_lines(scanned, count_newlines(scanned)));
        }
        let (Some(first), Some(last)) = (memchr::memchr(b'\n', scanned), memchr::memrchr(b'\n', scanned)) else {
            return Some(self.take_lines(scanned, 0));
        };
        self.progress.retraced_bytes = last - first;
        Some(Piece { flaw: Some(Flaw::UnclosedQuote), ..self.take_lines(&scanned[..=first], 1) })
    }

    fn json_value(&mut self, pending: &[u8], has_ended: bool) -> Option<Piece> {
        let is_new = self.progress.stands != Stands::InLongRecord;
        if is_new && self.searched == 0 {
            let gap = self.nesting.pass_gap(pending);
            let is_cut_short = pending.is_empty() && has_ended && std::mem::take(&mut self.nesting.in_array);
            if gap > 0 || is_cut_short {
                self.progress.nesting = self.nesting;
                let piece = self.take(gap, count_newlines(&pending[..gap]), Stands::BetweenRecords);
                let flaw = is_cut_short.then_some(Flaw::UnclosedArray);
                return Some(Piece { record: flaw.map(|_| 0), flaw, ..piece });
            }
        }
        let (bytes, stands) = match self.nesting.scan(&pending[self.searched..]) {
            Some(bytes) => (self.searched + bytes, Stands::BetweenRecords),
            None if has_ended && !is_new && pending.is_empty() => {
                (self.nesting, self.progress.nesting) = Default::default();
                let piece = self.take(0, 0, Stands::BetweenRecords);
                return Some(Piece { record: Some(0), flaw: Some(Flaw::UnclosedArray), ..piece });
            }
            None if pending.is_empty() => return None,
            None if !is_new || pending.len() > self.max_record_bytes => (pending.len(), Stands::InLongRecord),
            None if has_ended => {
                self.nesting = Nesting::default();
                (pending.len(), Stands::BetweenRecords)
            }
            None => {
                self.searched = pending.len();
                return None;
            }
        };
        self.progress.nesting = self.nesting;
        self.progress.records += u64::from(is_new);
        let piece = self.take(bytes, count_newlines(&pending[..bytes]), stands);
        let flaw = (bytes > self.max_record_bytes).then_some(Flaw::TooLong);
        Some(Piece { record: is_new.then_some(bytes), flaw, ..piece })
    }
}

fn count_newlines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}
