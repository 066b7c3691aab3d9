//! Turns the lines of one partition into a chunk: a row for each good record, a reject for each bad one.

use arashi_model::{Batch, Chunk, Column, Fault, Places, Reject, SourceOutput, Type, Value, shorten};
use bytesize::ByteSize;

use super::{
    InputFormat, Layout, Progress,
    framing::{Flaw, Framer, Line},
    jsonl::ObjectRows,
};

/// Bounds a chunk of tiny records, each of which may become many nulls or a long reason.
const MAX_CELLS: usize = 1 << 16;
/// How much of a bad record its dead letter keeps.
const MAX_REJECT_BYTES: usize = 8 << 10;

pub struct Decoder {
    pub framer: Framer,
    format: InputFormat,
    partition: String,
}

impl Decoder {
    pub fn new(format: &InputFormat, partition: String, progress: Progress) -> Self {
        Self { framer: Framer::new(progress, format.max_line_bytes), format: format.clone(), partition }
    }

    pub fn partition(&self) -> &str {
        &self.partition
    }

    /// Decodes up to `max_rows` of the lines that have been fed. Also gives the bytes that this used up.
    pub fn decode(&mut self, max_rows: usize) -> Result<(Chunk, &[u8]), Fault> {
        if let Some(cause) = self.framer.is_at_start().then(|| why_not_text(self.framer.pending())).flatten() {
            return Err(Fault::fatal(format!("{} {cause}", self.partition)));
        }
        let width = match &self.format.layout {
            Layout::Lines => 1,
            Layout::Jsonl(schema) => schema.fields().len(),
        };
        let cut = self.framer.cut(max_rows.clamp(1, MAX_CELLS / width));
        let mut rows = match &self.format.layout {
            Layout::Lines => Rows::Lines(Column::with_capacity(Type::Text, cut.lines.len(), cut.consumed.len())),
            Layout::Jsonl(schema) => Rows::Objects(ObjectRows::new(schema, cut.lines.len())),
        };
        let mut chunk = Chunk { partition: self.partition.clone(), ..Chunk::default() };
        let mut numbers = Vec::with_capacity(cut.lines.len());
        for (number, line) in cut.lines {
            match line {
                Line::Text(text) if rows.skips(text) => {}
                Line::Text(text) => match rows.push(text) {
                    Ok(()) => numbers.push(number),
                    Err(reason) => chunk.rejects.push(reject(number, text.as_bytes(), reason)),
                },
                Line::Flawed(flaw, bytes) => {
                    chunk.rejects.push(reject(number, bytes, explain(flaw, self.format.max_line_bytes)));
                }
            }
        }
        if !numbers.is_empty() {
            let batch = Batch::new(numbers.len(), rows.into_columns());
            chunk.outputs.push(SourceOutput { batch, places: places(numbers), ..SourceOutput::default() });
        }
        Ok((chunk, cut.consumed))
    }
}

enum Rows<'a> {
    Lines(Column),
    Objects(ObjectRows<'a>),
}

impl<'a> Rows<'a> {
    fn skips(&self, line: &str) -> bool {
        matches!(self, Self::Objects(_)) && line.trim_start().is_empty()
    }

    fn push(&mut self, line: &'a str) -> Result<(), String> {
        match self {
            Self::Lines(column) => column.push(Value::Text(line)),
            Self::Objects(rows) => rows.push(line)?,
        }
        Ok(())
    }

    fn into_columns(self) -> Vec<Column> {
        match self {
            Self::Lines(column) => vec![column],
            Self::Objects(rows) => rows.into_columns(),
        }
    }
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
        [b'P', b'K', 3, 4, ..] => Some("is a zip archive or a spreadsheet, not text; unpack or export it"),
        _ => None,
    }
}

fn explain(flaw: Flaw, max_line_bytes: usize) -> String {
    match flaw {
        Flaw::NotUtf8 { valid_bytes } => format!(
            "the line is not UTF-8 at byte {}; convert the input, as with `iconv -f WINDOWS-1252 -t UTF-8`",
            valid_bytes + 1
        ),
        Flaw::TooLong => format!(
            "the line is longer than the limit of {}; raise `max-line-size` in the spout's config",
            ByteSize(max_line_bytes as u64)
        ),
        Flaw::CarriageReturns => {
            r"the input's lines end in CR alone, and only LF or CRLF can be read; convert it with `tr '\r' '\n'`"
                .to_owned()
        }
        Flaw::Continuation => "the line grew after it was read as the last of the file, and this is the rest of it; \
                               end a file with a newline before it is read"
            .to_owned(),
    }
}

fn reject(number: u64, record: &[u8], reason: String) -> Reject {
    // A few bytes over, so that the cut falls between characters and is marked.
    let start = String::from_utf8_lossy(&record[..record.len().min(MAX_REJECT_BYTES + 4)]);
    Reject { place: format!("line {number}"), content: shorten(start.into_owned(), MAX_REJECT_BYTES), reason }
}

fn places(numbers: Vec<u64>) -> Places {
    let unit = "line".to_owned();
    match numbers[..] {
        [first] => Places::Run { unit, first },
        [first, .., last] if last - first + 1 == numbers.len() as u64 => Places::Run { unit, first },
        _ => Places::Each { unit, numbers },
    }
}
