//! Rows as bytes: one row as a message, or many as a body or a file.

use arashi_model::{Batch, Fault, Field, json};

use super::{Name, OutputFormat};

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
        Err(Fault::invalid(format!(
            "field `{name}` {flaw}, which `format: {format}` cannot write; use `format: jsonl`"
        )))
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
