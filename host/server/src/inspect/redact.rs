//! Masks secrets in a topology's data, and leaves it JSON.

use serde_json::{Value, value::RawValue};

pub fn masked(json: &str, redact: &impl Fn(&str) -> String) -> Box<RawValue> {
    let redacted = redact(json);
    // A secret that was quoted before it went into the JSON is escaped twice, and shows only once that is read.
    let has_quoted_secret =
        || json.contains("\\\\") && serde_json::from_str::<Value>(json).is_ok_and(|it| mask(it.clone(), redact) != it);
    // Text with no secret is kept as it is, with every digit of its numbers.
    if redacted == json
        && !has_quoted_secret()
        && let Ok(raw) = RawValue::from_string(json.to_owned())
    {
        return raw;
    }
    let value = serde_json::from_str(json).map_or(Value::String(redacted), |value| mask(value, redact));
    serde_json::value::to_raw_value(&value).unwrap_or_default()
}

/// The parser's limit on depth bounds the recursion.
fn mask(value: Value, redact: &impl Fn(&str) -> String) -> Value {
    match value {
        Value::String(text) => redact(&text).into(),
        Value::Array(items) => items.into_iter().map(|item| mask(item, redact)).collect(),
        Value::Object(fields) => fields.into_iter().map(|(name, item)| (redact(&name), mask(item, redact))).collect(),
        Value::Number(number) => match redact(&number.to_string()) {
            shown if shown == number.to_string() => number.into(),
            shown => shown.into(),
        },
        Value::Null | Value::Bool(_) => value,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_is_masked_is_still_json() {
        for (json, shown) in [
            (r#"{"big":123456789012345678901234567890}"#, r#"{"big":123456789012345678901234567890}"#),
            (r#"{"pin":4711,"4711":["a 4711",7,null]}"#, r#"{"pin":"*","*":["a *",7,null]}"#),
            ("{cut 4711", r#""{cut *""#),
        ] {
            assert_eq!(super::masked(json, &|text| text.replace("4711", "*")).get(), shown);
        }
    }
}
