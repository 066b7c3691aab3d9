//! Reads typed values out of the tree, reporting each one that does not fit.

use std::{
    ops::RangeInclusive,
    path::{Path, PathBuf},
    time::Duration,
};

use bytesize::ByteSize;

use super::{
    keys::{Keys, Named},
    tree::{Entries, Scalar, Value, Yaml},
};
use crate::{
    report::{At, Checked, Problems, Reported, Span, all},
    wording::{listed, nearest},
};

pub const MAX_NAME_BYTES: usize = 64;
pub const MAX_FIELDS: usize = 1024;
/// Ten years, which keeps sums of times far from overflowing.
const MAX_DURATION: Duration = Duration::from_secs(3650 * 86_400);
const MAX_DEADLINE: Duration = Duration::from_secs(600);

/// A value, with the key that messages call it by.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub key: At<&'a str>,
    pub yaml: &'a Yaml,
}

/// A mapping whose keys have been checked.
pub struct Mapping<'a> {
    items: Vec<Item<'a>>,
    pub had_unknown_key: bool,
}

impl<'a> Mapping<'a> {
    pub fn get(&self, key: &str) -> Option<Item<'a>> {
        self.items.iter().find(|item| item.key.value == key).copied()
    }

    /// The absence of a required key was reported when the mapping was opened.
    pub fn required(&self, key: &str) -> Checked<Item<'a>> {
        self.get(key).ok_or(Reported)
    }

    pub fn optional<T>(&self, key: &str, read: impl FnOnce(Item<'a>) -> Checked<T>) -> Checked<Option<T>> {
        self.get(key).map(read).transpose()
    }

    /// For a value that nothing else depends on, so that the default can stand in for a bad one.
    pub fn or<T>(&self, key: &str, default: T, read: impl FnOnce(Item<'a>) -> Checked<T>) -> T {
        self.optional(key, read).ok().flatten().unwrap_or(default)
    }
}

/// What relative paths are relative to.
#[derive(Clone)]
pub struct Folders {
    pub file: PathBuf,
    pub working: PathBuf,
}

impl Folders {
    pub fn resolve(&self, path: &Scalar) -> PathBuf {
        let base = if path.begins_with_set { &self.working } else { &self.file };
        let mut resolved: PathBuf = base.join(Path::new(&path.text)).components().collect();
        if path.text.ends_with('/') {
            resolved.push("");
        }
        resolved
    }
}

pub struct Reader<'p> {
    pub problems: &'p mut Problems,
    /// The components, inputs, steps and aggregators read so far.
    pub parts: usize,
    pub has_event_time: bool,
}

impl<'p> Reader<'p> {
    pub fn new(problems: &'p mut Problems) -> Self {
        Self { problems, parts: 0, has_event_time: false }
    }

    /// Reports that `item` is not `wanted`.
    pub fn mismatch(&mut self, item: Item, wanted: &str, help: &str) -> Reported {
        let found = match &item.yaml.value {
            Err(reported) => return *reported,
            Ok(_) if item.yaml.is_null() => "empty".to_owned(),
            Ok(Value::Scalar(scalar)) if scalar.text.is_empty() => "empty".to_owned(),
            Ok(Value::Scalar(scalar)) => format!("`{}`", scalar.text),
            Ok(Value::List(_)) => "a list".to_owned(),
            Ok(Value::Mapping(_)) => "a mapping".to_owned(),
        };
        let message = format!("`{}` must be {wanted}, but is {found}", item.key);
        if help.is_empty() {
            self.problems.add_plain(item.yaml.span, message)
        } else {
            self.problems.add(item.yaml.span, message, help)
        }
    }

