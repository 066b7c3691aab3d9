//! Joins within a batch and within a window.

use super::*;

/// Joins `left` with `right`, which each come as one batch.
fn join(left: (&str, &Value), right: (&str, &Value), steps: &str) -> Rows {
    let spout = |(fields, rows): (&str, &Value)| {
        format!("{{ use: fixed-batch, config: {{ fields: {{ {fields} }}, rows: {rows} }} }}")
    };
    let (left, right) = (spout(left), spout(right));
    run(&format!(
        "
name: join
spouts: {{ left: {left}, right: {right} }}
pipelines:
  p: {{ from: left, parallelism: 3, steps: [{steps}] }}
bolts:
  out: {{ use: stdout, inputs: [{{ from: p }}] }}
"
    ))
}

/// Holds every row until the input ends.
const ONE_WINDOW: &str = "{ window: { length: 1000 } }";

#[test]
fn users_join_with_their_orders_and_their_citys_stores() {
    let cities = ["a", "b", "c", "d", "e", "f", "g", "h", "g", "i"];
    let users = Value::from_iter((1..).zip(cities).map(|(user, city)| json!([user, city])));
    let users = ("user: int, city: text", &users);
    let orders = json!([[2, 7], [2, 3], [3, 4], [4, 5], [5, 2], [6, 7], [6, 4], [7, 2], [8, 9]]);
    let with_orders = |kind: &str| {
        let steps = format!(
            "{ONE_WINDOW}, {{ join: {{ with: right, by: [user], kind: {kind} }} }}, {{ project: [user, price] }}"
        );
        join(users, ("user: int, price: int", &orders), &steps)
    };
    assert_table(&with_orders("inner"), &["user", "price"], orders.clone());
    let left = with_orders("left");
    assert_eq!((left.len(), sorted(left.with("price", Value::Null).ints("user"))), (12, vec![1, 9, 10]));

    let stores = json!([[1, "a"], [2, "b"], [3, "c"], [4, "d"], [5, "g"]]);
    let steps = format!(
        "{ONE_WINDOW}, {{ join: {{ with: right, by: [city], with-by: [town] }} }}, {{ project: [user, store, city] }}"
    );
    let expected = json!([[1, 1, "a"], [2, 2, "b"], [3, 3, "c"], [4, 4, "d"], [7, 5, "g"], [9, 5, "g"]]);
    assert_table(&join(users, ("store: int, town: text", &stores), &steps), &["user", "store", "city"], expected);
}

#[test]
fn a_null_key_matches_nothing_but_an_outer_join_keeps_its_row() {
    let rows = json!([
        [1, 10, null],
        [1, null, 11],
        [1, null, 12],
        [2, 20, null],
        [3, null, 31],
        [null, 40, null],
        [null, null, 41]
    ]);
    let inner = [json!([1, 10, 11]), json!([1, 10, 12])];
    let left = [json!([2, 20, null]), json!([null, 40, null])];
    let right = [json!([3, null, 31]), json!([null, null, 41])];
    let kinds = [
        ("inner", inner.to_vec()),
        ("left", [&inner[..], &left].concat()),
        ("right", [&inner[..], &right].concat()),
        ("full", [&inner[..], &left, &right].concat()),
    ];
    for (kind, expected) in kinds {
        for window in [&[][..], &["window: { length: 100 }"]] {
            let join = format!("join: {{ with: right, by: [k], kind: {kind} }}");
            let steps = [&["filter-null: [l]", "project: [k, l]"], window, &[&join, "project: [k, l, r]"]].concat();
            let yaml = pipeline(r#"k: "int?", l: "int?", r: "int?""#, rows.clone(), 7, 3, &steps)
                + "  right: { from: rows, steps: [{ filter-null: [r] }, { project: [k, r] }] }";
            assert_table(&run(&yaml), &["k", "l", "r"], expected.clone().into());
        }
    }
}

fn with_itself(rows: Value, batch_size: usize) -> String {
    pipeline("k: int, l: int", rows, batch_size, 2, &["join: { with: right, by: [k] }"])
        + "  right: { from: rows, steps: [{ rename: { l: r } }] }"
}

#[test]
fn a_join_never_matches_across_batches() {
    let rows = run(&with_itself(json!([[1, 1], [1, 2], [1, 3]]), 2));
    assert_table(&rows, &["k", "l", "r"], json!([[1, 1, 1], [1, 1, 2], [1, 2, 1], [1, 2, 2], [1, 3, 3]]));
}

#[test]
fn a_key_whose_matches_would_fill_the_memory_is_set_aside() {
    let rows = Value::from_iter((0..3000).map(|n| json!([n.min(1), n])));
    let yaml = with_itself(rows, 3000) + "\ndead-letter-streak: 10000";
    let ended = Scratch::new().run(&yaml).output().exits(3).says(&["2999 and 2999 tuples", "more than 64 MiB"]);
    assert_table(&ended.rows(), &["k", "l", "r"], json!([[0, 0, 0]]));
}

#[test]
fn a_window_with_too_many_tuples_is_set_aside_and_the_next_is_not() {
    let large = "x".repeat(1_000_000);
    let row = |at: i64, text: &str| json!({ "k": 1, "at": at, "text": text });
    let scratch = Scratch::new();
    scratch.write("in.jsonl", lines((0..70).map(|at| row(at, &large)).chain([row(500, "small")])));
    // A tumbling window refuses the tuples past the limit. The others learn their size only as they close.
    let cases = [
        ("length: 70ms", 3, vec![67, 1]),
        ("length: 70ms, slide: 35ms", 1, vec![35, 35, 1, 1]),
        ("gap: 5ms", 1, vec![1]),
    ];
    for (window, dead_letters, counts) in cases {
        let yaml = format!(
            "
name: large
spouts:
  rows:
    use: file
    config: {{ path: in.jsonl, format: jsonl, time-unit: ms, fields: {{ k: int, at: timestamp, text: text }} }}
    event-time: {{ field: at }}
  none:
    use: stdin
    config: {{ format: jsonl, fields: {{ k: int, time: timestamp }} }}
    event-time: {{ field: time }}
pipelines:
  p:
    from: rows
    steps:
      - window: {{ {window} }}
      - join: {{ with: none, by: [k], kind: left }}
      - rename: {{ window_start: start, window_end: end }}
      - group-by: [end]
      - window: {{ length: 1ms }}
        name: counting
      - aggregate: {{ use: count, fields: [text] }}
bolts:
  out: {{ use: stdout, inputs: [{{ from: p }}] }}
"
        );
        let ended = scratch.run(&yaml).output().exits(3).says(&["the tuples of one key in one window", "64 MiB"]);
        assert_eq!(sorted(ended.rows().ints("count")), sorted(counts), "{window}");
        assert_eq!(ended.summary().count("p.window", "dead_letters"), dead_letters, "{window}");
    }
}

#[test]
fn the_limit_of_a_join_is_for_each_batch_however_many_are_waiting() {
    let rows = Value::from_iter((0..12_000).map(|n| json!([1, n])));
    let yaml = with_itself(rows, 400).replace("use: stdout", "use: discard");
    let summary = Scratch::new().run(&yaml).output().succeeds().summary();
    assert_eq!(summary.count("p.join", "emitted"), 30 * 400 * 400);
}
