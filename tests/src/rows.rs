//! JSON Lines output, read by field.

use std::ops::Deref;

use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rows(pub Vec<Value>);

impl Rows {
    /// Leaves out an unfinished last line, which a live or killed process may leave.
    #[track_caller]
    pub fn parse(text: &str) -> Self {
        let lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        let parse = |line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{line:?} is not JSON: {error}"));
        Self(lines.map(parse).collect())
    }

    /// One text field of every row, in order.
    pub fn texts(&self, field: &str) -> Vec<String> {
        self.column(field, |value| value.as_str().map(str::to_owned))
    }

    /// One integer field of every row, in order.
    pub fn ints(&self, field: &str) -> Vec<i64> {
        self.column(field, Value::as_i64)
    }

    /// A text field and an integer field of every row, in order.
    pub fn pairs(&self, text: &str, int: &str) -> Vec<(String, i64)> {
        self.texts(text).into_iter().zip(self.ints(int)).collect()
    }

    /// The rows in which `field` is `value`.
    pub fn with(&self, field: &str, value: impl Into<Value>) -> Self {
        let value = value.into();
        Self(self.iter().filter(|row| row[field] == value).cloned().collect())
    }

    fn column<T>(&self, field: &str, read: impl Fn(&Value) -> Option<T>) -> Vec<T> {
        let read = |row: &Value| read(&row[field]).unwrap_or_else(|| panic!("`{field}` is missing or odd in {row}"));
        self.iter().map(read).collect()
    }
}

impl Deref for Rows {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.0
    }
}

/// For comparing things whose order is not promised.
pub fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.into_iter().collect();
    items.sort();
    items
}
