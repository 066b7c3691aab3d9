//! The four kinds of error, and dead letters.

use std::collections::BTreeSet;

use arashi_tests::*;

pub const STUMBLE: &str = r#"
name: errors
guarantee: ${guarantee}
dead-letter-streak: 20
plugins: { probes: "${fixtures}/probes" }
spouts:
  lines: { use: file, config: { path: input.txt } }
bolts:
  check:
    use: probes/stumble
    config:
      mended: ${mended:-false}
    inputs: [{ from: lines }]
  out: { use: file, config: { path: output.jsonl }, inputs: [{ from: check }] }
"#;

pub fn stumble(dir: &Scratch, guarantee: &str, input: &str) -> Invocation {
    dir.write("input.txt", input);
    dir.run(STUMBLE).set("guarantee", guarantee).dead_letters()
}

/// Each line has the count that the bolt's state held after it. A gap would be a failure that was not undone.
#[track_caller]
pub fn assert_passed(dir: &Scratch, expected: &[&str], context: &str) {
    let rows = dir.rows("output.jsonl");
    assert_eq!(rows.texts("line"), expected, "{context}");
    assert_eq!(rows.ints("total"), Vec::from_iter(1..=expected.len() as i64), "{context}");
}

#[test]
fn an_invalid_tuple_is_a_dead_letter_at_once_and_has_no_effect() {
    for guarantee in ["at-least-once", "exactly-once"] {
        let dir = Scratch::new();
        let summary = stumble(&dir, guarantee, "a\ninvalid\nb\n").output().exits(3).summary();
        assert_passed(&dir, &["a", "b"], guarantee);
        assert_eq!(dir.dead_letters().ints("attempts"), [1], "{guarantee}");
        assert_eq!(summary.counts("check", ["failed", "dead_letters", "restarts"]), [1, 1, 0], "{guarantee}");
    }
}

#[test]
fn best_effort_drops_and_counts_what_fails() {
    let dir = Scratch::new();
    let summary = stumble(&dir, "best-effort", "a\ninvalid\nretry 1\npanic\nb\n").output().exits(3).summary();
    assert_passed(&dir, &["a", "b"], "best-effort");
    assert_eq!(summary.counts("check", ["dropped", "dead_letters"]), [3, 0]);
}

#[test]
fn exactly_once_undoes_a_failed_call_and_retries_it_in_order() {
    let dir = Scratch::new();
    let summary = stumble(&dir, "exactly-once", "a\nretry 2\nb\nretry 3\npanic\nc\n").output().exits(3).summary();
    assert_passed(&dir, &["a", "retry 2", "b", "c"], "exactly-once");
    assert_eq!(dir.dead_letters().ints("attempts"), [3, 3]);
    assert_eq!(summary.count("lines", "replayed"), 0);
}

#[test]
fn at_least_once_replays_a_failed_tuple_until_its_attempts_are_spent() {
    let dir = Scratch::new();
    let summary = stumble(&dir, "at-least-once", "a\nretry 2\nb\nretry 3\nc\n").output().exits(3).summary();
    let rows = dir.rows("output.jsonl");
    assert_eq!(sorted(rows.texts("line")), ["a", "b", "c", "retry 2"]);
    assert_eq!(rows.ints("total"), [1, 2, 3, 4]);
    assert_eq!(dir.dead_letters().ints("attempts"), [3]);
    assert_eq!([summary.count("lines", "replayed"), summary.count("check", "failed")], [4, 5]);
}

#[test]
fn an_outage_spends_no_attempts() {
    for guarantee in GUARANTEES {
        let dir = Scratch::new();
        stumble(&dir, guarantee, "a\nunavailable 4\nb\n").output().succeeds();
        assert_passed(&dir, &["a", "unavailable 4", "b"], guarantee);
    }
}

#[test]
fn during_an_outage_the_topology_says_why_it_waits_and_loses_nothing() {
    let dir = Scratch::new();
    let command = stumble(&dir, "exactly-once", "a\nunavailable\nb\n").durable();
    let run = command.clone().listen().spawn();
    let waiting = run.wait_for_status("a reason to wait", |status| !status.waiting().is_empty()).waiting();
    assert!(waiting.contains("check") && waiting.contains("stumbled on unavailable"), "{waiting}");
    run.wait_for_log("stumbled on unavailable");
    run.kill();

    command.set("mended", true).output().succeeds();
    assert_passed(&dir, &["a", "unavailable", "b"], "after the outage");
}

