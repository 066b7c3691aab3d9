//! JSON objects into columns. The parser only marks where each declared field's value lies in the
//! line; that text then goes straight into its column.

use std::fmt;

use arashi_model::{Column, Field};
use foldhash::HashMap;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::value::{self, TimeUnit};

pub struct ObjectSchema {
    fields: Vec<Field>,
    by_name: HashMap<String, usize>,
    by_folded_name: HashMap<String, usize>,
    time_unit: Option<TimeUnit>,
}

impl ObjectSchema {
    pub fn new(fields: Vec<Field>, time_unit: Option<TimeUnit>) -> Self {
        let by_name = fields.iter().map(|field| field.name.clone()).zip(0..).collect();
        let by_folded_name = fields.iter().map(|field| fold(&field.name).collect()).zip(0..).collect();
        Self { fields, by_name, by_folded_name, time_unit }
    }

    pub fn fields(&self) -> &[Field] {
        &self.fields
    }
}

/// Without this, `Amount` would be passed over and a nullable `amount` read as null, in silence.
fn fold(name: &str) -> impl Iterator<Item = char> {
    name.trim().chars().map(|letter| letter.to_ascii_lowercase())
}

/// How well a key matches a field's name.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Match {
    Folded,
    Exact,
}

#[derive(Clone, Copy)]
struct Found<'a> {
    json: &'a str,
    by: Match,
    twice: bool,
}

pub struct ObjectRows<'a> {
    schema: &'a ObjectSchema,
    columns: Vec<Column>,
    rows: usize,
    /// What the current line has for each field.
    found: Vec<Option<Found<'a>>>,
    folded_key: String,
}

impl<'a> ObjectRows<'a> {
    pub fn new(schema: &'a ObjectSchema, capacity: usize) -> Self {
        let columns = schema.fields.iter().map(|field| Column::with_capacity(field.ty, capacity, 0)).collect();
        Self { schema, columns, rows: 0, found: vec![None; schema.fields.len()], folded_key: String::new() }
    }

    /// Adds a whole row, or nothing and says why.
    pub fn push(&mut self, line: &'a str) -> Result<(), String> {
        // Files that were joined with `cat` keep their byte order marks.
        let line = line.strip_prefix('\u{FEFF}').unwrap_or(line);
        self.found.fill(None);
        let mut parser = serde_json::Deserializer::from_str(line);
        parser.deserialize_map(&mut *self).and_then(|()| parser.end()).map_err(|error| explain(line, &error))?;
        let pushed = self.push_found();
        match pushed {
            Ok(()) => self.rows += 1,
            Err(_) => self.columns.iter_mut().for_each(|column| column.truncate(self.rows)),
        }
        pushed
    }

    fn push_found(&mut self) -> Result<(), String> {
        for ((field, found), column) in self.schema.fields.iter().zip(&self.found).zip(&mut self.columns) {
            match found {
                Some(Found { twice: true, .. }) => {
                    return Err(format!("field `{}` is in the record twice", field.name));
                }
                _ => value::push(column, field, found.map(|found| found.json), self.schema.time_unit)?,
            }
        }
        Ok(())
    }

    pub fn into_columns(self) -> Vec<Column> {
        self.columns
    }
}

impl<'a> Visitor<'a> for &mut ObjectRows<'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<(), M::Error> {
        let mut likely = 0;
        while let Some(key) = map.next_key_seed(Key { schema: self.schema, likely, folded: &mut self.folded_key })? {
            let Some((index, by)) = key else {
                map.next_value::<IgnoredAny>()?;
                continue;
            };
            let json = map.next_value::<&RawValue>()?.get();
            match &mut self.found[index] {
                Some(earlier) if earlier.by >= by => earlier.twice |= earlier.by == by,
                slot => *slot = Some(Found { json, by, twice: false }),
            }
            likely = index + 1;
        }
        Ok(())
    }
}

/// Finds the field that a key names.
struct Key<'a> {
    schema: &'a ObjectSchema,
    /// Keys mostly come in the order in which they were declared, which saves hashing them.
    likely: usize,
    folded: &'a mut String,
}

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = Option<(usize, Match)>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = Option<(usize, Match)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<Self::Value, E> {
        if self.schema.fields.get(self.likely).is_some_and(|field| field.name == key) {
            return Ok(Some((self.likely, Match::Exact)));
        }
        if let Some(&index) = self.schema.by_name.get(key) {
            return Ok(Some((index, Match::Exact)));
        }
        self.folded.clear();
        self.folded.extend(fold(key));
        Ok(self.schema.by_folded_name.get(self.folded.as_str()).map(|&index| (index, Match::Folded)))
    }
}

fn explain(line: &str, error: &serde_json::Error) -> String {
    const ONE_A_LINE: &str = "`jsonl` needs one whole object on each line";
    if line.trim_start().starts_with('[') {
        return format!("the line starts a JSON array; {ONE_A_LINE}, as `jq -c '.[]'` writes them");
    }
    if error.is_eof() {
        return format!("the JSON is cut short; {ONE_A_LINE}, as `jq -c .` writes them");
    }
    if error.is_data() {
        return format!("the line is not a JSON object; {ONE_A_LINE}");
    }
    let culprit = line.get(error.column().saturating_sub(1)..).unwrap_or_default();
    if let Some(word) = ["NaN", "Infinity"].into_iter().find(|word| culprit.starts_with(word)) {
        return format!("the line has a bare {word}, which JSON does not allow; put it in quotes, or write null");
    }
    // The parser sees one line at a time, so its own line number would mislead.
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
    format!("the line is not JSON: {cause} at byte {}; {ONE_A_LINE}", error.column())
}