    /// A key that is a slip for a missing one is reported, and then read as that one.
    pub fn mapping<'a>(&mut self, item: Item<'a>, keys: &Keys<impl Named>) -> Checked<Mapping<'a>> {
        let known: Vec<&'static str> = keys.all().collect();
        let Some(entries) = item.yaml.entries() else {
            return Err(self.mismatch(item, "a mapping", &format!("the keys of {}: {}", keys.of, listed(known))));
        };
        let mut mapping = Mapping { items: Vec::new(), had_unknown_key: false };
        for Item { key, yaml } in items(entries) {
            if known.contains(&key.value) {
                mapping.items.push(Item { key, yaml });
                continue;
            }
            mapping.had_unknown_key = true;
            let message = format!("{} has no key `{key}`", keys.of);
            self.problems.unknown(key, message, "its keys", known.iter().copied());
            if self.problems.is_full() {
                return Err(Reported);
            }
            if let Some(meant) = nearest(key.value, &known).filter(|meant| !entries.contains_key(*meant)) {
                mapping.items.push(Item { key: key.span.of(meant), yaml });
            }
        }
        for key in keys.required.iter().map(Named::name).filter(|key| mapping.get(key).is_none()) {
            self.problems.add_plain(item.key.span, format!("{} needs `{key}`", keys.of));
        }
        Ok(mapping)
    }

    /// A mapping from names that the user chose.
    pub fn named<'a>(&mut self, item: Item<'a>, most: usize) -> Checked<Vec<Item<'a>>> {
        if item.yaml.is_null() {
            return Ok(Vec::new());
        }
        let Some(entries) = item.yaml.entries() else {
            return Err(self.mismatch(item, "a mapping", "give each entry as `NAME: ...`, with no `-` in front"));
        };
        self.at_most(item, entries.len(), most)?;
        Ok(items(entries).inspect(|entry| _ = self.check_name(entry.key)).collect())
    }

    /// Its entries go by the list's key. A lone entry needs no brackets.
    pub fn list<'a>(&mut self, item: Item<'a>, most: usize) -> Checked<Vec<Item<'a>>> {
        match item.yaml.value.as_ref()? {
            Value::List(entries) => {
                self.at_most(item, entries.len(), most)?;
                Ok(entries.iter().map(|yaml| Item { key: yaml.span.of(item.key.value), yaml }).collect())
            }
            _ if item.yaml.is_null() => Err(self.mismatch(item, "a list", "")),
            _ => Ok(vec![item]),
        }
    }

    pub fn nonempty_list<'a>(&mut self, item: Item<'a>, most: usize) -> Checked<Vec<Item<'a>>> {
        let entries = self.list(item, most)?;
        if entries.is_empty() {
            return Err(self.problems.add_plain(item.yaml.span, format!("`{}` needs at least one entry", item.key)));
        }
        Ok(entries)
    }

    pub fn at_most(&mut self, item: Item, count: usize, most: usize) -> Checked<()> {
        if count > most {
            let message = format!("`{}` has {count} entries, and the limit is {most}", item.key);
            return Err(self.problems.add_plain(item.key.span, message));
        }
        Ok(())
    }

    pub fn scalar<'a>(&mut self, item: Item<'a>, wanted: &str) -> Checked<&'a Scalar> {
        match item.yaml.value.as_ref()? {
            Value::Scalar(scalar) if !scalar.secrets.is_empty() => {
                let message = format!("`{}` cannot hold a secret", item.key);
                Err(self.problems.add(item.yaml.span, message, "secrets are filled only inside `config`"))
            }
            Value::Scalar(scalar) if !scalar.text.is_empty() && !item.yaml.is_null() => Ok(scalar),
            _ => Err(self.mismatch(item, wanted, "")),
        }
    }

    pub fn text(&mut self, item: Item) -> Checked<At<String>> {
        Ok(item.yaml.span.of(self.scalar(item, "a name")?.text.clone()))
    }

    /// A name that is being given to something, and will be part of routes and stored keys.
    pub fn name(&mut self, item: Item) -> Checked<At<String>> {
        let name = self.text(item)?;
        self.check_name(name.span.of(&name))?;
        Ok(name)
    }

    fn check_name(&mut self, name: At<&str>) -> Checked<()> {
        let begins_well = name.starts_with(|c: char| c.is_ascii_alphanumeric());
        if begins_well && name.len() <= MAX_NAME_BYTES && name.chars().all(fits_a_name) {
            return Ok(());
        }
        let help =
            format!("use up to {MAX_NAME_BYTES} of A-Z, a-z, 0-9, `-` and `_`, beginning with a letter or digit");
        Err(self.problems.add(name.span, format!("`{name}` cannot be a name"), help))
    }

    pub fn fields(&mut self, item: Item) -> Checked<Fields> {
        let names = all(self.list(item, MAX_FIELDS)?.into_iter().map(|entry| self.text(entry)))?;
        Ok(item.yaml.span.of(names))
    }

    /// At least one field, and none twice.
    pub fn distinct_fields(&mut self, item: Item) -> Checked<Fields> {
        let names = all(self.nonempty_list(item, MAX_FIELDS)?.into_iter().map(|entry| self.text(entry)))?;
        let mut seen = std::collections::HashSet::new();
        if let Some(again) = names.iter().find(|name| !seen.insert(&name.value)) {
            return Err(self.problems.add_plain(again.span, format!("`{}` has `{again}` twice", item.key)));
        }
        Ok(item.yaml.span.of(names))
    }

    pub fn choice<T: Copy>(&mut self, item: Item, choices: &[(&str, T)]) -> Checked<At<T>> {
        let word = self.text(item)?;
        match choices.iter().find(|(name, _)| **name == *word) {
            Some((_, choice)) => Ok(word.span.of(*choice)),
            None => {
                let message = format!("`{}` cannot be `{word}`", item.key);
                Err(self.problems.unknown(word.span.of(&word), message, "the choices", choices.iter().map(|c| c.0)))
            }
        }
    }

    pub fn count(&mut self, item: Item, range: RangeInclusive<usize>) -> Checked<usize> {
        let wanted = format!("a whole number from {} to {}", range.start(), range.end());
        let count = self.scalar(item, &wanted)?.text.parse().ok().filter(|count| range.contains(count));
        count.ok_or_else(|| self.mismatch(item, &wanted, ""))
    }

    /// At least a millisecond.
    pub fn duration(&mut self, item: Item) -> Checked<Duration> {
        self.duration_from(item, Duration::from_millis(1))
    }

    pub fn duration_from(&mut self, item: Item, least: Duration) -> Checked<Duration> {
        self.duration_within(item, least..=MAX_DURATION)
    }

    /// How long a call or a query may keep its share of a server.
    pub fn deadline(&mut self, item: Item) -> Checked<Duration> {
        self.duration_within(item, Duration::from_millis(1)..=MAX_DEADLINE)
    }

    fn duration_within(&mut self, item: Item, range: RangeInclusive<Duration>) -> Checked<Duration> {
        const HELP: &str = "write a number and a unit, such as `500ms`, `30s`, `5m`, `2h` or `7d`";
        let text = &self.scalar(item, "a duration")?.text;
        // Folding the case keeps `5M` from meaning five months.
        match humantime::parse_duration(&text.to_lowercase()) {
            Ok(duration) if range.contains(&duration) => Ok(duration),
            Ok(_) => {
                let minutes = range.end().as_secs() / 60;
                let most = if minutes < 1440 { format!("{minutes}m") } else { format!("{}d", minutes / 1440) };
                Err(self.mismatch(item, &format!("from {}ms to {most}", range.start().as_millis()), ""))
            }
            Err(_) => Err(self.mismatch(item, "a duration", HELP)),
        }
    }

    pub fn size(&mut self, item: Item, range: RangeInclusive<ByteSize>) -> Checked<usize> {
        const HELP: &str = "write a number and a unit, such as `64KiB`, `32MiB` or `1GiB`";
        match self.scalar(item, "a size")?.text.parse::<ByteSize>() {
            Ok(size) if range.contains(&size) => Ok(usize::try_from(size.as_u64()).unwrap_or(usize::MAX)),
            Ok(_) => Err(self.mismatch(item, &format!("from {:.0} to {:.0}", range.start(), range.end()), HELP)),
            Err(_) => Err(self.mismatch(item, "a size", HELP)),
        }
    }
}

pub fn fits_a_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '-' || c == '_'
}

/// A list of fields' names.
pub type Fields = At<Vec<At<String>>>;

pub fn items(entries: &Entries) -> impl Iterator<Item = Item<'_>> {
    entries.iter().map(|(key, (span, yaml)): (_, &(Span, _))| Item { key: span.of(key.as_str()), yaml })
}
