//! Windows by event time: watermarks, late tuples, idle sources and unusable times.

use super::*;

/// The bolt `list` takes windows of what `source` reads. Its late tuples go to `late.jsonl`.
fn listing(source: &str, rule: &str, window: &str) -> String {
    format!(
        r#"
name: event-time
{PLUGINS}
spouts:
  events:
    use: {source} format: jsonl, time-unit: ms, fields: {{ n: int, at: "timestamp?" }} }}
    event-time: {{ field: at, {rule} }}
bolts:
  list: {{ use: steps/list, window: {window}, inputs: [{{ from: events }}] }}
  out: {{ use: stdout, inputs: [{{ from: list }}] }}
  late: {{ use: file, config: {{ path: late.jsonl }}, inputs: [{{ from: list, stream: late }}] }}
"#
    )
}

const STDIN: &str = "stdin\n    config: {";
const FILE: &str = "file\n    config: { path: in.jsonl,";
const SLIDING: &str = "{ length: 20ms, slide: 10ms }";

fn events(events: impl IntoIterator<Item = (i64, i64)>) -> String {
    lines(events.into_iter().map(|(n, at)| json!({ "n": n, "at": at })))
}

/// Each window's end in milliseconds, and its numbers.
fn windows(rows: &Rows) -> Vec<String> {
    rows.pairs("numbers", "end").iter().map(|(numbers, end)| format!("{}: {numbers}", end / 1000)).collect()
}

#[test]
fn the_watermark_closes_sliding_windows_and_skips_empty_ones() {
    let scratch = Scratch::new();
    let running = scratch.run(&listing(STDIN, "lateness: 5ms", SLIDING)).spawn();
    running.send(events((1..).zip([603, 605, 607, 618, 626, 636])));
    assert_eq!(windows(&running.wait_for_rows(3)), ["610: 1 2 3", "620: 1 2 3 4", "630: 4 5"]);
    running.send(events((7..).zip([825, 826, 827, 839])));
    assert_eq!(windows(&running.wait_for_rows(6))[3..], ["640: 5 6", "650: 6", "830: 7 8 9"]);
    assert_eq!(windows(&running.finish().succeeds().rows())[6..], ["840: 7 8 9 10", "850: 10"]);
}

#[test]
fn a_window_holds_its_start_but_not_its_end_and_sorts_by_time() {
    let yaml = listing(STDIN, "lateness: 1s", "{ length: 10ms }");
    let rows = Scratch::new().run(&yaml).feed(events((1..).zip([10, 9, 0, -1, 19, -10]))).succeeds().rows();
    assert_eq!(windows(&rows), ["0: 6 4", "10: 3 2", "20: 1 5"]);
}

#[test]
fn a_tuple_out_of_order_joins_two_sessions() {
    let yaml = listing(STDIN, "lateness: 1s", "{ gap: 10ms }");
    let rows = Scratch::new().run(&yaml).feed(events((1..).zip([100, 118, 109, 128]))).succeeds().rows();
    assert_eq!(windows(&rows), ["128: 1 3 2", "138: 4"]);
    assert_eq!(rows.ints("start"), [100_000, 128_000]);
}

#[test]
fn a_late_tuple_goes_out_on_the_late_stream_and_one_with_no_time_is_set_aside() {
    let scratch = Scratch::new();
    let input = events((1..).zip([603, 605, 607, 618, 626, 636, 600])) + "{\"n\":8}\n";
    let ended = scratch.run(&listing(STDIN, "lateness: 5ms", SLIDING)).dead_letters().feed(input).exits(3);
    assert_eq!(windows(&ended.rows())[..2], ["610: 1 2 3", "620: 1 2 3 4"]);
    assert_eq!(scratch.rows("late.jsonl").ints("n"), [7]);
    assert_eq!(ended.summary().count("list", "late"), 1);
    assert_eq!(scratch.dead_letters().texts("reason"), ["its event time, `at`, is null"]);
}

#[test]
fn only_a_window_by_event_time_has_a_late_stream() {
    let yaml = listing(STDIN, "lateness: 0s", "{ length: 20ms, time: processing }");
    Scratch::new().run(&yaml).output().exits(2).says(&["`late`"]);
}

