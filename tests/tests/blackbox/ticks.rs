//! Ticks, and `finish` at the end of the input.

use std::time::{SystemTime, UNIX_EPOCH};

use arashi_tests::*;

const PERIOD_MILLIS: i64 = 100;

const TICKS: &str = r#"
name: ticks
guarantee: ${guarantee}
plugins: { probes: "${fixtures}/probes" }
spouts:
  lines: { use: stdin }
bolts:
  clock:
    use: probes/ticks
    parallelism: 2
    tick: ${tick:-100ms}
    inputs: [{ from: lines, grouping: fields, by: [line] }]
  out: { use: stdout, inputs: [{ from: clock }] }
"#;

#[test]
fn every_task_gets_ticks_and_no_tuple_but_its_input() {
    for guarantee in GUARANTEES {
        let dir = Scratch::new();
        let started = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64;
        let run = dir.run(TICKS).set("guarantee", guarantee).spawn();
        run.send("val\n");
        run.wait_until("the tuple, and three ticks at each task", || {
            let ticks = |task| run.rows().with("event", "tick").with("task", task).len();
            ticks(0) >= 3 && ticks(1) >= 3 && !run.rows().with("event", "tuple").is_empty()
        });
        let ended = run.finish().succeeds();
        assert_eq!(ended.rows().with("event", "tuple").texts("line"), ["val"]);
        assert_eq!(ended.summary().count("clock", "executed"), 1);
        if guarantee == "at-least-once" {
            assert_eq!(ended.summary().count("lines", "acked"), 1);
        }
        for task in 0..2 {
            let times = ended.rows().with("event", "tick").with("task", task).ints("millis");
            for (periods, time) in (1..).zip(&times) {
                assert!(time - started >= periods * PERIOD_MILLIS, "{guarantee}: ticks came early, at {times:?}");
            }
        }
    }
}

#[test]
fn a_tick_visits_each_key_once_before_the_task() {
    let dir = Scratch::new();
    let run = dir.run(TICKS).set("guarantee", "exactly-once").spawn();
    run.send(lines(0..3000));
    // What a task reports between its first two ticks after its last tuple.
    let visited = |task| {
        let rows = run.rows().with("task", task);
        let since_tuples = rows.rsplit(|row| row["event"] == "tuple").next()?;
        let rounds = Vec::from_iter(since_tuples.split(|row| row["event"] == "tick"));
        (rounds.len() > 2).then(|| Rows(rounds[1].to_vec()).with("event", "tick-key").texts("line"))
    };
    run.wait_until("every tuple", || run.rows().with("event", "tuple").len() == 3000);
    let keys = run.wait_for("two more ticks", || Some([visited(0)?, visited(1)?].concat()));
    assert_same_items(keys, (0..3000).map(|key| key.to_string()), "keys");
}

#[test]
fn the_end_of_input_visits_each_key_and_then_finishes_each_task() {
    for guarantee in GUARANTEES {
        let dir = Scratch::new();
        let rows = dir.run(TICKS).set("guarantee", guarantee).set("tick", "1h").feed(lines(0..9000)).succeeds().rows();
        let keys = rows.with("event", "finish-key").texts("line");
        assert_same_items(keys, (0..9000).map(|key| key.to_string()), guarantee);
        for task in 0..2 {
            let mut events = rows.with("task", task).texts("event");
            events.dedup();
            assert_eq!(events, ["tuple", "finish-key", "finish"], "{guarantee}");
        }
        assert_eq!(sorted(rows.with("event", "finish").ints("task")), [0, 1], "{guarantee}");
    }
}

#[test]
fn bolts_finish_in_the_order_of_the_graph() {
    let yaml = r#"
name: finishing
guarantee: ${guarantee}
plugins: { words: "${plugins}/words" }
spouts:
  lines: { use: stdin }
bolts:
  out: { use: stdout, inputs: [{ from: second }] }
  second:
    use: words/count
    parallelism: 2
    config: { emit: totals }
    inputs: [{ from: first, grouping: fields, by: [word] }, { from: split, grouping: fields, by: [word] }]
  first:
    use: words/count
    parallelism: 3
    config: { emit: totals }
    inputs: [{ from: split, grouping: fields, by: [word] }]
  split: { use: words/split, inputs: [{ from: lines }] }
"#;
    for guarantee in GUARANTEES {
        let rows = Scratch::new().run(yaml).set("guarantee", guarantee).feed("a b a\n").succeeds().rows();
        assert_eq!(sorted(rows.pairs("word", "count")), [("a".into(), 3), ("b".into(), 2)], "{guarantee}");
    }
}

#[test]
fn a_key_whose_finish_panics_is_set_aside_alone() {
    for guarantee in ["at-least-once", "exactly-once"] {
        let dir = Scratch::new();
        let run = dir.run(TICKS).set("guarantee", guarantee).set("tick", "1h").dead_letters();
        let keys = run.feed(lines(0..500) + "poison\n").exits(3).rows().with("event", "finish-key").texts("line");
        assert_same_items(keys, (0..500).map(|key| key.to_string()), guarantee);
        assert_eq!(dir.dead_letters().ints("attempts"), [3], "{guarantee}");
        assert_eq!(dir.dead_letters()[0]["values"], json!({"line": "poison"}), "{guarantee}");
    }
}
