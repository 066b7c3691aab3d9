//! Streams, windows, spouts, anchoring and aggregators.

use arashi_tests::*;

use crate::{
    sdk::{Sdk, table},
    service::{Service, reply},
};

/// The keys of a sink at which every tuple becomes a dead letter.
fn refusing_sink() -> String {
    format!("use: http, config: {{ url: '{}' }}", Service::start(|_| reply(400, "no")).url("/"))
}

pub fn a_task_knows_its_place_and_its_inputs(sdk: Sdk) {
    let body = "
spouts:
  one: { use: fixed-batch, config: { fields: { line: text }, rows: [[a]] } }
  two: { use: fixed-batch, config: { fields: { n: int, line: text }, rows: [[7, b]] } }
bolts:
  who: { use: it/whoami, parallelism: 2, inputs: [{ from: one, grouping: all }, { from: two, grouping: global }] }
  out: { use: stdout, inputs: { from: who } }
";
    let ended = sdk.run(&Scratch::new(), body).output().succeeds();
    let expected = [
        "conformance who 0 2 one default line:text a",
        "conformance who 0 2 two default n:int,line:text b",
        "conformance who 1 2 one default line:text a",
    ];
    assert_eq!(sorted(table(&ended.rows())), expected);
}

pub fn named_and_direct_streams_reach_their_readers(sdk: Sdk) {
    let (dir, refusing) = (Scratch::new(), refusing_sink());
    let body = format!(
        "
spouts:
  in: {{ use: stdin, config: {{ format: jsonl, fields: {{ n: int }} }} }}
bolts:
  route: {{ use: it/route, inputs: {{ from: in }} }}
  even: {{ use: file, config: {{ path: even.jsonl }}, inputs: {{ from: route, stream: even }} }}
  odd: {{ use: stdout, inputs: {{ from: route, stream: odd }} }}
  two: {{ {refusing}, parallelism: 2, inputs: &aimed {{ from: route, stream: aimed, grouping: direct }} }}
  three: {{ {refusing}, parallelism: 3, inputs: *aimed }}
"
    );
    let ended = sdk.run(&dir, &body).feed(lines((0..8).map(|n| json!({ "n": n })))).exits(3);
    assert_eq!([dir.rows("even.jsonl").ints("n"), ended.rows().ints("n")], [[0, 2, 4, 6], [1, 3, 5, 7]]);
    // A dead letter says which task had the tuple.
    for (reader, tasks) in [("two", 2), ("three", 3)] {
        let letters = dir.dead_letters().with("component", reader);
        let numbers = letters.iter().map(|letter| letter["values"]["n"].as_i64().unwrap());
        assert_same_items(numbers.zip(letters.ints("task")), (0..8).map(|n| (n, n % tasks)), reader);
    }
}

pub fn windows_come_whole(sdk: Sdk) {
    let body = "
spouts:
  in: { use: stdin, event-time: { field: at }, config: { format: jsonl, time-unit: s, fields: { k: text, n: int, at: timestamp } } }
bolts:
  timed: { use: it/windowed, window: { length: 10s }, inputs: { from: in, grouping: fields, by: k } }
  counted: { use: it/windowed, window: { length: 2 }, inputs: { from: in, grouping: fields, by: k } }
  out: { use: stdout, inputs: [{ from: timed }, { from: counted }] }
";
    let rows = [("a", 1), ("b", 2), ("a", 9), ("a", 10)].map(|(k, n)| json!({ "k": k, "n": n, "at": n }));
    let ended = sdk.run(&Scratch::new(), body).feed(lines(rows)).succeeds();
    let timed = ["a 0 10000000 [1,9]", "a 10000000 20000000 [10]", "b 0 10000000 [2]"];
    let counted = ["a 0 2 [1,9]", "a 2 4 [10]", "b 0 2 [2]"];
    assert_eq!(sorted(table(&ended.rows())), sorted([timed, counted].concat()));
}

