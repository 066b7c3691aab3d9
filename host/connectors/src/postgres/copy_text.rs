//! Rows in the text format of `COPY`, from which the server makes whatever type a column has.

use std::io::Write;

use arashi_model::{Batch, Fault, Type, Value, json};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::value::RawValue;

use super::table::Target;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spelling {
    Plain,
    Hex,
    Json,
    /// A JSON array, for an array column.
    Array,
}

impl Spelling {
    /// None if no value of the type could go in such a column. `category` is `pg_type.typcategory`.
    pub fn choose(ty: Type, category: &str, column_type: &str) -> Option<Self> {
        Some(match (ty, category, column_type) {
            (Type::Bytes | Type::Text, _, "bytea") => Self::Hex,
            (Type::Text, ..) | (_, "S", _) => Self::Plain,
            (_, _, "json" | "jsonb") => Self::Json,
            (Type::Json, "A", _) => Self::Array,
            (Type::Bool, "B", _) | (Type::Int | Type::Float, "N" | "T", _) => Self::Plain,
            (Type::Timestamp, _, "timestamptz" | "timestamp" | "date") => Self::Plain,
            // An extension's type, such as a vector, may well read JSON.
            (Type::Json, "U", _) => Self::Plain,
            _ => return None,
        })
    }
}

/// Adds one line, or nothing if the row cannot be written.
pub fn write_row(out: &mut Vec<u8>, target: &Target, batch: &Batch, row: usize) -> Result<(), Fault> {
    let start = out.len();
    if target.upsert.is_some() {
        out.extend(itoa::Buffer::new().format(row).as_bytes());
        out.push(b'\t');
    }
    for ((name, spelling, is_key), column) in target.fields.iter().zip(&batch.columns) {
        let written = match column.value(row) {
            Value::Null if *is_key => Err("is null, and is part of the key"),
            value => write_value(out, value, *spelling),
        };
        if let Err(reason) = written {
            out.truncate(start);
            return Err(Fault::invalid(format!("the field `{name}` {reason}")));
        }
        out.push(b'\t');
    }
    out.pop();
    out.push(b'\n');
    Ok(())
}

fn write_value(out: &mut Vec<u8>, value: Value<'_>, spelling: Spelling) -> Result<(), &'static str> {
    match (value, spelling) {
        (Value::Null, _) => out.extend(b"\\N"),
        (Value::Json(text), Spelling::Array) => return escape(out, array(text)?.as_bytes()),
        (Value::Text(text), Spelling::Hex) => hex(out, text.as_bytes()),
        (Value::Bytes(bytes), Spelling::Hex) => hex(out, bytes),
        (Value::Text(text) | Value::Json(text), _) => return escape(out, text.as_bytes()),
        (Value::Int(number), _) => out.extend(itoa::Buffer::new().format(number).as_bytes()),
        (Value::Bool(_), _) | (_, Spelling::Json) => json::write_value(out, value),
        (Value::Bytes(bytes), _) => out.extend(BASE64_STANDARD.encode(bytes).as_bytes()),
        (Value::Float(f64::INFINITY), _) => out.extend(b"Infinity"),
        (Value::Float(f64::NEG_INFINITY), _) => out.extend(b"-Infinity"),
        // With no exponent and no `.0`, a whole number suits an integer column too.
        (Value::Float(number), _) => write!(out, "{number}").expect("a Vec takes every write"),
        (Value::Timestamp(micros), _) => {
            let time = jiff::Timestamp::from_microsecond(micros).map_err(|_| "lies outside the years -9999 to 9999")?;
            let printer = jiff::fmt::temporal::DateTimePrinter::new();
            printer.print_timestamp(&time, out).expect("a Vec takes every write");
        }
    }
    Ok(())
}

fn escape(out: &mut Vec<u8>, text: &[u8]) -> Result<(), &'static str> {
    // No early exit, so that the loop is vectorised.
    if !text.iter().fold(false, |any, &byte| any | (byte <= b'\r') | (byte == b'\\')) {
        out.extend_from_slice(text);
        return Ok(());
    }
    for &byte in text {
        match byte {
            0 => return Err("has a NUL character, which PostgreSQL cannot keep in text; remove it, or use `bytea`"),
            b'\\' => out.extend(b"\\\\"),
            b'\t' => out.extend(b"\\t"),
            b'\n' => out.extend(b"\\n"),
            b'\r' => out.extend(b"\\r"),
            _ => out.push(byte),
        }
    }
    Ok(())
}

fn hex(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend(b"\\\\x");
    out.extend(bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]).map(|digit| b"0123456789abcdef"[digit as usize]));
}

fn array(json: &str) -> Result<String, &'static str> {
    let items: Vec<&RawValue> = serde_json::from_str(json).map_err(|_| "is not a JSON array, as its column needs")?;
    let mut literal = String::from("{");
    for item in items.into_iter().map(RawValue::get) {
        literal += if literal.len() > 1 { "," } else { "" };
        let text = serde_json::from_str::<String>(item).unwrap_or_else(|_| item.to_owned());
        match item {
            "null" => literal += "NULL",
            _ => literal += &format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")),
        }
    }
    Ok(literal + "}")
}
