//! One cell into a typed column.

use std::borrow::Cow;

use arashi_model::{Column, Type, Value};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::IgnoredAny;

use super::Table;
use crate::format::{Declared, number};

impl Table {
    pub(super) fn push_cell(
        &self,
        column: &mut Column,
        declared: &Declared,
        cell: &str,
        is_quoted: bool,
        delimiter: u8,
    ) -> Result<(), String> {
        let is_text = declared.field.ty == Type::Text;
        let cell = if is_text { cell } else { cell.trim() };
        // Quotes are all that tells empty text from null.
        let is_null = (cell.is_empty() || self.nulls.iter().any(|null| null == cell)) && !(is_text && is_quoted);
        match is_null {
            true if declared.field.nullable => column.push(Value::Null),
            true if !is_text => return Err(declared.is_absent(if cell.is_empty() { "empty" } else { "null" })),
            _ => self.push_present(column, declared, cell, delimiter).map_err(|flaw| {
                let is_mark = ["na", "n/a", "#n/a", "null", "none", "nil", "-", "\\n"].contains(&&*cell.to_lowercase());
                let flaw = if is_mark { "is not a value; if it stands for null, list it in `nulls`" } else { flaw };
                declared.is_not(&format!("{cell:?}"), flaw)
            })?,
        }
        Ok(())
    }

    fn push_present(
        &self,
        column: &mut Column,
        declared: &Declared,
        cell: &str,
        delimiter: u8,
    ) -> Result<(), &'static str> {
        match column.ty() {
            Type::Bool => {
                column.push(Value::Bool(bool(cell).ok_or("is not a bool: true or false, yes or no, 1 or 0")?))
            }
            Type::Int => column.push(Value::Int(cell.parse().or_else(|_| self.odd_int(cell))?)),
            Type::Float => column.push(Value::Float(self.float(cell, delimiter)?)),
            Type::Text => column.push(Value::Text(cell)),
            Type::Bytes => {
                // A sink puts the mark before Base64 that would be taken for a formula.
                let bytes = BASE64_STANDARD.decode(cell.strip_prefix('\'').unwrap_or(cell));
                column.push(Value::Bytes(&bytes.map_err(|_| "is not Base64")?));
            }
            Type::Timestamp => column.push(Value::Timestamp(declared.time.read(cell)?)),
            Type::Json => {
                serde_json::from_str::<IgnoredAny>(cell).map_err(|_| "is not JSON; declare it as `text`")?;
                column.push(Value::Json(cell));
            }
        }
        Ok(())
    }

    fn odd_int(&self, cell: &str) -> Result<i64, &'static str> {
        let decimal = self.with_point(cell, true)?;
        let decimal = decimal.strip_prefix('+').unwrap_or(&decimal);
        match number::is_decimal(decimal) {
            true if decimal.contains(['e', 'E']) => Err(
                "has an exponent, so a spreadsheet may have rounded it; export every digit, or declare it as `float`",
            ),
            true => number::int(decimal),
            false => Err("is not an int; write it in ASCII digits and `-`, or declare it as `text`"),
        }
    }

    fn float(&self, cell: &str, delimiter: u8) -> Result<f64, &'static str> {
        // Semicolons come from the countries that write a thousand as 1.000.
        match self.with_point(cell, delimiter == b';')?.parse::<f64>() {
            Ok(value) if value.is_infinite() && cell.contains(|it: char| it.is_ascii_digit()) => {
                Err("is too large for a float")
            }
            Ok(value) => Ok(value),
            Err(_) => Err("is not a float; write it in ASCII digits and `-`, with no unit, or declare it as `text`"),
        }
    }

    fn with_point<'a>(&self, cell: &'a str, doubts_points: bool) -> Result<Cow<'a, str>, &'static str> {
        let count = |mark| cell.bytes().filter(|&byte| byte == mark).count();
        match (self.decimal, count(b'.'), count(b',')) {
            (_, 0, 0) => Ok(cell.into()),
            _ if !cell.ends_with(|it: char| it.is_ascii_digit() || it == '.') => Ok(cell.into()),
            (None, 1, 0) if doubts_points && may_be_grouped(cell) => {
                Err("may have a decimal point or a thousands separator; if it is a point, set `decimal: point`")
            }
            (None | Some('.'), 1, 0) => Ok(cell.into()),
            (Some(','), 0, 1) => Ok(cell.replace(',', ".").into()),
            (None, 0, 1) => Err("has a comma; if that is its decimal mark, set `decimal: comma`, and if it parts \
                                 thousands, export the numbers without it"),
            _ => Err("has thousands separators, or another mark than `decimal` says; export plain numbers"),
        }
    }
}

fn may_be_grouped(cell: &str) -> bool {
    let groups = cell.trim_start_matches(['-', '+']).split_once('.');
    groups.is_some_and(|(high, low)| (1..=3).contains(&high.len()) && !high.starts_with('0') && low.len() == 3)
}

fn bool(cell: &str) -> Option<bool> {
    let is_among = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(cell));
    let (is_true, is_false) = (is_among(["true", "t", "yes", "y", "1"]), is_among(["false", "f", "no", "n", "0"]));
    (is_true || is_false).then_some(is_true)
}
