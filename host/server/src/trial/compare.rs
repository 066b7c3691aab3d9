//! What was expected against what came, as lines that a diff can show.

use arashi_model::{DeadLetter, json};
use arashi_plan::{ExpectedDeadLetter, ExpectedRows};
use serde::Serialize;
use serde_json::{Value, json};

use super::record::Row;

#[derive(Debug, Serialize)]
pub struct Difference {
    pub what: String,
    /// Of the test file.
    pub line: usize,
    pub expected: Vec<String>,
    pub actual: Vec<String>,
}

impl Difference {
    fn between(what: String, line: usize, expected: Vec<String>, actual: Vec<String>) -> Option<Self> {
        (expected != actual).then_some(Self { what, line, expected, actual })
    }
}

pub fn rows(what: String, expected: &ExpectedRows, actual: Vec<Row>, is_ordered: bool) -> Option<Difference> {
    let ExpectedRows { line, fields, batch } = expected;
    let lines = |rows: Vec<Row>| {
        let mut lines = Vec::from_iter(rows.into_iter().map(|mut row| {
            let cells = fields.iter().map(|field| (field.name.clone(), row.remove(&field.name).unwrap_or_default()));
            let mut row = Row::from_iter(cells);
            // Inside a `json` value, the order of keys means nothing.
            row.values_mut().for_each(Value::sort_all_objects);
            Value::Object(row).to_string()
        }));
        if !is_ordered {
            lines.sort();
        }
        lines
    };
    let listed = (0..batch.rows).map(|row| serde_json::from_str(&json::object(fields, batch, row)).unwrap_or_default());
    Difference::between(what, *line, lines(listed.collect()), lines(actual))
}

pub fn dropped(expected: u64, actual: u64, line: usize) -> Option<Difference> {
    let [expected, actual] = [expected, actual].map(|count| vec![format!("dropped: {count}")]);
    Difference::between("the count of tuples dropped under best-effort".to_owned(), line, expected, actual)
}

/// Has only those that are left once as many as can be are paired.
pub fn dead_letters(expected: &[ExpectedDeadLetter], actual: &[DeadLetter], line: usize) -> Option<Difference> {
    let values = Vec::from_iter(actual.iter().map(|it| serde_json::from_str(it.values.get()).unwrap_or(Value::Null)));
    let candidates = |wanted| Vec::from_iter((0..actual.len()).filter(|&at| fits(wanted, &actual[at], &values[at])));
    let (candidates, mut partners) = (Vec::from_iter(expected.iter().map(candidates)), vec![None; actual.len()]);
    let missing = (0..expected.len())
        .filter(|&wanted| !pair(wanted, &candidates, &mut partners, &mut vec![false; actual.len()]))
        .map(|wanted| {
            let ExpectedDeadLetter { component, reason, values } = &expected[wanted];
            let mut shown = Row::new();
            shown.extend(component.iter().map(|it| ("component".to_owned(), json!(it))));
            shown.extend(reason.iter().map(|it| ("reason".to_owned(), json!(it))));
            shown.extend((!values.is_empty()).then(|| ("values".to_owned(), json!(values))));
            Value::Object(shown).to_string()
        })
        .collect();
    let surplus = (0..actual.len()).filter(|&at| partners[at].is_none()).map(|at| {
        json!({ "component": actual[at].component, "reason": actual[at].reason, "values": values[at] }).to_string()
    });
    Difference::between("the list of dead letters".to_owned(), line, missing, surplus.collect())
}

fn fits(wanted: &ExpectedDeadLetter, letter: &DeadLetter, values: &Value) -> bool {
    // A dead letter's fields have no known types, so `7` stands for the text and the float as well.
    let is_same = |wanted: &Value, value: &Value| match value {
        Value::String(text) if !wanted.is_string() => serde_json::from_str(text).is_ok_and(|it: Value| it == *wanted),
        Value::Number(number) if number.is_f64() => wanted.as_f64() == number.as_f64(),
        _ => wanted == value,
    };
    wanted.component.as_ref().is_none_or(|component| *component == letter.component)
        && wanted.reason.as_ref().is_none_or(|reason| letter.reason.contains(reason))
        && wanted.values.iter().all(|(name, wanted)| values.get(name).is_some_and(|value| is_same(wanted, value)))
}

/// Finds `wanted` a partner, moving earlier pairs if need be: a vague expectation must not take the
/// one letter that a precise one needs.
fn pair(wanted: usize, candidates: &[Vec<usize>], partners: &mut [Option<usize>], tried: &mut [bool]) -> bool {
    let free = candidates[wanted].iter().copied().find(|&at| partners[at].is_none());
    let found = free.or_else(|| {
        candidates[wanted].iter().copied().find(|&at| {
            !std::mem::replace(&mut tried[at], true)
                && partners[at].is_some_and(|rival| pair(rival, candidates, partners, tried))
        })
    });
    found.inspect(|&at| partners[at] = Some(wanted)).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vague_expectation_gives_way_to_a_precise_one() {
        let (candidates, mut partners) = ([vec![0, 1], vec![0], vec![0]], [None; 2]);
        let paired = [0, 1, 2].map(|wanted| pair(wanted, &candidates, &mut partners, &mut [false; 2]));
        assert_eq!((paired, partners), ([true, true, false], [Some(1), Some(0)]));
    }
}