#[test]
fn late_tuples_are_acked_and_never_block_the_spout() {
    let scratch = Scratch::new();
    let yaml =
        listing(STDIN, "lateness: 0s", "{ length: 1s }") + "guarantee: at-least-once\nmax-pending: 10\ntimeout: 200ms";
    let running = scratch.run(&yaml).listen().spawn();
    let (late, on_time) = ((100..150).map(|n| (n, n)), (200..250).map(|n| (n, 5000 + n)));
    running.send(events([(1, 5000)].into_iter().chain(late).chain(on_time).chain([(2, 6000)])));
    assert_eq!(running.wait_for_rows(1).texts("numbers")[0].split(' ').count(), 51);
    running.wait_for_status("every ack", |status| status.count("events", "acked") == 102);
    let summary = running.finish().succeeds().summary();
    assert_eq!((summary.count("list", "late"), summary.count("events", "replayed")), (50, 0));
    assert_eq!(scratch.rows("late.jsonl").ints("n"), Vec::from_iter(100..150));
}

#[test]
fn unusable_times_are_set_aside_and_make_nothing_late() {
    let odd = [
        json!("0001-01-01T00:00:00Z"),
        json!("9999-12-30T00:00:00Z"),
        json!(-1),
        json!(i64::MAX),
        json!(null),
        json!("yesterday"),
    ];
    let good = |numbers: std::ops::Range<i64>| events(numbers.map(|n| (n, 1_700_000_000_000 + n * 100)));
    let odd = lines(odd.map(|at| json!({ "n": -1, "at": at })));
    let scratch = Scratch::new();
    let run = scratch.run(&listing(FILE, "lateness: 0s", "{ length: 1s }")).durable().dead_letters();
    let listed = |ended: Ended| ended.rows().texts("numbers").join(" ");
    let counted = |numbers: std::ops::Range<i64>| numbers.map(|n| n.to_string()).collect::<Vec<_>>().join(" ");

    scratch.write("in.jsonl", good(100..150) + &odd + &good(150..200));
    assert_eq!(listed(run.output().exits(3)), counted(100..200));
    assert_eq!(scratch.rows("late.jsonl").ints("n"), [-1, -1]);
    let reasons = scratch.dead_letters().texts("reason");
    assert!(reasons.len() == 4 && reasons.iter().all(|reason| reason.contains("`at`")), "{reasons:#?}");

    scratch.append("in.jsonl", good(200..230));
    assert_eq!(listed(run.output().succeeds()), counted(200..230));
}

#[test]
fn one_time_that_leaps_ahead_makes_nothing_late() {
    let yaml = listing(STDIN, "max-ahead: 1m", "{ length: 10ms }");
    let ended = Scratch::new().run(&yaml).feed(events((1..).zip([1, 2, 86_400_000, 3, 12]))).succeeds();
    assert_eq!(windows(&ended.rows()), ["10: 1 2 4", "20: 5", "86400010: 3"]);
}

#[test]
fn a_windows_rows_are_on_time_for_the_next_window() {
    let rows = Value::from_iter((0..40).map(|n| json!([n % 2, format!("2024-03-01T10:00:{n:02}Z")])));
    let steps = [
        "event-time: { field: at }",
        "group-by: [k]",
        "window: { length: 5s }",
        "aggregate: { use: count }\n        name: short",
        "window: { length: 20s }",
        "aggregate: { use: sum, fields: [count] }\n        name: long",
    ];
    let expected = json!([
        ["2024-03-01T10:00:00Z", "2024-03-01T10:00:20Z", 20],
        ["2024-03-01T10:00:20Z", "2024-03-01T10:00:40Z", 20]
    ]);
    let rows = run(&pipeline("k: int, at: timestamp", rows, 3, 3, &steps));
    assert_eq!(table(&rows, &["window_start", "window_end", "sum"]), expected);
}

#[test]
fn a_source_that_is_idle_stops_holding_windows_open() {
    let yaml = "
name: idle
spouts:
  quiet:
    use: stdin
    config: &format { format: jsonl, time-unit: ms, fields: { n: int, at: timestamp } }
    event-time: { field: at, idle-timeout: 200ms }
  busy: { use: file, config: { <<: *format, path: in.jsonl }, event-time: { field: at } }
pipelines:
  p: { from: busy, steps: [{ merge: [quiet] }, { window: { length: 1s } }, { aggregate: { use: count } }] }
bolts:
  out: { use: stdout, inputs: [{ from: p }] }
";
    let scratch = Scratch::new();
    scratch.write("in.jsonl", events((1..).zip([100, 200, 1100, 2100])));
    let running = scratch.run(yaml).spawn();
    assert_eq!(running.wait_for_rows(2).ints("count")[..2], [2, 1]);
    running.send(events([(5, 300), (6, 2200)]));
    let ended = running.finish().succeeds();
    assert_eq!((ended.rows().ints("count"), ended.summary().count("p.window", "late")), (vec![2, 1, 2], 1));
}

