//! Values as JSON, the same in sinks, query answers and dead letters.
//!
//! Bytes are Base64 and timestamps RFC 3339. JSON has no NaN or infinity, so those are the strings
//! `"NaN"`, `"Infinity"` and `"-Infinity"`. A timestamp beyond the year 9999 is its microseconds.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::{Batch, Field, Value};

pub fn write_value(out: &mut Vec<u8>, value: Value<'_>) {
    match value {
        Value::Null => out.extend(b"null"),
        Value::Bool(value) => write(out, &value),
        Value::Int(value) => write(out, &value),
        Value::Float(value) if value.is_nan() => write(out, "NaN"),
        Value::Float(value) if value.is_infinite() => write(out, if value > 0.0 { "Infinity" } else { "-Infinity" }),
        Value::Float(value) => write(out, &value),
        Value::Text(text) => write(out, text),
        Value::Bytes(bytes) => write(out, &BASE64_STANDARD.encode(bytes)),
        Value::Timestamp(micros) => match jiff::Timestamp::from_microsecond(micros) {
            Ok(time) => write(out, &format_args!("{time}")),
            Err(_) => write(out, &micros),
        },
        // In valid JSON a line break is only ever spacing, and it would end a line of JSON Lines.
        Value::Json(text) => out.extend(text.bytes().filter(|byte| !matches!(byte, b'\n' | b'\r'))),
    }
}

/// Writes one row as an object.
pub fn write_object(out: &mut Vec<u8>, fields: &[Field], batch: &Batch, row: usize) {
    out.push(b'{');
    for (index, (field, column)) in fields.iter().zip(&batch.columns).enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(out, &field.name);
        out.push(b':');
        write_value(out, column.value(row));
    }
    out.push(b'}');
}

/// Writes one row as an array.
pub fn write_array(out: &mut Vec<u8>, batch: &Batch, row: usize) {
    out.push(b'[');
    for (index, column) in batch.columns.iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write_value(out, column.value(row));
    }
    out.push(b']');
}

/// One row as the text of an object.
pub fn object(fields: &[Field], batch: &Batch, row: usize) -> String {
    let mut out = Vec::new();
    write_object(&mut out, fields, batch, row);
    String::from_utf8_lossy(&out).into_owned()
}

fn write(out: &mut Vec<u8>, value: &(impl serde::Serialize + ?Sized)) {
    serde_json::to_writer(out, value).expect("scalars serialise, and a Vec takes every write");
}
