//! Reads a connector's `config`, gathering every problem in place of stopping at the first.
//!
//! A key is known once it has been asked for, so a connector asks for all of its keys before it gives up.

use std::{ops::RangeInclusive, time::Duration};

use arashi_model::ConfigProblem;
use bytesize::ByteSize;
use serde_json::Value;

use crate::{Access, Authority, file::Location};

pub struct Config<'a> {
    root: &'a Value,
    pub authority: &'a Authority,
    /// The files that it names, each with its place in the config.
    pub locations: Vec<(Vec<String>, Location)>,
    /// The hosts that it names and was not granted.
    pub refusals: Vec<ConfigProblem>,
    known: Vec<&'static str>,
    /// Each with an example of its value.
    missing: Vec<(&'static str, &'static str)>,
    problems: Vec<ConfigProblem>,
}

impl<'a> Config<'a> {
    pub fn new(root: &'a Value, authority: &'a Authority) -> Self {
        let (locations, refusals) = (Vec::new(), Vec::new());
        Self { root, authority, locations, refusals, known: Vec::new(), missing: Vec::new(), problems: Vec::new() }
    }

    pub fn problem(&mut self, path: &[&str], message: impl Into<String>) {
        let path = path.iter().map(|&step| step.to_owned()).collect();
        self.problems.push(ConfigProblem { path, message: message.into() });
    }

    pub fn get(&mut self, key: &'static str) -> Option<&'a Value> {
        if !self.known.contains(&key) {
            self.known.push(key);
        }
        self.root.get(key).filter(|value| !value.is_null())
    }

    pub fn require(&mut self, key: &'static str, example: &'static str) -> Option<&'a Value> {
        let value = self.get(key);
        if value.is_none() {
            self.missing.push((key, example));
        }
        value
    }

    /// An optional scalar. `parse` gets its text, so `218` and `"218"` are the same.
    pub fn scalar<T>(&mut self, key: &'static str, expected: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let value = self.get(key)?;
        let parsed = text(value).and_then(|text| parse(&text));
        if parsed.is_none() {
            self.problem(&[key], format!("`{key}` must be {expected}, but is {}", show(value)));
        }
        parsed
    }

    pub fn text(&mut self, key: &'static str) -> Option<String> {
        self.scalar(key, "text", |text| (!text.is_empty()).then(|| text.to_owned()))
    }

    pub fn required_text(&mut self, key: &'static str, example: &'static str) -> Option<String> {
        self.require(key, example)?;
        self.text(key)
    }

    /// One text, or a list of them.
    pub fn texts(&mut self, key: &'static str) -> Option<Vec<String>> {
        let value = self.get(key)?;
        let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let texts: Option<Vec<_>> = values.iter().map(text).collect();
        if texts.is_none() {
            self.problem(&[key], format!("`{key}` must be text or a list of texts"));
        }
        texts
    }

    pub fn flag(&mut self, key: &'static str) -> Option<bool> {
        self.scalar(key, "`true` or `false`", |text| text.parse().ok())
    }

    pub fn count(&mut self, key: &'static str, range: RangeInclusive<usize>) -> Option<usize> {
        let expected = format!("a whole number from {} to {}", range.start(), range.end());
        self.scalar(key, &expected, |text| text.parse().ok().filter(|count| range.contains(count)))
    }

    pub fn duration(&mut self, key: &'static str) -> Option<Duration> {
        const LONGEST: Duration = Duration::from_hours(24 * 366);
        self.scalar(key, "a duration such as `30s` or `5m`, above zero and up to a year", |text| {
            humantime::parse_duration(text).ok().filter(|duration| !duration.is_zero() && *duration <= LONGEST)
        })
    }

