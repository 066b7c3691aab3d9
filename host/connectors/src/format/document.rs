//! Reads the records of one file, pipe or message into rows, and says what is wrong with the bad ones.

use arashi_model::{Reject, shorten};
use bytesize::ByteSize;

use super::{
    InputFormat, Layout, Name, Progress, Rows,
    csv::Heading,
    framing::{Flaw, Framer, Syntax},
};

/// How much of a bad record its dead letter keeps.
const MAX_REJECT_BYTES: usize = 8 << 10;
/// Bytes are checked for UTF-8 this many at a time, which is much faster than a record at a time.
const CHECKED_BYTES: usize = 16 << 10;

/// A record that could not become a row.
#[derive(Debug)]
pub struct Rejected {
    /// None when it is a whole message, or a whole file.
    pub line: Option<u64>,
    /// Its number in a JSON array.
    pub record: Option<u64>,
    pub content: String,
    pub reason: String,
}

impl Rejected {
    pub fn whole(content: &[u8], reason: impl Into<String>) -> Self {
        // A few bytes over, so that the cut falls between characters and is marked.
        let start = String::from_utf8_lossy(&content[..content.len().min(MAX_REJECT_BYTES + 4)]);
        Self { line: None, record: None, content: shorten(start.into_owned(), MAX_REJECT_BYTES), reason: reason.into() }
    }

    /// `place` says where its message is, and is empty in a file.
    pub fn at(self, place: &str) -> Reject {
        let within = [self.line.map(|it| format!("line {it}")), self.record.map(|it| format!("record {it}"))];
        let mut parts: Vec<_> = within.iter().flatten().map(String::as_str).collect();
        match place {
            "" if parts.is_empty() => parts.push("all of it"),
            "" => {}
            place => parts.insert(0, place),
        }
        Reject { place: parts.join(", "), content: self.content, reason: self.reason }
    }
}

pub enum Outcome {
    /// With the number of its line, or of its record in JSON.
    Row(u64),
    Rejected(Rejected),
}

/// Where to stop reading, if the bytes do not run out first.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub records: usize,
    /// No record is begun past this many bytes.
    pub bytes: usize,
}

pub struct Pass {
    pub bytes: usize,
    /// Whether it stopped for want of bytes.
    pub ran_dry: bool,
}

pub struct Document {
    pub framer: Framer,
    pub heading: Heading,
}

impl Document {
    pub fn new(format: &InputFormat, progress: Progress) -> Self {
        Self { framer: Framer::new(format.syntax(), progress, format.max_record_bytes), heading: Heading::default() }
    }

    /// An error means that none of the rest can be read. It goes on from the name of the input: "has no header".
    pub fn read(
        &mut self,
        pending: &[u8],
        has_ended: bool,
        bounds: Bounds,
        rows: &mut Rows,
        mut note: impl FnMut(Outcome),
    ) -> Result<Pass, String> {
        let (name, layout) = (rows.format.name, rows.format.layout.clone());
        if name != Name::Bytes && self.framer.progress().is_at_start() {
            why_not_text(pending).map_or(Ok(()), Err)?;
        }
        let (mut used, mut records, mut checked) = (0, 0, "");
        while records < bounds.records && (used < bounds.bytes || !self.framer.progress().is_between_records()) {
            if let Layout::Table(table) = &*layout {
                self.framer.syntax = Syntax::Csv { delimiter: self.heading.delimiter(table) };
            }
            let rest = &pending[used..];
            let Some(piece) = self.framer.next(rest, has_ended) else {
                if has_ended {
                    self.heading.finish()?;
                }
                return Ok(Pass { bytes: used, ran_dry: true });
            };
            if checked.len() < piece.bytes && name != Name::Bytes {
                checked = valid_start(&rest[..rest.len().min(piece.bytes.max(CHECKED_BYTES))]);
            }
            let text = piece.record.and_then(|length| checked.get(..length));
            checked = checked.get(piece.bytes..).unwrap_or_default();
            used += piece.bytes;
            let Some(record) = piece.record.map(|length| &rest[..length]) else { continue };
            records += 1;
            let pushed = match (piece.flaw, text, &*layout) {
                (None, _, _) if name == Name::Bytes => Ok(rows.push_plain(Some(record))),
                (None, Some(_), Layout::Plain) => Ok(rows.push_plain(Some(record))),
                (None, Some(text), Layout::Objects(shape)) => {
                    let is_alone = name == Name::Json && !self.framer.progress().is_in_array();
                    rows.push_object(shape, text, is_alone).map_err(|refusal| refusal.explain(text, name))
                }
                (flaw, text, Layout::Table(table)) if self.heading.precedes_rows(piece.line) => {
                    let text = text.filter(|_| flaw.is_none()).ok_or_else(|| explain(flaw, record, &rows.format));
                    match self.heading.consider(table, rows.cells(), piece.line, text.as_deref().map_err(|it| &**it))? {
                        true => Ok(false),
                        false => text.and_then(|text| rows.push_cells(table, &self.heading, text)),
                    }
                }
                (None, Some(text), Layout::Table(table)) => rows.push_cells(table, &self.heading, text),
                (flaw, _, _) => Err(explain(flaw, record, &rows.format)),
            };
            let number = (name == Name::Json).then(|| self.framer.progress().records());
            match pushed {
                Ok(true) => note(Outcome::Row(number.unwrap_or(piece.line))),
                Ok(false) => {}
                Err(reason) => note(Outcome::Rejected(Rejected {
                    line: (name != Name::Bytes).then_some(piece.line),
                    record: number.filter(|_| !record.is_empty()),
                    ..Rejected::whole(record, reason)
                })),
            }
        }
        Ok(Pass { bytes: used, ran_dry: false })
    }
}

