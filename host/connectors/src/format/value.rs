//! One JSON value into a typed column: the reverse of [`arashi_model::json`], so output can be read back.

use std::borrow::Cow;

use arashi_model::{Column, Field, Type, Value, shorten};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::{Timestamp, civil::DateTime};

use super::number;
use crate::config::Config;

/// The unit of timestamps that are given as numbers.
#[derive(Clone, Copy)]
pub struct TimeUnit {
    /// One unit is ten to this power of microseconds.
    power: i32,
}

impl TimeUnit {
    pub fn configure(config: &mut Config<'_>) -> Option<Self> {
        config.choice("time-unit", &[("s", 6), ("ms", 3), ("us", 0), ("ns", -3)]).map(|power| Self { power })
    }
}

/// Adds `json`, which is one valid JSON text or is missing, to the column of `field`.
pub fn push(column: &mut Column, field: &Field, json: Option<&str>, unit: Option<TimeUnit>) -> Result<(), String> {
    let Field { name, ty, nullable } = field;
    match json {
        None | Some("null") if *nullable => column.push(Value::Null),
        Some(json) if json != "null" || *ty == Type::Json => push_present(column, json, unit)
            .map_err(|flaw| format!("field `{name}` is {}, which {flaw}", shorten(json.to_owned(), 60)))?,
        _ => {
            let state = json.unwrap_or("missing");
            return Err(format!("field `{name}` is {state}; to allow that, declare it as `{ty}?`"));
        }
    }
    Ok(())
}

fn push_present(column: &mut Column, json: &str, unit: Option<TimeUnit>) -> Result<(), &'static str> {
    let is_string = json.starts_with('"');
    let is_number = json.starts_with(|first: char| first == '-' || first.is_ascii_digit());
    match column.ty() {
        Type::Bool => column.push(Value::Bool(json.parse().map_err(|_| "is not a bool: `true` or `false`")?)),
        Type::Int if is_number => column.push(Value::Int(int(json)?)),
        Type::Int if is_string => return Err("is a string, not an int; remove its quotes or declare it as `text`"),
        Type::Int => return Err("is not an int"),
        Type::Float => column.push(Value::Float(float(json)?)),
        Type::Text if is_string => column.push(Value::Text(&string(json)?)),
        Type::Text => return Err("is not text; put it in quotes, or declare it as `json` to take any value"),
        Type::Bytes => {
            let bytes = if is_string { BASE64_STANDARD.decode(&*string(json)?).ok() } else { None };
            column.push(Value::Bytes(&bytes.ok_or("is not a string of Base64")?));
        }
        Type::Timestamp if is_string => column.push(Value::Timestamp(written_time(&string(json)?)?)),
        Type::Timestamp if is_number => column.push(Value::Timestamp(epoch_time(json, unit)?)),
        Type::Timestamp => return Err("is not a timestamp"),
        Type::Json => column.push(Value::Json(json)),
    }
    Ok(())
}

fn int(json: &str) -> Result<i64, &'static str> {
    json.parse().or_else(|_| match number::scale(json, 0) {
        Some(scaled) if scaled.exact => Ok(scaled.floor),
        Some(_) => Err("is not a whole number; declare it as `float`"),
        None => Err("does not fit the 64 bits of an int; declare it as `float`, or as `json` to keep every digit"),
    })
}

fn float(json: &str) -> Result<f64, &'static str> {
    match json {
        r#""NaN""# => Ok(f64::NAN),
        r#""Infinity""# => Ok(f64::INFINITY),
        r#""-Infinity""# => Ok(f64::NEG_INFINITY),
        _ if json.starts_with('"') => Err("is a string, not a float; remove its quotes or declare it as `text`"),
        _ => match json.parse::<f64>() {
            Ok(value) if value.is_finite() => Ok(value),
            Ok(_) => Err("is too large for a float"),
            Err(_) => Err("is not a float"),
        },
    }
}

fn string(json: &str) -> Result<Cow<'_, str>, &'static str> {
    if json.contains('\\') {
        return serde_json::from_str(json).map(Cow::Owned).map_err(|_| "has half of a surrogate pair");
    }
    Ok(Cow::Borrowed(&json[1..json.len() - 1]))
}

fn written_time(text: &str) -> Result<i64, &'static str> {
    let text = text.trim();
    match text.parse::<Timestamp>() {
        Ok(time) => Ok(time.as_second() * 1_000_000 + i64::from(time.subsec_nanosecond().div_euclid(1000))),
        Err(_) if text.starts_with("9999-12-3") => Err("is after the last timestamp, 9999-12-30T22:00:00Z"),
        Err(_) if text.parse::<DateTime>().is_ok() => {
            Err("does not say its time zone; write it as in 2024-03-01T12:00:00Z or 2024-03-01T12:00:00+09:00")
        }
        Err(_) => Err("is not an RFC 3339 timestamp, such as 2024-03-01T12:00:00Z"),
    }
}

fn epoch_time(json: &str, unit: Option<TimeUnit>) -> Result<i64, &'static str> {
    let unit = unit.ok_or("is a timestamp of unknown unit; set `time-unit` to `s`, `ms`, `us` or `ns`")?;
    let micros = number::scale(json, unit.power).map(|scaled| scaled.floor);
    micros
        .filter(|&micros| Timestamp::from_microsecond(micros).is_ok())
        .ok_or("is outside the years -9999 to 9999; check `time-unit`")
}
