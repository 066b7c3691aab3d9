//! A component's `config`, which the planner passes on as JSON without knowing its keys.

use serde_json::{Map, Number, Value as Json};

use super::{
    reader::Folders,
    tree::{Scalar, Typing, Value, Yaml},
};
use crate::report::{Checked, Span};

pub struct Config {
    /// A mapping.
    pub yaml: Option<Yaml>,
    /// Where to show a problem that is in no part of it.
    pub span: Span,
}

impl Config {
    /// The values of `path_keys` stay text, and become absolute.
    pub fn to_json(&self, path_keys: &[&str], folders: &Folders) -> Checked<Json> {
        let mut object = Map::new();
        for (key, (_, yaml)) in self.yaml.iter().filter_map(Yaml::entries).flatten() {
            let folders = path_keys.contains(&key.as_str()).then_some(folders);
            object.insert(key.clone(), to_json(yaml, folders)?);
        }
        Ok(Json::Object(object))
    }

    pub fn span_along(&self, path: &[String]) -> Span {
        self.yaml.as_ref().and_then(|yaml| yaml.span_along(path)).unwrap_or(self.span)
    }
}

fn to_json(yaml: &Yaml, paths: Option<&Folders>) -> Checked<Json> {
    Ok(match (yaml.value.as_ref()?, paths) {
        _ if yaml.is_null() => Json::Null,
        (Value::Scalar(path), Some(folders)) if !path.text.is_empty() => folders.resolve(path).to_string_lossy().into(),
        (Value::Scalar(scalar), _) => typed(scalar).unwrap_or_else(|| scalar.text.as_str().into()),
        (Value::List(items), _) => items.iter().map(|item| to_json(item, paths)).collect::<Checked<_>>()?,
        (Value::Mapping(entries), _) => {
            let entries = entries.iter().map(|(key, (_, yaml))| Ok((key.clone(), to_json(yaml, None)?)));
            Json::Object(entries.collect::<Checked<_>>()?)
        }
    })
}

/// Numbers are spelt as in JSON. So `007` stays text, as does an integer too long for 64 bits:
/// neither could be a number without losing something.
fn typed(scalar: &Scalar) -> Option<Json> {
    match scalar.text.as_str() {
        _ if scalar.typing == Typing::Text => None,
        "true" | "True" | "TRUE" => Some(true.into()),
        "false" | "False" | "FALSE" => Some(false.into()),
        text => {
            let number: Number = text.parse().ok()?;
            (!number.is_f64() || text.contains(['.', 'e', 'E'])).then_some(number.into())
        }
    }
}
