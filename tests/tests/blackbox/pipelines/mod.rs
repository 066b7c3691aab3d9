//! Pipelines, windows and event time.

mod aggregators;
mod event_time;
mod joins;
mod steps;
mod windows;

use arashi_tests::*;

const PLUGINS: &str = r#"plugins: { steps: "${fixtures}/steps" }"#;

/// A topology whose pipeline `p` reads `rows`, in batches of `batch_size`, and is printed. Keys may be appended.
fn pipeline(fields: &str, rows: Value, batch_size: usize, tasks: usize, steps: &[&str]) -> String {
    let steps: String = steps.iter().map(|step| format!("\n      - {step}")).collect();
    format!(
        "name: pipeline
{PLUGINS}
spouts:
  rows:
    use: fixed-batch
    config: {{ fields: {{ {fields} }}, rows: {rows}, batch-size: {batch_size} }}
bolts:
  out: {{ use: stdout, inputs: [{{ from: p }}] }}
pipelines:
  p:
    from: rows
    parallelism: {tasks}
    steps:{steps}
"
    )
}

#[track_caller]
fn run(yaml: &str) -> Rows {
    Scratch::new().run(yaml).output().succeeds().rows()
}

/// Each row as an array of these fields, which must be all that it has.
#[track_caller]
fn table(rows: &[Value], fields: &[&str]) -> Value {
    for row in rows {
        assert_eq!(sorted(row.as_object().unwrap().keys()), sorted(fields.to_vec()), "in {row}");
    }
    rows.iter().map(|row| Value::from_iter(fields.iter().map(|field| row[field].clone()))).collect()
}

/// Compares [`table`]s, in any order.
#[track_caller]
fn assert_table(rows: &[Value], fields: &[&str], expected: Value) {
    let texts = |table: &Value| table.as_array().unwrap().iter().map(Value::to_string).collect::<Vec<_>>();
    assert_eq!(sorted(texts(&table(rows, fields))), sorted(texts(&expected)));
}