#[test]
fn a_fatal_error_halts_and_a_mended_run_goes_on() {
    for guarantee in ["at-least-once", "exactly-once"] {
        let dir = Scratch::new();
        let command = stumble(&dir, guarantee, "a\nfatal\nb\n").durable();
        let summary = command.output().exits(1).summary();
        assert_eq!(summary["outcome"], "halted");
        let reason = summary["reason"].as_str().unwrap();
        assert!(reason.contains("check") && reason.contains("stumbled on fatal"), "{reason}");
        assert_eq!(dir.dead_letters().len(), 0);

        command.set("mended", true).output().succeeds();
        let mut passed = dir.rows("output.jsonl").texts("line");
        // It may have delivered the first line before the halt, and committed nothing.
        if guarantee == "at-least-once" {
            passed.dedup();
        }
        assert_eq!(passed, ["a", "fatal", "b"], "{guarantee}");
    }
}

#[test]
fn retries_back_off() {
    for guarantee in ["at-least-once", "exactly-once"] {
        let dir = Scratch::new();
        dir.write("input.txt", "retry 5\n");
        let run = dir.run(&format!("{STUMBLE}max-attempts: 6\n")).set("guarantee", guarantee);
        let seconds = run.output().succeeds().summary()["seconds"].as_f64().unwrap();
        assert_passed(&dir, &["retry 5"], guarantee);
        // The first pause is 20 ms, and each is twice the last.
        assert!(seconds >= 0.62, "{guarantee}: five retries took {seconds} s");
    }
}

#[test]
fn a_dead_letter_has_its_values_origin_component_and_reason() {
    let yaml = r#"
name: origin
guarantee: ${guarantee}
plugins: { words: "${plugins}/words", probes: "${fixtures}/probes" }
spouts:
  lines: { use: file, config: { path: [one.txt, two.txt] } }
bolts:
  split: { use: words/split, parallelism: 3, inputs: [{ from: lines }] }
  judge: { use: words/judge, parallelism: 2, inputs: [{ from: split, grouping: fields, by: [word] }] }
  check: { use: probes/stumble, inputs: [{ from: judge, stream: LongWord, fields: [word] }] }
"#;
    for guarantee in ["at-least-once", "exactly-once"] {
        let dir = Scratch::new();
        dir.write("one.txt", "nothing wrong in here\n".repeat(5000));
        let two = dir.write("two.txt", "nothing wrong\n".repeat(4320) + "an invalid word\nnothing more\n");
        let command = dir.run(yaml).set("guarantee", guarantee).durable().dead_letters();
        command.output().exits(3);
        // A second run does not write it again.
        command.output().succeeds();

        let mut letters = dir.dead_letters().0;
        assert_eq!(letters.len(), 1, "{letters:?}");
        let at = letters[0].as_object_mut().unwrap().remove("at").unwrap();
        assert!(at.as_str().is_some_and(|at| at.starts_with("20") && at.ends_with('Z')), "{at}");
        let expected = json!({
            "component": "check",
            "task": 0,
            "reason": "stumbled on invalid",
            "attempts": 1,
            "values": {"line": "invalid"},
            "from": {"component": "judge", "stream": "LongWord"},
            "origin": {"component": "lines", "partition": two.canonicalize().unwrap(), "place": "line 4321"},
        });
        assert_eq!(letters[0], expected, "{guarantee}");
    }
}

#[test]
fn a_sink_that_was_down_gets_each_tuple_again_under_the_same_id() {
    let yaml = r#"
name: outage
guarantee: exactly-once
plugins: { probes: "${fixtures}/probes" }
spouts:
  lines: { use: file, config: { path: input.txt } }
bolts:
  out:
    use: probes/shaky-sink
    config:
      outages: ${outages}
    inputs: [{ from: lines }]
"#;
    let dir = Scratch::new();
    dir.write("input.txt", "a\nb\nc\n");
    let run = dir.run(yaml).set("outages", 1_000_000).durable().spawn();
    run.wait_until("a second try", || run.stderr().matches("wrote: a").count() >= 2);
    let tried = run.kill().logged("wrote: ");
    let delivered = dir.run(yaml).set("outages", 4).durable().output().succeeds().logged("wrote: ");

    let writes = BTreeSet::from_iter(tried.iter().chain(&delivered));
    let (lines, ids): (Vec<_>, BTreeSet<_>) = writes.iter().map(|write| write.split_once(" as ").unwrap()).unzip();
    assert_eq!((lines, ids.len()), (vec!["a", "b", "c"], 3), "{writes:?}");
}