pub fn a_spout_goes_on_from_its_positions(sdk: Sdk) {
    let dir = Scratch::new();
    for (start, count, tasks, exit) in [(0, 250, 2, 3), (250, 300, 3, 0), (300, 300, 1, 0)] {
        let config = json!({ "count": count, "partitions": 3, "pause-ms": 1, "reject": 13 });
        let body = format!(
            "spouts: {{ in: {{ use: it/numbers, parallelism: {tasks}, config: {config} }} }}
bolts: {{ out: {{ use: stdout, inputs: {{ from: in }} }} }}"
        );
        let rows = sdk.run(&dir, &body).durable().output().exits(exit).rows();
        for partition in ["p0", "p1", "p2"] {
            assert_eq!(
                rows.with("partition", partition).ints("n"),
                Vec::from_iter((start..count).filter(|&n| n != 13))
            );
        }
    }
    let letter =
        |row: &Value| json!([row["origin"]["partition"], row["origin"]["place"], row["values"], row["reason"]]);
    let expected = ["p0", "p1", "p2"].map(|name| json!([name, "number 13", { "record": "13" }, "unlucky"]).to_string());
    assert_eq!(sorted(dir.dead_letters().iter().map(|row| letter(row).to_string())), expected);
}

/// The ids that the spout `tracked` heard were acked, and the log lines of those that failed.
fn fates(sdk: Sdk, lines: &str, bolts: &str) -> (Vec<String>, Vec<String>, Ended) {
    let spout = format!("spouts: {{ in: {{ use: it/tracked, config: {{ lines: {lines} }} }} }}");
    let ended =
        sdk.run(&Scratch::new(), &format!("guarantee: at-least-once\n{spout}\nbolts:{bolts}")).output().exits(3);
    let heard = |verb| {
        let lines = ended.stderr.lines().filter(|line| line.contains(" in[") && !line.starts_with('{'));
        sorted(lines.filter_map(|line| Some(line.split_once(verb)?.1.to_owned())))
    };
    (heard(": acked "), heard(": failed "), ended)
}

pub fn a_spout_hears_what_became_of_anchored_tuples(sdk: Sdk) {
    for (export, acked, failed) in [("identity", &["a", "b"][..], 1), ("loose", &["a", "b", "refuse"], 0)] {
        let bolts = format!(
            "
  pass: {{ use: it/{export}, inputs: {{ from: in }} }}
  judge: {{ use: it/bundle, config: {{ size: 1 }}, inputs: {{ from: pass }} }}"
        );
        let (acks, failures, ended) = fates(sdk, "[a, refuse, b]", &bolts);
        assert!(acks == acked && failures.len() == failed, "{export}{ended}");
        assert!(failures.iter().all(|failure| failure.starts_with("refuse: ") && failure.contains("refused")));
    }
}

pub fn held_tuples_are_anchors(sdk: Sdk) {
    let bolts = "
  bundle: { use: it/bundle, config: { size: 2 }, inputs: { from: in } }
  out: { use: stdout, inputs: { from: bundle } }";
    let (acks, failures, ended) = fates(sdk, "[a, refuse, b, c]", bolts);
    assert_eq!(table(&ended.rows()), [r#"["a","b"]"#, r#"["c"]"#]);
    assert!(acks == ["a", "b", "c"] && failures.len() == 1, "{ended}");

    // A bundle that fails further on takes both of its lines with it.
    let (acks, failures, ended) = fates(sdk, "[a, b]", &bolts.replace("use: stdout", &refusing_sink()));
    assert!(acks.is_empty() && failures.len() == 2, "{ended}");
}

pub fn every_form_of_aggregator_folds(sdk: Sdk) {
    let body = "
spouts:
  in: { use: stdin, config: { format: jsonl, fields: { k: text, n: int, word: text } } }
pipelines:
  sums:
    from: in
    parallelism: 2
    steps: [{ group-by: k }, { persistent-aggregate: { state: sums, use: it/total, fields: n, as: sum } }]
  words:
    from: in
    steps: [{ group-by: k }, { persistent-aggregate: { state: words, use: it/joined, fields: word, as: all } }]
queries:
  sums: { steps: [{ state-scan: { state: sums } }, { aggregate: { use: it/largest, fields: sum, config: { keep: 2 } } }] }
  words: { steps: [{ state-query: { state: words, fields: args } }, { project: all }] }
";
    let dir = Scratch::new();
    let run = sdk.run(&dir, body).durable().args(["--query", "sums=", "--query", "words=b"]);
    let rows =
        |rows: &[(&str, i64, &str)]| lines(rows.iter().map(|(k, n, word)| json!({ "k": k, "n": n, "word": word })));
    let first = rows(&[("a", i64::MAX - 1000, ""), ("b", 1, "🌩"), ("c", -5, ""), ("b", 2, "x")]);
    run.feed(first).succeeds();
    let ended = run.feed(rows(&[("a", 1, "")]).repeat(1000) + &rows(&[("b", 4, "y")])).succeeds();
    assert_eq!(ended.rows().0, [json!([[1, i64::MAX], [2, 7]]), json!([["🌩xy"]])]);
}
