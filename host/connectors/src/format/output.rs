//! The format that a sink writes, and its cells if it is CSV.

use arashi_model::{Field, Type, Value, json};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Name, csv};
use crate::config::Config;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct OutputFormat {
    pub(super) name: Name,
    pub(super) delimiter: u8,
    pub(super) has_header: bool,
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

    pub(super) fn write_cell(self, out: &mut Vec<u8>, text: &str) {
        let is_formula = text.starts_with(['\t', '\r'])
            || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        self.write_quoted(out, if is_formula && self.escapes_formulas { b"'" } else { b"" }, text.as_bytes());
    }

    fn write_quoted(self, out: &mut Vec<u8>, mark: &[u8], text: &[u8]) {
        // A spreadsheet may split at any of these, whichever is the delimiter.
        let is_special =
            |byte: &u8| matches!(byte, b'"' | b',' | b';' | b'\t' | b'\r' | b'\n') || *byte == self.delimiter;
        let has_fragile_ends = text.trim_ascii().len() < text.len() || text.starts_with("\u{FEFF}".as_bytes());
        if !(text.is_empty() || has_fragile_ends || text.iter().any(is_special)) {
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

    pub(super) fn write_value(self, out: &mut Vec<u8>, value: Value<'_>) {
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
