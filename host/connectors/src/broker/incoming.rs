//! Makes rows of the messages of one partition.

use std::{ops::Range, sync::Arc};

use arashi_model::{Batch, Chunk, Column, Field, Places, Reject, SourceOutput, Type, Value, shorten};
use serde_json::{Map, map::Entry};

use super::{Part, metadata};
use crate::{
    Config,
    format::{InputFormat, Rows},
};

/// Each row of a message has a copy of its metadata.
const MAX_COPIED_BYTES: usize = 32 << 20;
const SHOWN_BYTES: usize = 1024;

/// A name, and a value that may be null.
pub type Header<'a> = (&'a [u8], Option<&'a [u8]>);

#[derive(Default)]
pub struct Incoming<'a> {
    pub payload: Option<&'a [u8]>,
    pub key: Option<&'a [u8]>,
    pub channel: &'a str,
    pub partition: i32,
    pub place: u64,
    pub micros: Option<i64>,
    /// Needed only if [`Shape::reads_headers`].
    pub headers: &'a [Header<'a>],
}

/// The fields that a spout makes of a message.
pub struct Shape {
    format: InputFormat,
    metadata: Vec<(Field, Part)>,
    unit: &'static str,
    pub reads_headers: bool,
    pub reads_time: bool,
}

impl Shape {
    /// `unit` is what the broker calls a message's place.
    pub fn configure(
        config: &mut Config<'_>,
        format: Option<InputFormat>,
        unit: &'static str,
        offered: &[(&'static str, Part)],
    ) -> Option<Arc<Self>> {
        let payload = format.as_ref().map(InputFormat::fields).unwrap_or_default();
        let metadata = metadata::configure(config, offered, &payload);
        let reads_headers = metadata.iter().any(|(_, part)| matches!(part, Part::Headers | Part::Header(..)));
        let reads_time = metadata.iter().any(|(_, part)| *part == Part::Timestamp);
        Some(Arc::new(Self { format: format?, metadata, unit, reads_headers, reads_time }))
    }

    pub fn fields(&self) -> Vec<Field> {
        self.format.fields().into_iter().chain(self.metadata.iter().map(|(field, _)| field.clone())).collect()
    }
}

pub struct Collector {
    shape: Arc<Shape>,
    rows: Rows,
    /// Those of `rows` that are dead letters after all.
    withdrawn: Vec<Range<usize>>,
    metadata: Vec<Column>,
    places: Vec<u64>,
    rejects: Vec<Reject>,
}

impl Collector {
    pub fn new(shape: &Arc<Shape>) -> Self {
        Self {
            rows: shape.format.rows(0),
            withdrawn: Vec::new(),
            metadata: shape.metadata.iter().map(|(field, _)| Column::new(field.ty)).collect(),
            places: Vec::new(),
            rejects: Vec::new(),
            shape: shape.clone(),
        }
    }

    /// Returns about how much it has grown: in rows or dead letters, and in bytes.
    pub fn push(&mut self, message: &Incoming<'_>) -> (usize, usize) {
        let (before, rejected, unit) = (self.places.len(), self.rejects.len(), self.shape.unit);
        let place = || format!("{unit} {}", message.place);
        let pushed = self.push_metadata(message).and_then(|bytes| {
            let rows = self.rows.push_message(message.payload, |bad| self.rejects.push(bad.at(&place())));
            if rows.saturating_mul(bytes) > MAX_COPIED_BYTES.max(bytes) {
                self.withdrawn.push(self.rows.len() - rows..self.rows.len());
                let most = MAX_COPIED_BYTES >> 20;
                return Err(format!("its {rows} rows would have more than {most} MiB of `metadata` between them"));
            }
            Ok((rows, rows * bytes))
        });
        let (rows, bytes) = pushed.unwrap_or_else(|reason| {
            let payload = message.payload.unwrap_or_default();
            let content = String::from_utf8_lossy(&payload[..payload.len().min(2 * SHOWN_BYTES)]).into_owned();
            self.rejects.push(Reject { place: place(), content: shorten(content, SHOWN_BYTES), reason });
            (0, 0)
        });
        if rows != 1 {
            self.repeat_metadata(before, rows);
        }
        self.places.resize(before + rows, message.place);
        ((rows + self.rejects.len() - rejected).max(1), bytes + message.payload.map_or(0, <[u8]>::len))
    }

    pub fn is_full(&self) -> bool {
        self.rows.is_full()
    }

    pub fn into_chunk(self, partition: String, position: Vec<u8>) -> Chunk {
        let decoded = self.rows.len();
        let mut columns = self.rows.into_columns();
        if !self.withdrawn.is_empty() {
            let is_kept = |row: &usize| !self.withdrawn.iter().any(|rows| rows.contains(row));
            let kept: Vec<u32> = (0..decoded).filter(is_kept).map(|row| row as u32).collect();
            columns = columns.iter().map(|column| column.take(&kept)).collect();
        }
        let batch = Batch::new(self.places.len(), columns.into_iter().chain(self.metadata));
        let (unit, numbers) = (self.shape.unit.to_owned(), self.places);
        let places = match numbers.first() {
            Some(&first) if numbers.iter().zip(first..).all(|(&a, b)| a == b) => Places::Run { unit, first },
            _ => Places::Each { unit, numbers },
        };
        let outputs = vec![SourceOutput { batch, places, ..SourceOutput::default() }];
        Chunk { partition, position: Some(position), outputs, rejects: self.rejects }
    }

    /// Adds one row, and returns its bytes.
    fn push_metadata(&mut self, message: &Incoming<'_>) -> Result<usize, String> {
        let mut bytes = 0;
        for (column, (field, part)) in self.metadata.iter_mut().zip(&self.shape.metadata) {
            let before = column.data().len();
            push_part(column, part, message).map_err(|reason| format!("field `{}`: {reason}", field.name))?;
            bytes += column.data().len() - before;
        }
        Ok(bytes)
    }

    fn repeat_metadata(&mut self, row: usize, times: usize) {
        for column in &mut self.metadata {
            let cell = (times > 0).then(|| column.cell(row).map(Vec::from)).flatten();
            column.truncate(row);
            (0..times).for_each(|_| column.push_cell(cell.as_deref()));
        }
    }
}

fn push_part(column: &mut Column, part: &Part, message: &Incoming<'_>) -> Result<(), String> {
    let is_misfit = |cell: Option<&[u8]>, ty| ty == Type::Text && cell.is_some_and(|it| str::from_utf8(it).is_err());
    match part {
        Part::Key(ty) if is_misfit(message.key, *ty) => return Err("the key is not UTF-8; ask for `key-bytes`".into()),
        Part::Key(_) => column.push_cell(message.key),
        Part::Channel => column.push(Value::Text(message.channel)),
        Part::Partition => column.push(Value::Int(message.partition.into())),
        Part::Place => column.push(Value::Int(message.place as i64)),
        Part::Timestamp => column.push(Value::Timestamp(message.micros.ok_or("the message has no timestamp")?)),
        Part::Headers => column.push(Value::Json(&headers_as_json(message.headers)?)),
        Part::Header(wanted, ty) => {
            let cell = message.headers.iter().rfind(|(name, _)| *name == wanted.as_bytes()).and_then(|(_, it)| *it);
            if is_misfit(cell, *ty) {
                return Err(format!("the header is not UTF-8; ask for `header-bytes:{wanted}`"));
            }
            column.push_cell(cell);
        }
    }
    Ok(())
}

/// An object of texts. A name that is repeated has a list.
fn headers_as_json(headers: &[Header<'_>]) -> Result<String, String> {
    let mut object = Map::new();
    for &(name, value) in headers {
        let (Ok(name), Ok(value)) = (str::from_utf8(name), value.map(str::from_utf8).transpose()) else {
            let name = shorten(String::from_utf8_lossy(name).into_owned(), 60);
            return Err(format!("the header `{name}` is not UTF-8; ask for each one that you need by its name"));
        };
        match object.entry(name) {
            Entry::Vacant(entry) => drop(entry.insert(value.into())),
            Entry::Occupied(entry) => match entry.into_mut() {
                serde_json::Value::Array(values) => values.push(value.into()),
                first => *first = vec![first.take(), value.into()].into(),
            },
        }
    }
    Ok(serde_json::Value::Object(object).to_string())
}
