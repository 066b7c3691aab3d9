use arashi_model::Type;

use super::*;

/// Each problem as `path: message`.
fn problems(kind: Kind, name: &str, config: Value) -> Vec<String> {
    let problems =
        crate::find(kind, name).unwrap().configure(&config, &crate::Authority::User).err().expect("problems");
    problems.iter().map(|problem| format!("{}: {}", problem.path.join("."), problem.message)).collect()
}

#[test]
fn a_mistake_is_one_problem_with_its_place_and_fix() {
    let jsonl = |fields| json!({"path": "a", "format": "jsonl", "fields": fields});
    let rows = |rows| json!({"fields": {"n": "int"}, "rows": rows});
    for (name, config, expected) in [
        ("file", Value::Null, ": `file` needs `path`"),
        ("file", json!({"paht": "a"}), "paht: `file` has no config key `paht`; did you mean `path`?"),
        ("file", json!({"path": ""}), "path: expected the path of a file"),
        ("file", json!({"path": []}), "path: `path` must list 1 to 256 files"),
        ("file", json!({"path": ["a", "b", "a"]}), "path.2: this file is listed twice"),
        ("file", json!({"path": "a", "format": "JSON"}), "did you mean `jsonl`?"),
        ("file", json!({"path": "a", "fields": {"n": "int"}}), "fields: `fields` does not apply to `lines`"),
        ("file", jsonl(Value::Null), "needs `fields`"),
        ("file", jsonl(json!({"name": "string"})), "fields.name: `string` is not a type"),
        ("file", jsonl(json!(["name"])), "fields: `fields` must map"),
        ("stdin", json!({"max-record-size": "1TiB"}), "max-record-size: `max-record-size` must be a size"),
        ("stdin", json!("lines"), "`config` must be a mapping"),
        ("fixed-batch", rows(json!([[1], [2, 3]])), "rows.1: a row must be a list with one value for each field"),
        ("fixed-batch", rows(json!([[1], ["two"]])), "rows.1.0: field `n` is \"two\""),
    ] {
        let found = problems(Kind::Spout, name, config);
        assert_eq!(found.len(), 1, "{found:?}");
        assert_says(&found[0], expected);
    }
}

#[test]
fn every_problem_is_reported_at_once() {
    let found = problems(Kind::Sink, "file", json!({"format": "xml", "mode": "replace", "colour": "red"}));
    assert_eq!(found.len(), 4, "{found:?}");
}

#[test]
fn csv_is_refused_and_the_formats_are_named() {
    let spout = problems(Kind::Spout, "file", json!({"path": "a", "format": "csv", "fields": {"n": "int"}}));
    assert_eq!(spout, ["format: `format` must be `lines` or `jsonl`, but is `csv`"]);
    let sink = problems(Kind::Sink, "stdout", json!({"format": "csv"}));
    assert_eq!(sink, ["format: `format` must be `jsonl` or `lines`, but is `csv`"]);
}

#[test]
fn a_sink_of_lines_takes_one_text_field() {
    let sink = configure(Kind::Sink, "stdout", &json!({"format": "lines"}));
    let (word, count) = (Field::new("word", Type::Text), Field::new("count", Type::Int));
    assert_eq!(sink.check_input(std::slice::from_ref(&word)), Ok(()));
    assert_says(&sink.check_input(&[word, count]).unwrap_err(), "{word: text, count: int}");
}
