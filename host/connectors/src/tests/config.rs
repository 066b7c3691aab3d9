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
    let time = |key: &str, value: &str| jsonl(json!({"at": {"type": "timestamp", key: value}}));
    let copies = (0..9).map(|copy| (copy.to_string(), json!({"type": "json", "from": (["a", "A.b"][copy % 2])})));
    let rows = |rows| json!({"fields": {"n": "int"}, "rows": rows});
    for (name, config, expected) in [
        ("file", Value::Null, ": `file` needs `path`"),
        ("file", json!({"paht": "a"}), "paht: `file` has no config key `paht`; did you mean `path`?"),
        ("file", json!({"path": ""}), "path: expected the path of a file"),
        ("file", json!({"path": []}), "path: `path` must list 1 to 256 files"),
        ("file", json!({"path": ["a", "b", "a"]}), "path.2: this file is listed twice"),
        ("file", json!({"path": "a", "format": "JSONL"}), "did you mean `jsonl`?"),
        ("file", json!({"path": "a", "fields": {"n": "int"}}), "fields: `fields` does not apply to `lines`"),
        ("file", jsonl(Value::Null), "needs `fields`"),
        ("file", jsonl(json!({"name": "string"})), "fields.name: `string` is not a type"),
        ("file", jsonl(Value::Object(copies.collect())), "fields: more than 8 fields read `A.b`"),
        ("file", jsonl(json!(["name"])), "fields: `fields` must map"),
        ("stdin", json!({"max-record-size": "1TiB"}), "max-record-size: `max-record-size` must be a size"),
        ("file", jsonl(json!({"a": {"type": "int", "form": "b"}})), "fields.a.form: `fields.a` has no config key"),
        ("file", jsonl(json!({"a": {"type": "int", "from": "$.b"}})), "fields.a.from: `from` is keys and indices"),
        ("file", time("time-pattern", "%F %T"), "fields.at: its `time-pattern` has no offset"),
        ("file", time("time-pattern", "yyyy-MM-dd"), "must be a strftime pattern"),
        ("file", time("time-pattern", "%F %I:%M %z"), "with `%p` if it has `%I`"),
        ("file", time("time-zone", "Mars/Olympus"), "fields.at.time-zone: `time-zone` must be a zone"),
        ("file", json!({"path": "a", "delimiter": ";"}), "set `format` to `csv`"),
        ("file", json!({"path": "a", "format": "bytes", "follow": true}), "cannot follow"),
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
fn a_sink_refuses_keys_that_would_do_nothing() {
    for (name, config, expected) in [
        ("stdout", json!({"format": "json"}), "use `jsonl`, or the `file` sink"),
        ("stdout", json!({"header": false}), "`header` does not apply to `jsonl`"),
        ("file", json!({"path": "a", "roll-size": 100}), "give it a unit"),
        ("file", json!({"path": "a", "roll-every": "1h", "mode": "overwrite"}), "`mode` does not apply"),
    ] {
        assert_says(&problems(Kind::Sink, name, config).concat(), expected);
    }
}

#[test]
fn a_sink_of_lines_takes_one_text_field() {
    let sink = configure(Kind::Sink, "stdout", &json!({"format": "lines"}));
    let (word, count) = (Field::new("word", Type::Text), Field::new("count", Type::Int));
    assert_eq!(sink.check_input(std::slice::from_ref(&word)), Ok(()));
    assert_says(&sink.check_input(&[word, count]).unwrap_err(), "{word: text, count: int}");
}
