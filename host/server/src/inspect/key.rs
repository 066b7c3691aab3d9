//! A key as a person types it: each field as `state scan` shows it, without quotes.

use arashi_model::{Column, Type, Value, key, shorten};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;

const NULL: &str = r"\N";

/// The canonical bytes of the key that has these fields.
pub fn encode(typed: &[String], types: &[Type]) -> Result<Vec<u8>, String> {
    let fields = typed.iter().zip(types).map(|(text, &ty)| {
        field(text, ty).ok_or_else(|| format!("`{}` is not {}", shorten(text.clone(), 100), expected(ty)))
    });
    let (fields, mut encoded) = (fields.collect::<Result<Vec<_>, _>>()?, Vec::new());
    key::encode_values(fields.iter().map(|field| field.value(0)), &mut encoded);
    Ok(encoded)
}

fn field(text: &str, ty: Type) -> Option<Column> {
    let (word, bytes) = (text.trim(), BASE64_STANDARD.decode(text.trim()));
    let value = match ty {
        _ if text == NULL => Value::Null,
        Type::Text => Value::Text(text),
        Type::Json => Value::Json(text),
        Type::Bytes => Value::Bytes(bytes.as_ref().ok()?),
        _ if word.eq_ignore_ascii_case("null") => Value::Null,
        Type::Bool => Value::Bool(word.to_ascii_lowercase().parse().ok()?),
        Type::Int => Value::Int(word.parse().ok()?),
        Type::Float => Value::Float(word.parse().ok()?),
        Type::Timestamp => {
            Value::Timestamp(word.parse().map(Timestamp::as_microsecond).or_else(|_| word.parse()).ok()?)
        }
    };
    Some(Column::from_values(ty, [value]))
}

fn expected(ty: Type) -> &'static str {
    match ty {
        Type::Bool => "a bool: `true` or `false`",
        Type::Int => "an int",
        Type::Float => "a float",
        Type::Bytes => "bytes in Base64",
        Type::Timestamp => "a timestamp with its time zone, such as 2024-03-01T12:00:00Z",
        Type::Text | Type::Json => "text",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_typed_as_it_is_shown() {
        let noon = Value::Timestamp(1_709_294_400_000_000);
        for (ty, text, value) in [
            (Type::Text, " null", Value::Text(" null")),
            (Type::Text, r"\N", Value::Null),
            (Type::Int, "NULL", Value::Null),
            (Type::Int, " +42", Value::Int(42)),
            (Type::Float, "-Infinity", Value::Float(f64::NEG_INFINITY)),
            (Type::Float, "3", Value::Float(3.0)),
            (Type::Bool, "True", Value::Bool(true)),
            (Type::Bytes, "AAE=", Value::Bytes(&[0, 1])),
            (Type::Timestamp, "2024-03-01T12:00:00Z", noon),
            (Type::Timestamp, "2024-03-01 21:00+09:00", noon),
            (Type::Timestamp, "1709294400000000", noon),
        ] {
            assert_eq!(field(text, ty).unwrap().value(0), value, "{text}");
        }
        for (ty, text) in [(Type::Int, "1.5"), (Type::Bool, "yes"), (Type::Timestamp, "2024-03-01"), (Type::Bytes, "?")]
        {
            assert!(encode(&[text.to_owned()], &[ty]).unwrap_err().starts_with(&format!("`{text}` is not")));
        }
    }
}
