//! Keyed state as a plugin sees it: values, maps, scans, expiry and timers, across runs and rescales.

use std::{
    thread,
    time::{Duration, Instant},
};

use arashi_tests::*;

const STORE: &str = r#"
name: store
plugins: { probes: "${fixtures}/probes" }
spouts:
  orders: { use: stdin, config: { format: jsonl, fields: { key: text, order: text, at: "timestamp?" } } }
bolts:
  store:
    use: probes/store
    parallelism: ${tasks:-1}
    config: {}
    inputs: [{ from: orders, grouping: fields, by: [key] }]
  out: { use: stdout, inputs: [{ from: store }] }
"#;

/// A key, an order for it, and the answer that is due.
type Exchange<'a> = (&'a str, &'a str, &'a str);

fn order(key: &str, order: &str) -> String {
    lines([json!({"key": key, "order": order})])
}

/// Sends the orders at once. Answers about different keys may come in any order.
#[track_caller]
fn assert_answers(command: &Invocation, script: &[Exchange]) {
    let rows = command.feed(String::from_iter(script.iter().map(|(key, text, _)| order(key, text)))).succeeds().rows();
    for (key, ..) in script {
        let expected = script.iter().filter(|exchange| exchange.0 == *key).map(|exchange| exchange.2);
        assert_eq!(rows.with("key", *key).texts("answer"), Vec::from_iter(expected), "key {key:?}");
    }
}

fn ask(run: &Running, key: &str, text: &str) -> Value {
    let before = run.rows().len();
    run.send(order(key, text));
    run.wait_for_rows(before + 1)[before].clone()
}

const SCRIPT: [Exchange; 22] = [
    ("a", "get", "-"),
    ("a", "set 1", "ok"),
    ("", "set 2", "ok"),
    ("a", "get", "1"),
    ("ab", "get", "-"),
    ("a", "remove", "ok"),
    ("a", "get", "-"),
    ("", "get", "2"),
    ("a", "set 300 3", "ok"),
    ("a", "set -5 1", "ok"),
    ("ab", "set 7 9", "ok"),
    ("a", "set 7 2", "ok"),
    ("a", "get 7", "2"),
    ("a", "get 8", "-"),
    ("a", "scan", "-5=1 7=2 300=3"),
    ("a", "scan -5 300", "-5=1 7=2"),
    ("a", "remove 7", "ok"),
    ("a", "scan", "-5=1 300=3"),
    ("a", "empty", "ok"),
    ("a", "set 4 4", "ok"),
    ("a", "scan", "4=4"),
    ("ab", "scan", "7=9"),
];

#[test]
fn values_and_maps_belong_to_their_key_within_a_call() {
    assert_answers(&Scratch::new().run(STORE), &SCRIPT);
}

#[test]
fn values_and_maps_belong_to_their_key_from_call_to_call() {
    let dir = Scratch::new();
    let run = dir.run(STORE).set("tasks", 2).durable().spawn();
    for (key, text, answer) in SCRIPT {
        assert_eq!(ask(&run, key, text)["answer"], answer, "{key:?}: {text}");
    }
}

#[test]
fn values_and_maps_belong_to_their_key_from_run_to_run_at_any_parallelism() {
    let dir = Scratch::new();
    for (exchanges, tasks) in SCRIPT.chunks(2).zip([1, 7, 2, 16].into_iter().cycle()) {
        assert_answers(&dir.run(STORE).set("tasks", tasks).durable(), exchanges);
    }
}

#[test]
fn without_a_data_folder_nothing_is_kept() {
    let dir = Scratch::new();
    assert_answers(&dir.run(STORE), &[("a", "set 1", "ok")]);
    assert_answers(&dir.run(STORE), &[("a", "get", "-")]);
}

#[test]
fn a_scan_of_many_pages_merges_stored_and_new_entries_in_order() {
    let dir = Scratch::new();
    let command = dir.run(STORE).durable();
    let set = |number: i64| order("a", &format!("set {number} {}", -number));
    command.feed(String::from_iter((0..6000).step_by(2).map(set))).succeeds();
    let input = String::from_iter((1..6000).step_by(2).map(set)) + &order("a", "remove 4000") + &order("a", "scan");
    let answers = command.feed(input).succeeds().rows().texts("answer");
    let expected = (0..6000).filter(|number| *number != 4000).map(|number| format!("{number}={}", -number));
    assert!(answers.last().unwrap().split(' ').eq(expected));
}

