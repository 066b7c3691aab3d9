//! Rows as bytes: one row as a message, or many as a body or a file.

use arashi_model::{Batch, Fault, Field, Type, Value, json};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Name, csv};
use crate::config::Config;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct OutputFormat {
    name: Name,
    delimiter: u8,
    has_header: bool,
    /// Whether text that a spreadsheet would run is marked as text.
    escapes_formulas: bool,
}

impl OutputFormat {
    pub fn configure(config: &mut Config<'_>) -> Self {
        Self::configure_or(config, "jsonl")
    }

    pub fn configure_or(config: &mut Config<'_>, default: &str) -> Self {
        let name = Name::configure(config, default);
        if let Some(name) = name.filter(|&name| name != Name::Csv) {
            name.refuse(config, &["delimiter", "header", "formulas"], "`csv`");
        }
        Self {
            name: name.unwrap_or(Name::Jsonl),
            delimiter: csv::delimiter(config).unwrap_or(b','),
            has_header: config.flag("header").unwrap_or(true),
            escapes_formulas: config.choice("formulas", &[("escape", true), ("keep", false)]).unwrap_or(true),
        }
    }

    pub fn name(self) -> &'static str {
        self.name.spelling()
    }

    pub fn content_type(self) -> &'static str {
        match self.name {
            Name::Lines => "text/plain; charset=utf-8",
            Name::Bytes => "application/octet-stream",
            Name::Jsonl => "application/x-ndjson",
            Name::Json => "application/json",
            Name::Csv => "text/csv; charset=utf-8",
        }
    }

    /// Whether the rows of one body can be told apart.
    pub fn holds_many(self) -> bool {
        self.name != Name::Bytes
    }

    pub fn is_array(self) -> bool {
        self.name == Name::Json
    }

    pub(super) fn has_lines(self) -> bool {
        matches!(self.name, Name::Lines | Name::Jsonl | Name::Csv)
    }

    pub(super) fn is_table(self) -> bool {
        self.name == Name::Csv
    }

    pub fn check(self, fields: &[Field]) -> Result<(), String> {
        let wanted = match (self.name, fields) {
            (Name::Lines, [Field { ty: Type::Text, .. }])
            | (Name::Bytes, [Field { ty: Type::Bytes | Type::Text | Type::Json, .. }])
            | (Name::Csv, [_, ..])
            | (Name::Jsonl | Name::Json, _) => return Ok(()),
            (Name::Lines, _) => "one text field",
            (Name::Bytes, _) => "one field of bytes, text or json",
            (Name::Csv, _) => "at least one field",
        };
        let fields: Vec<_> = fields.iter().map(Field::to_string).collect();
        Err(format!(
            "`format: {}` writes {wanted}, but this input has {{{}}}; \
             pick one with `fields:` on the input, or use `format: jsonl`",
            self.name(),
            fields.join(", ")
        ))
    }

    fn write_cell(self, out: &mut Vec<u8>, text: &str) {
        let is_formula = text.starts_with(['\t', '\r'])
            || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        self.write_quoted(out, if is_formula && self.escapes_formulas { b"'" } else { b"" }, text.as_bytes());
    }

    fn write_quoted(self, out: &mut Vec<u8>, mark: &[u8], text: &[u8]) {
        // A spreadsheet may split at any of these, whichever is the delimiter.
        let is_special = |byte: &u8| matches!(byte, b'"' | b',' | b';' | b'\t' | b'\r' | b'\n') || *byte == self.delimiter;
        let is_plain = !text.is_empty() && text.trim_ascii().len() == text.len() && !text.iter().any(is_special);
        if is_plain {
            return [mark, text].into_iter().for_each(|part| out.extend_from_slice(part));
        }
        out.push(b'"');
        out.extend_from_slice(mark);
        let start = out.len();
        out.resize(start + text.len() * 2, 0);
        let (_, _, written) = csv_core::quote(text, &mut out[start..], b'"', b'\\', true);
        out.truncate(start + written);
        out.push(b'"');
    }

    fn write_value(self, out: &mut Vec<u8>, value: Value<'_>) {
        match value {
            Value::Null => {}
            Value::Text(text) => self.write_cell(out, text),
            Value::Bytes(bytes) => self.write_cell(out, &BASE64_STANDARD.encode(bytes)),
            Value::Json(text) => self.write_quoted(out, b"", text.trim().as_bytes()),
            // As in JSON, but with quotes only where the delimiter calls for them.
            _ => {
                let start = out.len();
                json::write_value(out, value);
                if out[start..].contains(&self.delimiter) && out[start] != b'"' {
                    out.insert(start, b'"');
                    out.push(b'"');
                } else if out[start] == b'"' && !out[start..].contains(&self.delimiter) {
                    out.remove(start);
                    out.pop();
                }
            }
        }
    }
}

