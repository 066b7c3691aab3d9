//! Back-pressure, batching and cycles.

use std::collections::BTreeSet;

use arashi_tests::*;

#[test]
fn one_tuple_fans_out_to_a_hundred_thousand_into_a_slow_sink() {
    let yaml = r#"
name: fan-out
guarantee: ${guarantee}
queue-size: 16KiB
timeout: 100ms
plugins: { probes: "${fixtures}/probes" }
spouts:
  lines: { use: stdin }
bolts:
  fan: { use: probes/fan-out, config: { copies: 100000 }, inputs: [{ from: lines }] }
  slow: { use: probes/slow-sink, config: { micros: 3 }, inputs: [{ from: fan }] }
"#;
    for guarantee in GUARANTEES {
        let summary = Scratch::new().run(yaml).set("guarantee", guarantee).feed("go\n").succeeds().summary();
        assert_eq!(summary.counts("fan", ["executed", "emitted"]), [1, 100_000], "{guarantee}");
        assert_eq!(summary.counts("slow", ["executed", "failed"]), [100_000, 0], "{guarantee}");
        assert_eq!(summary.count("lines", "replayed"), 0, "{guarantee}");
    }
}

#[test]
fn a_slow_bolt_holds_an_endless_spout_back() {
    let yaml = r#"
name: pressure
guarantee: ${guarantee}
queue-size: 16KiB
plugins: { probes: "${fixtures}/probes" }
spouts:
  endless: { use: fixed-batch, config: { fields: { line: text }, cycles: forever, rows: [["${line}"]] } }
bolts:
  quick: { use: probes/dawdle, inputs: [{ from: endless }] }
  slow: { use: probes/dawdle, config: { micros: 500 }, inputs: [{ from: quick }] }
  out: { use: discard, inputs: [{ from: slow }] }
"#;
    for guarantee in GUARANTEES {
        let dir = Scratch::new();
        let run = dir.run(yaml).set("guarantee", guarantee).set("line", "x".repeat(1024)).listen().spawn();
        run.wait_for_count("slow", "executed", 600);
        let read = run.status().count("endless", "emitted");
        let done = run.status().count("slow", "executed");
        // Each of the two queues has room for 16 rows, and each task may have as many in hand.
        assert!(read <= done + 100, "{guarantee}: {read} tuples were read, but only {done} done");
        let summary = run.stop(Signal::TERM).succeeds().summary();
        assert_eq!(summary.count("out", "executed"), summary.count("endless", "emitted"), "{guarantee}");
    }
}

#[test]
fn batches_shrink_so_that_a_slow_bolt_never_meets_its_deadline() {
    let yaml = r#"
name: slow
plugins: { probes: "${fixtures}/probes" }
spouts:
  lines: { use: stdin }
bolts:
  slow: { use: probes/dawdle, limits: { call-time: 500ms }, config: { micros: 10000 }, inputs: [{ from: lines }] }
  out: { use: stdout, config: { format: lines }, inputs: [{ from: slow }] }
"#;
    let ended = Scratch::new().run(yaml).feed(lines(0..150)).succeeds();
    assert_eq!(ended.stdout, lines(0..150));
    assert_eq!(ended.summary().counts("slow", ["failed", "restarts"]), [0, 0]);
}

/// A lap is two hops, and both bolts count their visits in state.
const LOOP: &str = r#"
name: loop
guarantee: ${guarantee}
queue-size: 1KiB
commit-interval: 10ms
plugins: { probes: "${fixtures}/probes" }
spouts:
  lines: { use: file, config: { path: input.txt } }
bolts:
  there:
    use: probes/circle
    parallelism: 2
    config:
      hops: 40
      stall-micros: ${stall:-0}
    inputs: [{ from: lines, grouping: fields, by: [line] }, { from: back, grouping: fields, by: [line] }]
  back:
    use: probes/circle
    parallelism: 3
    config: { hops: 40 }
    inputs: [{ from: there, grouping: fields, by: [line] }]
  out: { use: file, config: { path: done.jsonl }, inputs: [{ from: there, stream: done }] }
"#;

fn assert_all_go_round_twenty_times(tuples: u64, stall_micros: u64) {
    for guarantee in ["best-effort", "at-least-once"] {
        let dir = Scratch::new();
        dir.write("input.txt", lines(0..tuples));
        let summary =
            dir.run(LOOP).set("guarantee", guarantee).set("stall", stall_micros).output().succeeds().summary();
        let expected = (0..tuples).map(|number| (number.to_string(), 21));
        assert_same_items(dir.rows("done.jsonl").pairs("line", "visits"), expected, guarantee);
        assert_eq!(summary.count("back", "executed"), tuples * 20, "{guarantee}");
    }
}

#[test]
fn a_cycle_with_tiny_queues_and_a_stall_completes() {
    assert_all_go_round_twenty_times(2000, 300_000);
}

#[test]
#[ignore = "takes long"]
fn a_cycle_with_tiny_queues_and_a_long_stall_completes_fifty_thousand_tuples() {
    assert_all_go_round_twenty_times(50_000, 3_000_000);
}

#[test]
fn a_stateful_cycle_commits_and_loses_no_circling_tuple_to_a_kill() {
    const AT_ONCE: u64 = 2000;
    let dir = Scratch::new();
    let command = dir.run(LOOP).set("guarantee", "at-least-once").durable().listen();
    let mut written = 0;
    // Input is added until a kill comes after a commit and before the end.
    loop {
        assert!(written < 20 * AT_ONCE, "it never committed while tuples were circling");
        dir.append("input.txt", lines(written..written + AT_ONCE));
        written += AT_ONCE;
        let run = command.spawn();
        let has_committed = |status: Status| status.count("lines", "acked") > 0 && status.commits() >= 2;
        run.wait_until("a commit", || run.has_exited() || run.try_status().is_some_and(has_committed));
        run.kill();
        if (dir.rows("done.jsonl").len() as u64) < written {
            break;
        }
    }
    let summary = command.output().succeeds().summary();
    assert!(summary.count("lines", "emitted") < written, "it did not go on from a commit: {summary:?}");
    let done = dir.rows("done.jsonl");
    assert!(done.ints("visits").iter().all(|visits| *visits >= 21), "a visit was lost");
    let distinct = BTreeSet::from_iter(done.texts("line"));
    assert_same_items(distinct, (0..written).map(|number| number.to_string()), "tuples");
}

#[test]
fn a_loop_that_multiplies_its_tuples_is_halted() {
    let yaml = r#"
name: runaway
plugins: { probes: "${fixtures}/probes" }
spouts:
  lines: { use: fixed-batch, config: { fields: { line: text }, rows: [["${line}"]] } }
bolts:
  left: { use: probes/dawdle, inputs: [{ from: lines }, { from: twin }, { from: right }] }
  right: { use: probes/dawdle, inputs: [{ from: left }] }
  twin: { use: probes/dawdle, inputs: [{ from: left }] }
"#;
    let ended = Scratch::new().run(yaml).set("line", "x".repeat(10_000)).output();
    ended.exits(1).says(&["256 MiB", "going round its loop"]);
}
