//! Turns the bytes of one partition into chunks: a row for each good record, a reject for each bad one.

use std::io::{self, Read};

use arashi_model::{Batch, Chunk, Fault, Places, SourceOutput};

use super::{
    InputFormat, Layout, Name, Progress, Rows,
    buffer::Buffer,
    document::{Bounds, Document, Outcome},
    framing::Syntax,
};

/// Bounds a chunk of tiny records, each of which may become many nulls or a long reason.
const MAX_CELLS: usize = 1 << 16;

pub struct Decoder {
    format: InputFormat,
    partition: String,
    buffer: Buffer,
    document: Document,
    has_ended: bool,
    /// A little over the recent average, so that columns are made at the size that they need.
    record_bytes: usize,
    /// Nothing more can be cut from the buffer.
    is_dry: bool,
}

impl Decoder {
    pub fn new(format: &InputFormat, partition: String, progress: Progress) -> Self {
        let (document, buffer) = (Document::new(format, progress), Buffer::default());
        Self { format: format.clone(), partition, buffer, document, has_ended: false, record_bytes: 64, is_dry: true }
    }

    pub fn partition(&self) -> &str {
        &self.partition
    }

    pub fn rename(&mut self, partition: String) {
        self.partition = partition;
    }

    pub fn progress(&self) -> Progress {
        self.document.framer.progress()
    }

    /// The bytes that have been fed and not yet consumed.
    pub fn pending(&self) -> &[u8] {
        self.buffer.pending()
    }

    pub fn is_starved(&self) -> bool {
        self.is_dry && !self.has_ended
    }

    pub fn is_finished(&self) -> bool {
        self.is_dry && self.has_ended
    }

    pub fn capacity_for(&self, max_bytes: usize) -> usize {
        self.buffer.capacity_for(max_bytes)
    }

    /// Reads up to `max_bytes`, and says how many.
    pub fn feed(&mut self, input: impl Read, max_bytes: usize) -> io::Result<usize> {
        let before = self.pending().len();
        let fed = self.buffer.feed(input, max_bytes);
        self.is_dry &= self.pending().len() == before;
        fed
    }

    /// Says that nothing more will be fed, so what is pending is the last record.
    pub fn end(&mut self) {
        (self.has_ended, self.is_dry) = (true, false);
    }

    /// Whether it has yet to see what it needs from the start of the stream to read the middle.
    pub fn lacks_header(&self) -> bool {
        matches!(*self.format.layout, Layout::Table(_)) && !self.document.heading.is_known()
    }

    /// Goes on from another place in the same stream, keeping its header.
    pub fn jump(&mut self, progress: Progress) {
        let heading = std::mem::take(&mut self.document.heading);
        *self = Self::new(&self.format, std::mem::take(&mut self.partition), progress);
        self.document.heading = heading;
    }

    /// Decodes up to `max_rows` of the records that begin in the next `max_bytes`. Also gives the bytes used up.
    pub fn decode(&mut self, max_rows: usize, max_bytes: usize) -> Result<(Chunk, &[u8]), Fault> {
        let bounds = Bounds { records: max_rows.clamp(1, MAX_CELLS / self.format.fields.len()), bytes: max_bytes };
        let pending = self.buffer.pending();
        let capacity = bounds.records.min(pending.len() * 4 / 3 / self.record_bytes + 1);
        let mut rows = Rows::new(self.format.clone(), capacity, pending.len().min(capacity * self.record_bytes));
        let mut chunk = Chunk { partition: self.partition.clone(), ..Chunk::default() };
        let mut numbers = Vec::with_capacity(capacity);
        let pass = self.document.read(pending, self.has_ended, bounds, &mut rows, |outcome| match outcome {
            Outcome::Row(number) => numbers.push(number),
            Outcome::Rejected(rejected) => chunk.rejects.push(rejected.at("")),
        });
        let pass = pass.map_err(|cause| Fault::fatal(format!("{} {cause}", self.partition)))?;
        self.is_dry = pass.ran_dry;
        if !numbers.is_empty() {
            self.record_bytes = pass.bytes * 9 / 8 / numbers.len() + 1;
            let batch = Batch::new(numbers.len(), rows.into_columns());
            chunk.outputs.push(SourceOutput { batch, places: self.places(numbers), ..SourceOutput::default() });
        }
        Ok((chunk, self.buffer.consume(pass.bytes)))
    }

    /// Passes over the records that begin in the next `max_bytes`, and gives the bytes used up.
    pub fn skim(&mut self, max_bytes: usize) -> &[u8] {
        let (Document { framer, heading }, pending, mut used) = (&mut self.document, self.buffer.pending(), 0);
        if let Layout::Table(table) = &*self.format.layout {
            framer.syntax = Syntax::Csv { delimiter: heading.delimiter(table) };
        }
        while !self.is_dry && (used < max_bytes || !framer.progress().is_between_records()) {
            match framer.next(&pending[used..], self.has_ended) {
                Some(piece) => used += piece.bytes,
                None => self.is_dry = true,
            }
        }
        self.buffer.consume(used)
    }

    fn places(&self, numbers: Vec<u64>) -> Places {
        let unit = match self.format.name {
            Name::Bytes => return Places::Unknown,
            Name::Json => "record".to_owned(),
            _ => "line".to_owned(),
        };
        match numbers[..] {
            [first] => Places::Run { unit, first },
            [first, .., last] if last - first + 1 == numbers.len() as u64 => Places::Run { unit, first },
            _ => Places::Each { unit, numbers },
        }
    }
}
