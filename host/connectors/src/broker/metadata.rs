//! The parts of a message, other than its payload, that a spout can give as fields.

use arashi_model::{Field, Type};
use serde_json::Value;

use crate::{
    Config,
    config::{list, nearest, show, text},
};

const MAX_FIELDS: usize = 64;

#[derive(Clone, PartialEq, Eq)]
pub enum Part {
    /// As text or as bytes.
    Key(Type),
    /// A topic or a subject.
    Channel,
    Partition,
    /// An offset or a sequence.
    Place,
    Timestamp,
    Headers,
    Header(String, Type),
}

impl Part {
    fn field(&self, name: &str) -> Field {
        match self {
            Self::Key(ty) | Self::Header(_, ty) => Field::nullable(name, *ty),
            Self::Channel => Field::new(name, Type::Text),
            Self::Partition | Self::Place => Field::new(name, Type::Int),
            Self::Timestamp => Field::new(name, Type::Timestamp),
            Self::Headers => Field::new(name, Type::Json),
        }
    }

    fn parse(spelling: &str, offered: &[(&'static str, Self)]) -> Option<Self> {
        match spelling.split_once(':') {
            Some((_, "")) => None,
            Some(("header", name)) => Some(Self::Header(name.to_owned(), Type::Text)),
            Some(("header-bytes", name)) => Some(Self::Header(name.to_owned(), Type::Bytes)),
            _ => offered.iter().find(|(name, _)| *name == spelling).map(|(_, part)| part.clone()),
        }
    }
}

/// Reads `metadata`: a list of parts, or a mapping of field names to parts.
pub fn configure(config: &mut Config<'_>, offered: &[(&'static str, Part)], payload: &[Field]) -> Vec<(Field, Part)> {
    let entries: Vec<(String, Option<&str>, &Value)> = match config.get("metadata") {
        None => return Vec::new(),
        Some(Value::Array(parts)) if parts.len() <= MAX_FIELDS => {
            parts.iter().enumerate().map(|(index, part)| (index.to_string(), None, part)).collect()
        }
        Some(Value::Object(parts)) if parts.len() <= MAX_FIELDS => {
            parts.iter().map(|(name, part)| (name.clone(), Some(name.as_str()), part)).collect()
        }
        Some(_) => {
            let forms = "a list such as `[timestamp, headers]` or a mapping such as `{ at: timestamp }`";
            config.problem(&["metadata"], format!("`metadata` must be {forms}, of up to {MAX_FIELDS} fields"));
            return Vec::new();
        }
    };
    let mut fields: Vec<(Field, Part)> = Vec::new();
    for (step, name, value) in entries {
        let (at, spelling) = (["metadata", step.as_str()], text(value).unwrap_or_default());
        let Some(part) = Part::parse(&spelling, offered) else {
            let mut names: Vec<_> = offered.iter().map(|(name, _)| *name).collect();
            names.extend(["header:NAME", "header-bytes:NAME"]);
            let hint = nearest(&spelling, &names).map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
            config.problem(&at, format!("expected {}, but found {}{hint}", list(&names, "or"), show(value)));
            continue;
        };
        let name = name.unwrap_or(match &part {
            Part::Key(_) => "key",
            Part::Header(name, _) => name,
            _ => &spelling,
        });
        if payload.iter().chain(fields.iter().map(|(field, _)| field)).any(|field| field.name == name) {
            let remedy = format!("give this one another name, as in `metadata: {{ other: {spelling} }}`");
            config.problem(&at, format!("there is a field `{name}` already; {remedy}"));
        } else {
            fields.push((part.field(name), part));
        }
    }
    fields
}
