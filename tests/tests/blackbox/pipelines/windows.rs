//! Windows by count and by processing time, for bolts and in pipelines.

use super::*;

/// The bolt `list` takes windows of the numbers on standard input.
fn listing(window: &str) -> String {
    format!(
        "
name: windows
{PLUGINS}
spouts:
  numbers: {{ use: stdin, config: {{ format: jsonl, fields: {{ n: int }} }} }}
bolts:
  list: {{ use: steps/list, window: {window}, inputs: [{{ from: numbers }}] }}
  out: {{ use: stdout, inputs: [{{ from: list }}] }}
"
    )
}

fn numbers(numbers: impl IntoIterator<Item = i64>) -> String {
    lines(numbers.into_iter().map(|n| json!({ "n": n })))
}

#[test]
fn a_sliding_window_by_count_fires_before_it_is_full() {
    let scratch = Scratch::new();
    let running = scratch.run(&listing("{ length: 5, slide: 2 }")).spawn();
    running.send(numbers(1..=8));
    running.wait_for_rows(4);
    let expected = json!([[1, 0, 2, "1 2"], [2, 0, 4, "1 2 3 4"], [3, 1, 6, "2 3 4 5 6"], [4, 3, 8, "4 5 6 7 8"]]);
    assert_eq!(table(&running.finish().succeeds().rows(), &["nth", "start", "end", "numbers"]), expected);
}

#[test]
fn a_tumbling_window_by_count_is_flushed_by_the_end_of_input() {
    let windows = |last| Scratch::new().run(&listing("{ length: 3 }")).feed(numbers(1..=last)).succeeds().rows();
    assert_eq!(windows(6).texts("numbers"), ["1 2 3", "4 5 6"]);
    assert_eq!(windows(7).texts("numbers"), ["1 2 3", "4 5 6", "7"]);
}

#[test]
fn a_window_bolt_with_no_state_is_told_its_key() {
    let keyed = "from: numbers, grouping: fields, by: [n]";
    let yaml = listing("{ length: 2 }").replace("steps/list", "steps/keys").replace("from: numbers", keyed);
    assert_eq!(Scratch::new().run(&yaml).feed(numbers([7, 8, 7, 7, 7])).succeeds().rows().ints("n"), [7, 7, 8]);
}

#[test]
fn a_signal_leaves_windows_open_for_the_next_run() {
    let scratch = Scratch::new();
    let run = scratch.run(&listing("{ length: 3 }")).durable();
    let running = run.clone().listen().spawn();
    running.send(numbers(1..=5));
    running.wait_for_status("all five", |status| status.count("list", "executed") >= 5);
    assert_eq!(running.stop(Signal::TERM).succeeds().rows().texts("numbers"), ["1 2 3"]);
    assert_eq!(run.feed(numbers(6..=7)).succeeds().rows().texts("numbers"), ["4 5 6", "7"]);
}

#[test]
fn stored_windows_are_not_read_with_another_length() {
    let scratch = Scratch::new();
    scratch.run(&listing("{ length: 3 }")).durable().feed(numbers(1..=4)).succeeds();
    let ended = scratch.run(&listing("{ length: 4 }")).durable().feed(numbers(5..=8));
    assert!(!ended.exit.success() && ended.stdout.is_empty(), "{ended}");
    ended.says(&["list", "window"]);
}

#[test]
fn a_bolt_that_panics_loses_one_window() {
    let scratch = Scratch::new();
    let rows = scratch.run(&listing("{ length: 2 }")).dead_letters().feed(numbers(9..=18)).exits(3).rows();
    assert_eq!(rows.texts("numbers"), ["9 10", "11 12", "15 16", "17 18"]);
    assert_eq!(rows.ints("nth"), [1, 2, 3, 4]);
    let reasons = scratch.dead_letters().texts("reason");
    assert!(matches!(&reasons[..], [only] if only.contains("from 4 to 6") && only.contains("unlucky")), "{reasons:?}");
}

#[test]
fn a_window_may_be_longer_than_the_timeout() {
    let scratch = Scratch::new();
    let yaml = listing("{ gap: 1500ms }") + "guarantee: at-least-once\ntimeout: 200ms\nmax-pending: 2";
    let running = scratch.run(&yaml).spawn();
    running.send(numbers(1..=9));
    running.wait_until("the session to time out", || running.stdout().contains("9\""));
    let ended = running.finish().succeeds();
    assert_eq!(ended.rows().texts("numbers").join(" "), "1 2 3 4 5 6 7 8 9");
    assert_eq!(ended.summary().count("numbers", "replayed"), 0);
}

#[test]
fn windows_by_processing_time_close_on_the_clock() {
    let scratch = Scratch::new();
    let running = scratch.run(&listing("{ length: 300ms, slide: 100ms }")).spawn();
    running.send(numbers([7]));
    let rows = running.wait_for_rows(3);
    let first = rows.ints("end")[0];
    assert_eq!(first % 100_000, 0);
    let window = |nth: i64| json!([nth + 1, first + (nth - 3) * 100_000, first + nth * 100_000, "7"]);
    let rows = running.finish().succeeds().rows();
    assert_eq!(table(&rows, &["nth", "start", "end", "numbers"]), Value::from_iter((0..3).map(window)));
}

#[test]
fn each_key_has_its_own_windows() {
    let rows = json!([["a", 1], ["b", 2], ["a", 3], ["a", 4], ["b", 5]]);
    let aggregate = "aggregate: [{ use: sum, fields: [n] }, { use: steps/trail, as: trail }]";
    let rows =
        run(&pipeline("k: text, n: int", rows, 2, 3, &["group-by: [k]", "window: { length: 2, slide: 1 }", aggregate]));
    let expected = json!([
        ["a", 0, 1, 1, ">1"],
        ["a", 0, 2, 4, ">1>3"],
        ["a", 1, 3, 7, ">3>4"],
        ["b", 0, 1, 2, ">2"],
        ["b", 0, 2, 7, ">2>5"]
    ]);
    assert_table(&rows, &["k", "window_start", "window_end", "sum", "trail"], expected);
}