#[test]
fn state_expires_neither_early_nor_late_even_across_a_restart() {
    const EXPIRY_MILLIS: i64 = 1000;
    let dir = Scratch::new();
    let command = dir.run(&STORE.replace("config: {}", "config: { expiry-millis: 1000 }")).durable();
    let orders = ["set 1", "set 2 3", "get", "scan"].map(|text| order("a", text));
    let rows = command.feed(orders.concat()).succeeds().rows();
    assert_eq!(rows.texts("answer"), ["ok", "ok", "1", "2=3"]);
    let written = rows.ints("millis");

    let run = command.set("tasks", 3).spawn();
    let millis = |answer: &Value| answer["millis"].as_i64().unwrap();
    let now = || millis(&ask(&run, "another key", "get"));
    // The writes came between the times in their answers and this one.
    let restarted = now();
    for (text, written) in [("get", written[0]), ("get 2", written[1]), ("scan", written[1])] {
        run.wait_until("it to expire", || {
            let (asked, answer) = (now(), ask(&run, "a", text));
            let is_gone = answer["answer"] == "-";
            assert!(!is_gone || millis(&answer) - written >= EXPIRY_MILLIS, "it went early: {answer}");
            assert!(is_gone || asked - restarted <= EXPIRY_MILLIS, "it stayed late: {answer}");
            is_gone
        });
    }
}

#[test]
fn state_of_another_version_is_refused_and_kept() {
    let dir = Scratch::new();
    assert_answers(&dir.run(STORE).durable(), &[("a", "set 1", "ok")]);
    let newer = dir.run(&STORE.replace("config: {}", "config: { version: 2 }")).durable();
    newer.output().exits(1).says(&["store/value", "version 1", "version 2"]);
    assert_answers(&dir.run(STORE).durable(), &[("a", "get", "1")]);
}

#[test]
fn timers_fire_in_order_and_not_early_with_no_further_input() {
    let dir = Scratch::new();
    let run = dir.run(STORE).spawn();
    run.send(["set 9", "wake-after 600 2", "wake-after 100 1"].map(|text| order("a", text)).concat());
    let rows = run.wait_for_rows(5);
    assert_eq!(rows.texts("answer"), ["ok", "ok", "ok", "timer 1 finds 9", "timer 2 finds 9"]);
    let times = rows.ints("millis");
    assert!(times[3] - times[2] >= 100 && times[4] - times[1] >= 600, "{times:?}");
}

#[test]
fn a_timer_that_falls_due_after_a_kill_fires_once_at_the_new_owner_of_its_key() {
    let keys = Vec::from_iter((0..20).map(|key| key.to_string()));
    // The delay doubles for as long as a busy machine lets a timer fire before the kill.
    let (dir, delay, set) = (0..6)
        .find_map(|doublings| {
            let (dir, delay) = (Scratch::new(), Duration::from_millis(1000 << doublings));
            let run = dir.run(STORE).set("tasks", 2).durable().spawn();
            run.send(order("first", "get"));
            run.wait_for_rows(1);
            let sent = Instant::now();
            let wake = format!("wake-after {} 1", delay.as_millis());
            run.send(String::from_iter(keys.iter().map(|key| order(key, "set 9") + &order(key, &wake))));
            run.wait_for_rows(1 + 2 * keys.len());
            run.kill();
            (sent.elapsed() < delay).then(|| (dir, delay, Instant::now()))
        })
        .expect("a kill comes within half a minute");
    thread::sleep(delay.saturating_sub(set.elapsed()));

    let firings = |rows: &Rows| rows.with("answer", "timer 1 finds 9").pairs("key", "task");
    let run = dir.run(STORE).set("tasks", 5).durable().spawn();
    run.wait_until("the timers", || firings(&run.rows()).len() >= keys.len());
    run.send(String::from_iter(keys.iter().map(|key| order(key, "get"))));
    let rows = run.finish().succeeds().rows();
    assert_eq!(rows.with("answer", "9").len(), keys.len());
    assert_same_items(firings(&rows), rows.with("answer", "9").pairs("key", "task"), "timers");

    let run = dir.run(STORE).durable().spawn();
    ask(&run, "last", "get");
    assert_eq!(run.finish().succeeds().rows().texts("answer"), ["-"]);
}

#[test]
fn an_event_timer_waits_for_the_watermark_across_a_restart_unless_cancelled() {
    let yaml = STORE.replace(r#""timestamp?" } }"#, "timestamp } }, event-time: { field: at }");
    let at = |second: u32, text: &str| {
        lines([json!({"key": "a", "order": text, "at": format!("1970-01-01T00:00:{second}Z")})])
    };
    let dir = Scratch::new();
    let run = dir.run(&yaml).durable().spawn();
    let orders =
        ["set 9", "wake-at 20000 1", "wake-at 20000 1", "wake-at 21000 2", "wake-at 40000 3", "cancel 21000 2"];
    run.send(orders.map(|text| at(10, text)).concat());
    run.wait_for_rows(6);
    assert_eq!(run.stop(Signal::TERM).succeeds().rows().texts("answer"), ["ok"; 6]);

    let run = dir.run(&yaml).set("tasks", 4).durable().spawn();
    run.send(at(30, "get"));
    run.wait_for_rows(2);
    run.send(at(31, "set 8"));
    run.wait_for_rows(3);
    // The end of the input is the end of time.
    assert_eq!(run.finish().succeeds().rows().texts("answer"), ["9", "timer 1 finds 9", "ok", "timer 3 finds 8"]);
}