    pub fn choice<T: Copy>(&mut self, key: &'static str, choices: &[(&'static str, T)]) -> Option<T> {
        let value = self.get(key)?;
        let given = text(value).unwrap_or_default();
        let chosen = choices.iter().find(|(name, _)| *name == given);
        if chosen.is_none() {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            let hint = nearest(&given, &names).map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
            self.problem(&[key], format!("`{key}` must be {}, but is {}{hint}", list(&names, "or"), show(value)));
        }
        chosen.map(|(_, choice)| *choice)
    }

    pub fn size(&mut self, key: &'static str, max_bytes: usize) -> Option<usize> {
        let expected = format!("a size such as `16MiB`, from 1 byte to {}", ByteSize(max_bytes as u64));
        self.scalar(key, &expected, |text| {
            let bytes = usize::try_from(text.parse::<ByteSize>().ok()?.0).ok()?;
            (1..=max_bytes).contains(&bytes).then_some(bytes)
        })
    }

    /// Reads `value`, which is found `at` this place in the config, as the path of a file.
    pub fn location(&mut self, at: &[&str], value: &Value, access: Access) -> Option<Location> {
        let Some(path) = text(value).filter(|path| !path.is_empty()) else {
            self.problem(at, format!("expected the path of a file, but found {}", show(value)));
            return None;
        };
        let location = Location { path: path.into(), access, authority: self.authority.clone() };
        self.locations.push((at.iter().map(|&step| step.to_owned()).collect(), location.clone()));
        Some(location)
    }

    /// Reads the mapping that is found `at` this place, whose keys are checked as those of a whole config are.
    pub fn within<T>(&mut self, at: &[&str], mapping: &'a Value, read: impl FnOnce(&mut Self) -> T) -> T {
        let mut inner = Self::new(mapping, self.authority);
        let value = read(&mut inner);
        for ConfigProblem { path, message } in inner.into_problems(&at.join(".")) {
            let path: Vec<_> = at.iter().copied().chain(path.iter().map(String::as_str)).collect();
            self.problem(&path, message);
        }
        value
    }

    /// Adds the keys that are missing, and those that `connector` never asked for.
    pub fn into_problems(mut self, connector: &str) -> Vec<ConfigProblem> {
        if !self.root.is_object() && !self.root.is_null() {
            self.problem(&[], format!("`config` must be a mapping of keys to values, but is {}", show(self.root)));
            return self.problems;
        }
        for key in self.root.as_object().into_iter().flat_map(|config| config.keys()) {
            if self.known.contains(&key.as_str()) {
                continue;
            }
            let meant = nearest(key, &self.known);
            // A misspelt key is one mistake, not an unknown key and a missing one.
            self.missing.retain(|(missing, _)| Some(*missing) != meant);
            let hint = match meant {
                Some(meant) => format!("did you mean `{meant}`?"),
                None if self.known.is_empty() => "it takes no config".to_owned(),
                None => format!("it takes {}", list(&self.known, "and")),
            };
            self.problem(&[key], format!("`{connector}` has no config key `{key}`; {hint}"));
        }
        for (key, example) in std::mem::take(&mut self.missing) {
            self.problem(
                &[],
                format!("`{connector}` needs `{key}` in its config; add `{key}: {example}`, for example"),
            );
        }
        self.problems
    }
}

pub fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

pub fn show(value: &Value) -> String {
    match value {
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "a mapping".to_owned(),
        _ => match text(value).filter(|text| !text.is_empty()) {
            Some(text) => format!("`{}`", arashi_model::shorten(text, 60).escape_debug()),
            None => "empty".to_owned(),
        },
    }
}

pub fn nearest(given: &str, names: &[&'static str]) -> Option<&'static str> {
    let given = given.to_lowercase();
    let scored = names.iter().map(|name| (strsim::jaro_winkler(&given, name), *name));
    scored.filter(|(score, _)| *score > 0.82).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}

pub fn list(names: &[&str], conjunction: &str) -> String {
    match names {
        [most @ .., last] if !most.is_empty() => format!("`{}` {conjunction} `{last}`", most.join("`, `")),
        _ => format!("`{}`", names.concat()),
    }
}
