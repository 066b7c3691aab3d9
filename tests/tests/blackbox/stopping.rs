//! Runs that end before their input does: signals, `--for`, and a reader that leaves.

use arashi_tests::*;

const ENDLESS: &str = r#"
name: endless
spouts:
  numbers: { use: fixed-batch, config: { fields: { n: int }, rows: [[1], [2], [3]], cycles: forever } }
pipelines:
  counting: { from: numbers, steps: [{ persistent-aggregate: { use: count, as: rows, state: total } }] }
queries:
  total: { steps: [{ state-scan: { state: total, as: rows } }, { project: [rows] }] }
"#;

/// Once it has been sent a line, it cannot drain.
const STUCK: &str = r#"
name: stuck
plugins: { faulty: "${plugins}/faulty" }
spouts: { lines: { use: stdin } }
bolts:
  spin:
    use: faulty/misbehave
    config: { when: boom, action: spin }
    limits: { call-time: 10m }
    inputs: [{ from: lines }]
"#;

fn get_stuck(scratch: &Scratch, grace: &str) -> Running {
    let running = scratch.run(STUCK).args(["--grace", grace]).listen().spawn();
    running.send("boom\n");
    running.wait_for_status("the line to be read", |status| status.count("lines", "emitted") == 1);
    running
}

#[test]
fn a_signal_commits_all_that_was_read_and_the_next_run_goes_on() {
    let scratch = Scratch::new();
    let mut read = 0;
    for signal in [Signal::INT, Signal::TERM] {
        let running = scratch.run(ENDLESS).args(["--query", "total="]).durable().listen().spawn();
        running.wait_for_status("some input", |status| status.count("numbers", "emitted") > 0);
        let ended = running.stop(signal).succeeds();
        assert_eq!(ended.summary()["outcome"], "drained");
        read += ended.summary().count("numbers", "emitted");
        assert_eq!(ended.rows()[0], json!([[read]]));
    }
}

#[test]
fn a_time_limit_drains() {
    let ended = Scratch::new().run(ENDLESS).args(["--for", "1s", "--query", "total="]).output().succeeds();
    let summary = ended.summary();
    assert_eq!(summary["outcome"], "drained");
    assert!(summary["seconds"].as_f64().unwrap() >= 1.0, "{summary:?}");
    assert_eq!(ended.rows()[0], json!([[summary.count("numbers", "emitted")]]));
}

#[test]
fn a_time_limit_does_not_keep_a_finished_run_waiting() {
    let bounded = ENDLESS.replace("forever", "2");
    let ended = Scratch::new().run(&bounded).args(["--for", "1h", "--query", "total="]).output().succeeds();
    assert_eq!((ended.stdout.as_str(), &ended.summary()["outcome"]), ("[[6]]\n", &json!("finished")));
}

#[test]
fn a_drain_neither_waits_for_stdin_nor_finishes_bolts() {
    let scratch = Scratch::new();
    let counting = scratch.run_file(topology("word-count")).set("guarantee", "exactly-once").set("tasks", 2);
    let running = counting.set("input", "/dev/stdin").listen().spawn();
    running.send("a b a\n");
    running.wait_for_status("the words", |status| status.count("count", "executed") == 3);
    assert_eq!(running.stop(Signal::INT).succeeds().stdout, "", "totals come only at the end of input");
}

#[test]
fn a_second_signal_aborts() {
    let scratch = Scratch::new();
    let running = get_stuck(&scratch, "1h");
    running.signal(Signal::INT);
    running.wait_for_log("a second Ctrl-C stops at once");
    assert_eq!(running.stop(Signal::INT).exits(1).says(&["second signal"]).summary()["outcome"], "aborted");
}

#[test]
fn a_drain_that_outlasts_its_grace_aborts() {
    let scratch = Scratch::new();
    let ended = get_stuck(&scratch, "200ms").stop(Signal::TERM).exits(1).says(&["--grace of 200ms"]);
    assert_eq!(ended.summary()["outcome"], "aborted");
}

#[test]
fn piping_into_head_ends_quietly() {
    let yaml = format!("{ENDLESS}bolts: {{ out: {{ use: stdout, inputs: [{{ from: numbers }}] }} }}");
    let scratch = Scratch::new();
    for (pipe, first_line) in [("|", r#"{"n":1}"#), ("2>&1 |", "guarantee: ")] {
        let script = format!(r#"set -o pipefail; "$@" {pipe} head -1"#);
        let ended = scratch.on_yaml("run", &yaml).in_shell(&script).output().succeeds();
        assert!(ended.stdout.starts_with(first_line) && ended.stdout.lines().count() == 1, "{ended}");
        assert!(
            ended.stderr.lines().all(|line| line.starts_with("guarantee: ") || line.starts_with("note: ")),
            "{ended}"
        );
    }
}