fn valid_start(bytes: &[u8]) -> &str {
    simdutf8::compat::from_utf8(bytes)
        .or_else(|error| simdutf8::compat::from_utf8(&bytes[..error.valid_up_to()]))
        .unwrap_or_default()
}

/// Some files would be rejected line by line, or worse, accepted. Their first bytes give them away.
fn why_not_text(start: &[u8]) -> Option<&'static str> {
    match start {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => {
            Some("is UTF-32, and only UTF-8 can be read; convert it with `iconv -f UTF-32 -t UTF-8`")
        }
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [1..=0xFF, 0, 1..=0xFF, 0, ..] | [0, 1..=0xFF, 0, 1..=0xFF, ..] => {
            Some("is UTF-16, and only UTF-8 can be read; convert it with `iconv -f UTF-16 -t UTF-8`")
        }
        [0x1F, 0x8B, ..] => Some("is compressed with gzip; unpack it with `gunzip`"),
        [0x28, 0xB5, 0x2F, 0xFD, ..]
        | [0xFD, b'7', b'z', b'X', b'Z', ..]
        | [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => {
            Some("is compressed with zstd, xz or bzip2; unpack it, or compress it with gzip")
        }
        [b'P', b'K', 3, 4, ..] | [0xD0, 0xCF, 0x11, 0xE0, ..] => {
            Some("is a zip archive or a spreadsheet, not text; unpack or export it")
        }
        _ => None,
    }
}

/// With no flaw, the record is not UTF-8.
fn explain(flaw: Option<Flaw>, record: &[u8], format: &InputFormat) -> String {
    let limit = ByteSize(format.max_record_bytes as u64);
    match flaw {
        None => format!(
            "the record is not UTF-8 at byte {}; convert the input, as with `iconv -f WINDOWS-1252 -t UTF-8`",
            valid_start(record).len() + 1
        ),
        Some(Flaw::TooLong) => {
            format!("the record is longer than the limit of {limit}; raise `max-record-size` in the spout's config")
        }
        Some(Flaw::CarriageReturns) => {
            r"the input's lines end in CR alone, and only LF or CRLF can be read; convert it with `tr '\r' '\n'`".into()
        }
        Some(Flaw::Continuation) => "the record grew after it was read as the last of the file, and this is the rest \
                                     of it; finish a file before it is read, or set `follow: true`"
            .into(),
        Some(Flaw::UnclosedQuote) => format!(
            "a quote that opens on this line is not closed, or not within the `max-record-size` of {limit}; \
             close it, and write a quote inside a cell twice"
        ),
        Some(Flaw::UnclosedArray) => {
            "the JSON ends here with a bracket still open, so records may be missing; the input may be cut short".into()
        }
    }
}
