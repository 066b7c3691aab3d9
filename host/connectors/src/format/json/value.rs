//! One JSON value into a typed column: the reverse of [`arashi_model::json`], so output can be read back.

use std::borrow::Cow;

use arashi_model::{Column, Type, Value};
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::format::{Declared, number};

/// Adds `json`, which is one valid JSON text or is missing.
#[inline(always)]
pub fn push_value(
    column: &mut Column,
    declared: &Declared,
    json: Option<&str>,
    has_escapes: bool,
) -> Result<(), String> {
    let is_null = json.is_none_or(|json| json.starts_with('n'));
    match json {
        _ if is_null && declared.field.nullable => column.push_cell(None),
        Some(json) if !is_null || declared.field.ty == Type::Json => {
            push_present(column, declared, json, has_escapes).map_err(|flaw| declared.is_not(json, flaw))?;
        }
        _ => return Err(declared.is_absent(json.unwrap_or("missing"))),
    }
    Ok(())
}

#[inline(always)]
fn push_present(column: &mut Column, declared: &Declared, json: &str, has_escapes: bool) -> Result<(), &'static str> {
    let first = json.as_bytes()[0];
    let (is_string, is_number) = (first == b'"', matches!(first, b'-' | b'0'..=b'9'));
    let string = || if has_escapes { unescape(json) } else { Ok(Cow::Borrowed(&json[1..json.len() - 1])) };
    match column.ty() {
        Type::Bool if matches!(first, b't' | b'f') => column.push_cell(Some(&[u8::from(first == b't')])),
        Type::Bool => return Err("is not a bool: `true` or `false`"),
        Type::Int if is_number => push_word(column, number::int(json)?.to_le_bytes()),
        Type::Int if is_string => return Err("is a string, not an int; remove its quotes or declare it as `text`"),
        Type::Int => return Err("is not an int"),
        Type::Float => push_word(column, float(json)?.to_le_bytes()),
        Type::Text if is_string => column.push_cell(Some(string()?.as_bytes())),
        Type::Text => return Err("is not text; put it in quotes, or declare it as `json` to take any value"),
        Type::Bytes => {
            let bytes = if is_string { BASE64_STANDARD.decode(&*string()?).ok() } else { None };
            column.push(Value::Bytes(&bytes.ok_or("is not a string of Base64")?));
        }
        Type::Timestamp if is_string => push_word(column, declared.time.read(&string()?)?.to_le_bytes()),
        Type::Timestamp if is_number => push_word(column, declared.time.read(json)?.to_le_bytes()),
        Type::Timestamp => return Err("is not a timestamp"),
        Type::Json => column.push(Value::Json(json)),
    }
    Ok(())
}

#[inline(always)]
fn push_word(column: &mut Column, word: [u8; 8]) {
    column.push_cell(Some(&word));
}

#[inline]
fn float(json: &str) -> Result<f64, &'static str> {
    match number::short_float(json).map_or_else(|| json.parse(), Ok) {
        Ok(value) if value.is_finite() => Ok(value),
        Ok(_) => Err("is too large for a float"),
        Err(_) => match json {
            r#""NaN""# => Ok(f64::NAN),
            r#""Infinity""# => Ok(f64::INFINITY),
            r#""-Infinity""# => Ok(f64::NEG_INFINITY),
            _ if json.starts_with('"') => Err("is a string, not a float; remove its quotes or declare it as `text`"),
            _ => Err("is not a float"),
        },
    }
}

pub fn unescape(string: &str) -> Result<Cow<'_, str>, &'static str> {
    serde_json::from_str(string).map(Cow::Owned).map_err(|_| "has half of a surrogate pair")
}
