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

/// Whether a placeholder that is a whole value gives a number or a boolean, where it spells one.
#[derive(Clone, Copy)]
enum Fills {
    UnlessQuoted,
    Always,
    Never,
}

impl Config {
    /// What it may mean, the likeliest first. Inside `{ }` a placeholder has to be quoted, and a value from
    /// `--set` has no quotes of its own, so only the export can tell whether `7` is a number or text.
    pub fn readings(&self, path_keys: &[&str], folders: &Folders) -> Checked<Vec<Json>> {
        let mut readings = Vec::new();
        for fills in [Fills::UnlessQuoted, Fills::Always, Fills::Never] {
            let reading = self.to_json(path_keys, folders, fills)?;
            if !readings.contains(&reading) {
                readings.push(reading);
            }
        }
        Ok(readings)
    }

    /// The values of `path_keys` stay text, and become absolute.
    fn to_json(&self, path_keys: &[&str], folders: &Folders, fills: Fills) -> Checked<Json> {
        let mut object = Map::new();
        for (key, (_, yaml)) in self.yaml.iter().filter_map(Yaml::entries).flatten() {
            let folders = path_keys.contains(&key.as_str()).then_some(folders);
            object.insert(key.clone(), to_json(yaml, folders, fills)?);
        }
        Ok(Json::Object(object))
    }

    pub fn span_along(&self, path: &[String]) -> Span {
        self.yaml.as_ref().and_then(|yaml| yaml.span_along(path)).unwrap_or(self.span)
    }
}

fn to_json(yaml: &Yaml, paths: Option<&Folders>, fills: Fills) -> Checked<Json> {
    Ok(match (yaml.value.as_ref()?, paths) {
        _ if yaml.is_null() => Json::Null,
        (Value::Scalar(path), Some(folders)) if !path.text.is_empty() => folders.resolve(path).to_string_lossy().into(),
        (Value::Scalar(scalar), _) => typed(scalar, fills).unwrap_or_else(|| scalar.text.as_str().into()),
        (Value::List(items), _) => items.iter().map(|item| to_json(item, paths, fills)).collect::<Checked<_>>()?,
        (Value::Mapping(entries), _) => {
            let entries = entries.iter().map(|(key, (_, yaml))| Ok((key.clone(), to_json(yaml, None, fills)?)));
            Json::Object(entries.collect::<Checked<_>>()?)
        }
    })
}

/// Numbers are spelt as in JSON. So `007` stays text, as does an integer too long for 64 bits:
/// neither could be a number without losing something.
fn typed(scalar: &Scalar, fills: Fills) -> Option<Json> {
    let is_text = match (scalar.typing, fills) {
        (Typing::Text, _) | (Typing::Filled { .. }, Fills::Never) => true,
        (Typing::Plain, _) | (Typing::Filled { .. }, Fills::Always) => false,
        (Typing::Filled { is_quoted }, Fills::UnlessQuoted) => is_quoted,
    };
    match scalar.text.as_str() {
        _ if is_text => None,
        "true" | "True" | "TRUE" => Some(true.into()),
        "false" | "False" | "FALSE" => Some(false.into()),
        text => {
            let number: Number = text.parse().ok()?;
            (!number.is_f64() || text.contains(['.', 'e', 'E'])).then_some(number.into())
        }
    }
}