/// Writes the rows of one input.
#[derive(Clone)]
pub struct RowEncoder {
    format: OutputFormat,
    columns: Vec<Written>,
    header: Vec<u8>,
}

#[derive(Clone)]
struct Written {
    index: usize,
    name: String,
    /// What precedes its value in an object.
    key: Vec<u8>,
}

impl RowEncoder {
    pub fn new(format: OutputFormat, fields: &[Field], leave_out: &[&str]) -> Result<Self, String> {
        let kept = fields.iter().enumerate().filter(|(_, field)| !leave_out.contains(&field.name.as_str()));
        format.check(&kept.clone().map(|(_, field)| field.clone()).collect::<Vec<_>>())?;
        let (mut columns, mut header) = (Vec::new(), Vec::new());
        for (index, Field { name, .. }) in kept {
            let comma = if columns.is_empty() { "" } else { "," };
            let key = format!("{comma}{}:", serde_json::Value::from(name.as_str())).into_bytes();
            columns.push(Written { index, name: name.clone(), key });
            if format.is_table() && format.has_header {
                format.write_cell(&mut header, name);
                header.push(format.delimiter);
            }
        }
        header.last_mut().into_iter().for_each(|last| *last = b'\n');
        Ok(Self { format, columns, header })
    }

    /// Whether the row is one null in `lines` or `bytes`, which only a message with no value can stand for.
    pub fn is_null(&self, batch: &Batch, row: usize) -> bool {
        matches!(self.format.name, Name::Lines | Name::Bytes) && batch.columns[self.columns[0].index].is_null(row)
    }

    /// Appends one row as a whole message, or nothing.
    pub fn message(&self, batch: &Batch, row: usize, out: &mut Vec<u8>) -> Result<(), Fault> {
        out.extend_from_slice(&self.header);
        match self.format.name {
            Name::Lines | Name::Bytes => out.extend_from_slice(self.plain(batch, row)?),
            Name::Jsonl | Name::Json => self.object(batch, row, out),
            Name::Csv => self.cells(batch, row, out),
        }
        Ok(())
    }

    pub fn begin(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(if self.format.is_array() { b"[" } else { &self.header });
    }

    /// Appends one row of a body, or nothing.
    pub fn record(&self, batch: &Batch, row: usize, is_first: bool, out: &mut Vec<u8>) -> Result<(), Fault> {
        match self.format.name {
            Name::Lines | Name::Bytes => out.extend_from_slice(self.plain(batch, row)?),
            Name::Json => {
                out.extend_from_slice(&b",\n"[usize::from(is_first)..]);
                self.object(batch, row, out);
            }
            Name::Jsonl => self.object(batch, row, out),
            Name::Csv => self.cells(batch, row, out),
        }
        out.extend(self.format.has_lines().then_some(b'\n'));
        Ok(())
    }

    pub fn end(&self, out: &mut Vec<u8>) {
        if self.format.is_array() {
            out.extend_from_slice(b"\n]\n");
        }
    }

    fn plain<'a>(&self, batch: &'a Batch, row: usize) -> Result<&'a [u8], Fault> {
        let Written { index, name, .. } = &self.columns[0];
        let flaw = match batch.columns[*index].cell(row) {
            Some(cell) if self.format.name == Name::Bytes || !cell.contains(&b'\n') => return Ok(cell),
            Some(_) => "has a line break",
            None => "is null",
        };
        let format = self.format.name();
        Err(Fault::invalid(format!("field `{name}` {flaw}, which `format: {format}` cannot write; use `format: jsonl`")))
    }

    fn object(&self, batch: &Batch, row: usize, out: &mut Vec<u8>) {
        out.push(b'{');
        for column in &self.columns {
            out.extend_from_slice(&column.key);
            json::write_value(out, batch.columns[column.index].value(row));
        }
        out.push(b'}');
    }

    fn cells(&self, batch: &Batch, row: usize, out: &mut Vec<u8>) {
        let start = out.len();
        for column in &self.columns {
            self.format.write_value(out, batch.columns[column.index].value(row));
            out.push(self.format.delimiter);
        }
        out.pop();
        // Readers pass over an empty line.
        if out.len() == start {
            out.extend_from_slice(b"\"\"");
        }
    }
}
