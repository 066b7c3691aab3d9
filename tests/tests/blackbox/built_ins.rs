//! The built-in spouts and sinks, and input that they cannot read.

use arashi_tests::*;

fn copy(dir: &Scratch, input: &str) -> Invocation {
    dir.write("input.jsonl", input);
    dir.run_file(topology("copy")).set("input", "input.jsonl").set("format", "jsonl").dead_letters()
}

#[test]
fn json_lines_keep_their_values() {
    let rows = [
        json!({"id": i64::MIN, "name": "嵐 \"quoted\"\n", "amount": 0.1, "at": "2024-02-29T12:00:00.000001Z"}),
        json!({"id": i64::MAX, "name": "", "amount": null, "at": "1969-12-31T23:59:59Z"}),
    ];
    assert_eq!(*copy(&Scratch::new(), &lines(&rows)).output().succeeds().rows(), rows);
}

#[test]
fn a_record_that_does_not_fit_is_set_aside_alone_with_its_line_and_field() {
    let mut rows = Vec::from_iter((1..=100).map(|id| json!({"id": id, "name": "n", "at": "2024-01-01T00:00:00Z"})));
    rows[9]["name"] = Value::Null;
    rows[49].as_object_mut().unwrap().remove("at");
    rows[89]["id"] = json!("ninety");
    let dir = Scratch::new();
    let ids = copy(&dir, &lines(rows)).output().exits(3).rows().ints("id");
    assert_eq!(ids, Vec::from_iter((1..=100).filter(|id| ![10, 50, 90].contains(id))));
    let letters = dir.dead_letters();
    assert_eq!(letters.len(), 3);
    for (letter, (place, field)) in
        letters.iter().zip([("line 10", "`name`"), ("line 50", "`at`"), ("line 90", "`id`")])
    {
        assert_eq!(letter["origin"]["place"], place);
        assert!(letter["reason"].as_str().unwrap().contains(field), "{letter}");
    }
}

/// The second line of three is `bad`. From a file or from stdin, it alone is lost, and the log says where and why.
#[track_caller]
fn assert_line_is_refused(bad: &[u8], cause: &str) {
    let input = [b"before\n", bad, b"\nafter\n"].concat();
    for (spout, source) in [("{ use: file, config: { path: input.txt } }", "input.txt"), ("{ use: stdin }", "stdin")] {
        let sink = "{ use: stdout, inputs: [{ from: lines }] }";
        let dir = Scratch::new();
        dir.write("input.txt", &input);
        let ended = dir.run(&format!("name: lines\nspouts:\n  lines: {spout}\nbolts:\n  out: {sink}\n")).feed(&input);
        let ended = ended.exits(3);
        assert_eq!(ended.rows().texts("line"), ["before", "after"]);
        let reports =
            ended.stderr.lines().filter(|line| [source, "line 2", cause].iter().all(|text| line.contains(text)));
        assert_eq!(reports.count(), 1, "{ended}");
    }
}

#[test]
fn a_line_that_is_not_utf_8_is_refused_alone() {
    assert_line_is_refused(b"caf\xE9 au lait", "not UTF-8 at byte 4");
}

#[test]
fn a_line_over_the_limit_is_refused_alone() {
    assert_line_is_refused(&vec![b'x'; (4 << 20) + 1], "longer than the limit of 4");
}

#[test]
fn a_line_at_the_limit_passes_through_plugins() {
    let dir = Scratch::new();
    let text = "word123 ".repeat((4 << 20) / 8);
    dir.write("input.txt", &text);
    let run = dir.run_file(topology("word-count")).set("input", "input.txt").set("tasks", 2);
    let rows = run.set("guarantee", "exactly-once").output().succeeds().rows();
    assert_eq!(rows.pairs("word", "count"), [("word123".into(), 1 << 19)]);
}

#[test]
fn a_missing_input_file_is_named() {
    let run = Scratch::new();
    let run = run.run_file(topology("copy")).set("input", "absent.jsonl").set("format", "jsonl").output();
    run.exits(1).says(&["events", "absent.jsonl", "does not exist"]);
}

#[test]
fn fixed_batches_reach_every_sink_that_subscribes() {
    let yaml = r#"
name: fixed
guarantee: ${guarantee}
spouts:
  rows:
    use: fixed-batch
    config: { fields: { n: int, name: text }, batch-size: 2, cycles: 3, rows: [[1, one], [2, two], [3, three]] }
bolts:
  screen: { use: stdout, inputs: [{ from: rows, fields: [name, n] }] }
  disk: { use: file, config: { path: names.txt, format: lines }, inputs: [{ from: rows, fields: [name] }] }
  nowhere: { use: discard, parallelism: 2, inputs: [{ from: rows }] }
"#;
    for guarantee in GUARANTEES {
        let dir = Scratch::new();
        dir.write("names.txt", "already here\n");
        let ended = dir.run(yaml).set("guarantee", guarantee).output().succeeds();
        let cycle = lines([r#"{"name":"one","n":1}"#, r#"{"name":"two","n":2}"#, r#"{"name":"three","n":3}"#]);
        assert_eq!(ended.stdout, cycle.repeat(3), "{guarantee}");
        assert_eq!(dir.read("names.txt"), format!("already here\n{}", "one\ntwo\nthree\n".repeat(3)), "{guarantee}");
        assert_eq!(ended.summary().count("nowhere", "executed"), 9, "{guarantee}");
    }
}
