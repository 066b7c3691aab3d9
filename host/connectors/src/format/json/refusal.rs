//! Why a record of JSON is not a row.

use serde::de::IgnoredAny;

use super::scan::MAX_DEPTH;
use crate::format::Name;

pub enum Refusal {
    /// It is not one object. The details are worked out only if they are shown.
    Syntax,
    /// It has none of the fields, and may be an object around the records.
    Wrapper,
    Field(String),
}

impl Refusal {
    #[cold]
    pub(in crate::format) fn explain(self, record: &str, format: Name) -> String {
        match self {
            Self::Syntax => explain_syntax(record.strip_prefix('\u{FEFF}').unwrap_or(record), format == Name::Jsonl),
            Self::Wrapper => "the object has none of the declared fields; if the records are an array inside it, \
                              take that out first, as `jq .items` does"
                .to_owned(),
            Self::Field(reason) => reason,
        }
    }
}

fn explain_syntax(record: &str, is_line: bool) -> String {
    let (record_is, cure) = match is_line {
        true => ("the line is", "`jsonl` needs one whole object on each line; if one spans lines, set `format: json`"),
        false => ("the record is", "`json` needs an array of objects"),
    };
    if is_line && record.trim_start().starts_with('[') {
        return "the line starts a JSON array; set `format: json`".to_owned();
    }
    let error = match serde_json::from_str::<IgnoredAny>(record) {
        Ok(_) if record.trim_start().starts_with('{') => return format!("{record_is} over {MAX_DEPTH} levels deep"),
        Ok(_) => return format!("{record_is} not a JSON object; {cure}"),
        Err(error) if error.is_eof() => return format!("the JSON is cut short, or lacks a bracket or quote; {cure}"),
        Err(error) => error,
    };
    let line = record.split('\n').nth(error.line().saturating_sub(1)).unwrap_or_default();
    let culprit = line.get(error.column().saturating_sub(1)..).unwrap_or_default();
    if let Some(word) = ["NaN", "Infinity"].into_iter().find(|word| culprit.starts_with(word)) {
        return format!("the record has a bare {word}, which JSON does not allow; put it in quotes, or write null");
    }
    // The parser sees one record at a time, so its own line number would mislead.
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
    let within = if error.line() > 1 { format!(" of its line {}", error.line()) } else { String::new() };
    format!("{record_is} not JSON: {cause} at byte {}{within}; {cure}", error.column())
}
