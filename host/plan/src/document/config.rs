//! A component's `config`, which the planner passes on as JSON without knowing its keys.

use std::collections::HashMap;

use serde_json::{Map, Number, Value as Json};

use super::{
    placeholders::secret_name,
    reader::Folders,
    tree::{Scalar, Typing, Value, Yaml},
};
use crate::report::{At, Checked, Span};

pub struct Config {
    /// A mapping.
    pub yaml: Option<Yaml>,
    /// Where to show a problem that is in no part of it.
    pub span: Span,
}

/// A `${secret:name}` in a config.
pub struct SecretUse<'a> {
    pub name: At<&'a str>,
    /// The key of the config that it is under.
    pub key: &'a str,
}

/// The values of secrets, by name.
pub type Secrets<'a> = HashMap<&'a str, String>;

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
    /// `secrets` has all that it uses.
    pub fn readings(&self, path_keys: &[&str], folders: &Folders, secrets: &Secrets) -> Checked<Vec<Json>> {
        let mut readings = Vec::new();
        for fills in [Fills::UnlessQuoted, Fills::Always, Fills::Never] {
            let reading = self.to_json(path_keys, folders, secrets, fills)?;
            if !readings.contains(&reading) {
                readings.push(reading);
            }
        }
        Ok(readings)
    }

    /// The values of `path_keys` stay text, and become absolute.
    fn to_json(&self, path_keys: &[&str], folders: &Folders, secrets: &Secrets, fills: Fills) -> Checked<Json> {
        let mut object = Map::new();
        for (key, (_, yaml)) in self.yaml.iter().filter_map(Yaml::entries).flatten() {
            let folders = path_keys.contains(&key.as_str()).then_some(folders);
            object.insert(key.clone(), to_json(yaml, folders, secrets, fills)?);
        }
        Ok(Json::Object(object))
    }

    pub fn secret_uses(&self) -> Vec<SecretUse<'_>> {
        let mut uses = Vec::new();
        for (key, (_, yaml)) in self.yaml.iter().filter_map(Yaml::entries).flatten() {
            find_secrets(yaml, key, &mut uses);
        }
        uses
    }

    /// Whether the value at `path` is text with a secret in it.
    pub fn is_secret_at(&self, path: &[String]) -> bool {
        let found =
            self.yaml.as_ref().and_then(|root| path.iter().try_fold(root, |yaml, step| Some(yaml.inner(step)?.1)));
        matches!(found, Some(Yaml { value: Ok(Value::Scalar(scalar)), .. }) if !scalar.secrets.is_empty())
    }

    pub fn span_along(&self, path: &[String]) -> Span {
        self.yaml.as_ref().and_then(|yaml| yaml.span_along(path)).unwrap_or(self.span)
    }
}

fn find_secrets<'a>(yaml: &'a Yaml, key: &'a str, uses: &mut Vec<SecretUse<'a>>) {
    match &yaml.value {
        Ok(Value::Scalar(scalar)) => {
            let names = scalar.secrets.iter().map(|at| secret_name(&scalar.text[at.clone()]));
            uses.extend(names.map(|name| SecretUse { name: yaml.span.of(name), key }));
        }
        Ok(Value::List(items)) => items.iter().for_each(|item| find_secrets(item, key, uses)),
        Ok(Value::Mapping(entries)) => entries.values().for_each(|(_, inner)| find_secrets(inner, key, uses)),
        Err(_) => {}
    }
}

fn with_secrets(scalar: &Scalar, secrets: &Secrets) -> String {
    let (mut text, mut done) = (String::new(), 0);
    for at in &scalar.secrets {
        let written = &scalar.text[at.clone()];
        text.extend([&scalar.text[done..at.start], secrets.get(secret_name(written)).map_or(written, String::as_str)]);
        done = at.end;
    }
    text + &scalar.text[done..]
}

/// For a value outside a config, where a secret stays as it was written.
pub fn plain_json(yaml: &Yaml) -> Checked<Json> {
    to_json(yaml, None, &Secrets::new(), Fills::UnlessQuoted)
}

fn to_json(yaml: &Yaml, paths: Option<&Folders>, secrets: &Secrets, fills: Fills) -> Checked<Json> {
    Ok(match (yaml.value.as_ref()?, paths) {
        _ if yaml.is_null() => Json::Null,
        (Value::Scalar(path), Some(folders)) if !path.text.is_empty() => folders.resolve(path).to_string_lossy().into(),
        (Value::Scalar(scalar), _) => typed(scalar, fills).unwrap_or_else(|| with_secrets(scalar, secrets).into()),
        (Value::List(items), _) => {
            items.iter().map(|item| to_json(item, paths, secrets, fills)).collect::<Checked<_>>()?
        }
        (Value::Mapping(entries), _) => {
            let entries =
                entries.iter().map(|(key, (_, yaml))| Ok((key.clone(), to_json(yaml, None, secrets, fills)?)));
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
