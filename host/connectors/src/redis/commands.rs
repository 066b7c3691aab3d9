//! The commands that write one row.

use std::time::Duration;

use arashi_model::{Batch, Fault, Field, Type, Value, json};
use redis::Pipeline;

use crate::{
    config::list,
    format::{OutputFormat, RowEncoder},
};

/// How rows are kept.
pub struct Layout {
    pub prefix: String,
    pub key: Vec<String>,
    /// With one, a row is a string. With none, it is a hash.
    pub format: Option<OutputFormat>,
    pub expiry: Option<Duration>,
}

/// For one input.
pub struct Commands {
    prefix: String,
    names: Vec<String>,
    key: Vec<usize>,
    encoder: Option<RowEncoder>,
    expiry_ms: Option<u64>,
}

impl Commands {
    pub fn new(layout: &Layout, fields: &[Field]) -> Result<Self, String> {
        let names: Vec<_> = fields.iter().map(|field| field.name.as_str()).collect();
        let find = |name: &String| {
            let unknown = || format!("`key` names `{name}`, but the input's fields are {}", list(&names, "and"));
            names.iter().position(|known| known == name).ok_or_else(unknown)
        };
        let key: Vec<_> = layout.key.iter().map(find).collect::<Result<_, _>>()?;
        if names.is_empty() {
            return Err("the input has no fields to write".to_owned());
        } else if key.is_empty() && layout.prefix.is_empty() {
            return Err("with no fields in `key`, it needs a `prefix` to write to".to_owned());
        }
        // A format of one value takes the field that is not the key.
        let beside_key: Vec<_> = layout.key.iter().map(String::as_str).collect();
        let encoder =
            |format| RowEncoder::new(format, fields, &[]).or_else(|_| RowEncoder::new(format, fields, &beside_key));
        Ok(Self {
            prefix: layout.prefix.clone(),
            encoder: layout.format.map(encoder).transpose()?,
            names: names.into_iter().map(str::to_owned).collect(),
            key,
            expiry_ms: layout.expiry.map(|expiry| expiry.as_millis().max(1) as u64),
        })
    }

    /// Adds the row's commands, or none, and returns its key and about their size.
    pub fn add(&mut self, pipeline: &mut Pipeline, batch: &Batch, row: usize) -> Result<(Vec<u8>, usize), Fault> {
        let (key, mut text) = (self.key(batch, row)?, Vec::new());
        if let Some(encoder) = &mut self.encoder {
            if encoder.is_null(batch, row) {
                pipeline.cmd("DEL").arg(&key);
            } else {
                encoder.message(batch, row, &mut text)?;
                pipeline.cmd("SET").arg(&key).arg(&text).arg(self.expiry_ms.map(|expiry| ("PX", expiry)));
            }
            let bytes = key.len() + text.len();
            return Ok((key, bytes));
        }
        let cells = |is_null| self.names.iter().zip(&batch.columns).filter(move |(_, it)| it.is_null(row) == is_null);
        let mut bytes = 2 * key.len() + self.names.iter().map(|name| name.len() + 16).sum::<usize>();
        if cells(false).next().is_some() {
            pipeline.cmd("HSET").arg(&key);
        }
        for (name, column) in cells(false) {
            text.clear();
            write_plain(&mut text, column.value(row));
            bytes += text.len();
            pipeline.arg(name).arg(&text);
        }
        if cells(true).next().is_some() {
            pipeline.cmd("HDEL").arg(&key).arg(cells(true).map(|(name, _)| name).collect::<Vec<_>>());
        }
        Ok((key, bytes))
    }

    /// A hash gets its expiry from a command of its own.
    pub fn hash_expiry_ms(&self) -> Option<u64> {
        self.expiry_ms.filter(|_| self.encoder.is_none())
    }

    fn key(&self, batch: &Batch, row: usize) -> Result<Vec<u8>, Fault> {
        let mut key = self.prefix.clone().into_bytes();
        for (nth, &field) in self.key.iter().enumerate() {
            let (column, is_last) = (&batch.columns[field], nth + 1 == self.key.len());
            let Some(cell) = column.cell(row) else {
                return Err(Fault::invalid(format!(
                    "the field `{}` is null, and is part of the key",
                    self.names[field]
                )));
            };
            if !is_last && matches!(column.ty(), Type::Text | Type::Bytes | Type::Json) {
                // Or `a:b` and `c` would have the key of `a` and `b:c`.
                key.extend(
                    cell.iter().flat_map(|&byte| b":\\".contains(&byte).then_some(b'\\').into_iter().chain([byte])),
                );
            } else {
                write_plain(&mut key, column.value(row));
            }
            key.extend((!is_last).then_some(b':'));
        }
        Ok(key)
    }
}

/// Text and bytes as they are, and the rest as in JSON, without quotes.
fn write_plain(out: &mut Vec<u8>, value: Value<'_>) {
    let start = out.len();
    match value {
        Value::Text(text) | Value::Json(text) => out.extend(text.as_bytes()),
        Value::Bytes(bytes) => out.extend(bytes),
        _ => {
            json::write_value(out, value);
            if out.pop_if(|last| *last == b'"').is_some() {
                out.remove(start);
            }
        }
    }
}