#[test]
fn an_empty_partition_goes_idle_but_one_behind_a_blocked_sink_does_not() {
    for tasks in [1, 5] {
        let yaml = format!(
            "
name: backlog
guarantee: at-least-once
max-pending: 1000
commit-interval: 10ms
{PLUGINS}
spouts:
  feeds:
    use: steps/feeds
    parallelism: {tasks}
    config: {{ last: 10000 }}
    event-time: {{ field: at, idle-timeout: 400ms }}
pipelines:
  p: {{ from: feeds, steps: [{{ window: {{ length: 1s }} }}, {{ aggregate: {{ use: count }} }}] }}
bolts:
  blocked: {{ use: stdout, inputs: [{{ from: feeds }}] }}
  counts: {{ use: file, config: {{ path: counts.jsonl }}, inputs: [{{ from: p }}] }}
"
        );
        let scratch = Scratch::new();
        let pause_after_a_line = r#"exec "$@" > >(read -r; sleep 1.2; exec cat > /dev/null)"#;
        let running = scratch.run(&yaml).in_shell(pause_after_a_line).spawn();
        running.wait_until("ten windows", || scratch.rows("counts.jsonl").len() >= 10);
        let summary = running.stop(Signal::TERM).succeeds().summary();
        assert_eq!(scratch.rows("counts.jsonl").ints("count"), [2000; 10], "with {tasks} tasks");
        assert_eq!(summary.count("p.window", "late"), 0);
    }
}

/// Counts the minutes of two inputs apart, and joins the counts. `short` ends long before `long` does.
fn joined_counts(stamp_on_spout: &str, stamp_step: &str) -> String {
    format!(
        "
name: branches
spouts:
  long:
    use: stdin
    config: &format {{ format: jsonl, time-unit: s, fields: {{ n: int, at: timestamp }} }}
    event-time: {{ field: at }}
  short: {{ use: file, config: {{ <<: *format, path: in.jsonl }}, {stamp_on_spout} }}
pipelines:
  few:
    from: short
    parallelism: 2
    steps: [{stamp_step} {{ group-by: n }}, {{ window: {{ length: 1m }} }}, {{ aggregate: {{ use: count, as: few }} }}, {{ project: [n, few] }}]
  p:
    from: long
    parallelism: 2
    steps:
      - group-by: n
      - window: {{ length: 1m }}
      - aggregate: {{ use: count }}
      - project: [n, count]
      - {{ window: {{ length: 1m }}, name: both }}
      - join: {{ with: few, by: n, kind: left }}
      - project: [count, few]
bolts:
  out: {{ use: stdout, inputs: [{{ from: p }}] }}
"
    )
}

#[test]
fn a_branch_that_ends_gives_its_last_windows_on_time_and_holds_up_no_other() {
    for yaml in [joined_counts("event-time: { field: at }", ""), joined_counts("", "{ event-time: { field: at } },")] {
        for guarantee in GUARANTEES {
            let scratch = Scratch::new();
            scratch.write("in.jsonl", events([(1, 10), (1, 20), (1, 30)]));
            let running = scratch.run(&format!("{yaml}guarantee: {guarantee}")).spawn();
            running.send(events([(1, 10), (1, 20), (1, 600)]));
            assert_eq!(table(&running.wait_for_rows(1), &["count", "few"]), json!([[2, 3]]), "{guarantee}");
            assert_eq!(table(&running.finish().succeeds().rows(), &["count", "few"]), json!([[2, 3], [1, null]]));
        }
    }
}

#[test]
fn stored_tuples_keep_their_input_when_the_inputs_change() {
    let yaml = |inputs: &str| {
        format!(
            "
name: rewired
{PLUGINS}
spouts:
  a: {{ use: file, config: &format {{ path: a.jsonl, follow: true, format: jsonl, fields: {{ n: int }} }} }}
  b: {{ use: file, config: {{ <<: *format, path: b.jsonl }} }}
bolts:
  senders: {{ use: steps/senders, window: {{ length: 3 }}, inputs: [{inputs}] }}
  out: {{ use: stdout, inputs: [{{ from: senders }}] }}
"
        )
    };
    for (inputs, expected) in [("{ from: b }, { from: a }", "a1 a3 b2"), ("{ from: a }", "a1 a2 a3")] {
        let scratch = Scratch::new();
        scratch.write("a.jsonl", "{\"n\":1}\n");
        scratch.write("b.jsonl", "{\"n\":2}\n");
        let running = scratch.run(&yaml("{ from: a }, { from: b }")).durable().listen().spawn();
        running.wait_for_count("senders", "executed", 2);
        running.stop(Signal::TERM).succeeds();
        scratch.append("a.jsonl", "{\"n\":3}\n");
        assert_eq!(scratch.run(&yaml(inputs)).durable().spawn().wait_for_rows(1).texts("senders"), [expected]);
    }
}
