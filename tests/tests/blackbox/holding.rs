//! Held tuples, their timeouts, and the bound on pending work.

use std::time::{Duration, Instant};

use arashi_tests::*;

const HOLD: &str = r#"
name: holding
guarantee: at-least-once
timeout: ${timeout:-1h}
max-attempts: ${attempts:-1}
plugins: { probes: "${fixtures}/probes" }
spouts:
  lines: { use: stdin }
bolts:
  keeper: { use: probes/hold, inputs: [{ from: lines }] }
  out: { use: stdout, inputs: [{ from: keeper }] }
"#;

/// Sends an order, and waits until it has been carried out.
fn order(run: &Running, line: &str) {
    let echoes = || run.rows().with("line", line).len();
    let before = echoes();
    run.send(format!("{line}\n"));
    run.wait_until(line, || echoes() > before);
}

#[test]
fn an_extended_tuple_outlives_a_younger_one_that_times_out() {
    const TIMEOUT: Duration = Duration::from_secs(3);
    let dir = Scratch::new();
    let run = dir.run(HOLD).set("timeout", format!("{TIMEOUT:?}")).dead_letters().spawn();
    order(&run, "hold 1");
    let second_sent = Instant::now();
    order(&run, "hold 2");
    run.wait_until("a timeout", || {
        order(&run, "extend 1");
        !dir.dead_letters().is_empty()
    });
    assert!(second_sent.elapsed() >= TIMEOUT, "it timed out after {:?}", second_sent.elapsed());
    order(&run, "ack 1");

    let summary = run.finish().exits(3).summary();
    let letters = dir.dead_letters();
    assert_eq!(letters.len(), 1, "{letters:?}");
    assert_eq!(letters[0]["values"], json!({"line": "hold 2"}));
    assert!(letters.texts("reason")[0].contains("timeout"), "{letters:?}");
    assert_eq!(summary.counts("keeper", ["failed", "dead_letters"]), [1, 1]);
    assert_eq!(summary.count("lines", "replayed"), 0);
}

#[test]
fn a_held_tuple_that_is_failed_is_replayed_until_its_attempts_are_spent() {
    let dir = Scratch::new();
    let run = dir.run(HOLD).set("attempts", 2).dead_letters().spawn();
    order(&run, "hold x");
    order(&run, "fail x");
    run.wait_until("the replay", || run.rows().with("line", "hold x").len() == 2);
    order(&run, "fail x");
    assert_eq!(run.finish().exits(3).summary().count("lines", "replayed"), 1);
    let letters = dir.dead_letters();
    assert_eq!(letters.ints("attempts"), [2]);
    assert_eq!(letters[0]["values"], json!({"line": "hold x"}));
    assert!(letters.texts("reason")[0].contains("x was failed"), "{letters:?}");
}

#[test]
fn tuples_held_by_an_instance_that_dies_are_replayed_without_spending_an_attempt() {
    let dir = Scratch::new();
    let run = dir.run(HOLD).dead_letters().spawn();
    order(&run, "hold x");
    run.send("panic\n");
    run.wait_until("a dead letter and the replay", || {
        !dir.dead_letters().is_empty() && run.rows().with("line", "hold x").len() >= 2
    });
    order(&run, "ack x");
    run.finish().exits(3);
    assert_eq!(Vec::from_iter(dir.dead_letters().iter().map(|letter| &letter["values"]["line"])), ["panic"]);
}

#[test]
fn a_tuple_that_is_held_at_a_stop_or_a_kill_is_sent_again_alone() {
    let dir = Scratch::new();
    dir.write("input.txt", "before\nhold x\nafter\n");
    let yaml = HOLD.replace("{ use: stdin }", "{ use: file, config: { path: input.txt } }");
    let command = dir.run(&yaml).durable();
    let everything = ["before", "hold x", "after"];
    for (expected, signal) in
        [(&everything[..], Signal::TERM), (&["hold x"], Signal::KILL), (&["hold x"], Signal::TERM)]
    {
        let run = command.spawn();
        run.wait_for_rows(expected.len());
        assert_eq!(run.stop(signal).rows().texts("line"), expected);
    }
}

#[test]
fn finish_does_not_wait_for_held_tuples_and_can_release_them() {
    let yaml = r#"
name: collect
guarantee: ${guarantee}
timeout: 1h
plugins: { probes: "${fixtures}/probes" }
spouts:
  lines: { use: stdin }
bolts:
  collect: { use: probes/collect, config: { size: 10 }, inputs: [{ from: lines }] }
  out: { use: stdout, inputs: [{ from: collect }] }
"#;
    for guarantee in ["best-effort", "at-least-once"] {
        let ended = Scratch::new().run(yaml).set("guarantee", guarantee).feed(lines(0..23)).succeeds();
        assert_eq!(ended.rows().texts("line"), ["10", "10", "3"], "{guarantee}");
    }
}

#[test]
fn max_pending_bounds_the_open_trees() {
    let yaml = r#"
name: pending
max-pending: 10
plugins: { probes: "${fixtures}/probes" }
spouts:
  lines: { use: stdin }
bolts:
  collect: { use: probes/collect, tick: 50ms, config: { size: 1000 }, inputs: [{ from: lines }] }
  out: { use: stdout, inputs: [{ from: collect }] }
"#;
    let ended = Scratch::new().run(yaml).feed(lines(0..100)).succeeds();
    let held = Vec::from_iter(ended.rows().texts("line").iter().map(|size| size.parse::<u32>().unwrap()));
    assert_eq!((held.iter().sum::<u32>(), held.iter().max()), (100, Some(&10)), "{held:?}");
}

/// The last tuple waits in the queue for four times the timeout.
const BACKLOG: &str = r#"
name: backlog
guarantee: at-least-once
timeout: 200ms
plugins: { probes: "${fixtures}/probes", faulty: "${plugins}/faulty" }
spouts:
  lines: { use: stdin }
bolts:
  slow: { use: probes/dawdle, config: { micros: 2000 }, inputs: [{ from: lines }] }
  forgetful: { use: faulty/misbehave, config: { when: boom, action: forget }, inputs: [{ from: slow }] }
  out: { use: stdout, config: { format: lines }, inputs: [{ from: forgetful }] }
"#;

#[test]
fn waiting_in_a_queue_causes_no_replay() {
    let ended = Scratch::new().run(BACKLOG).feed(lines(0..400)).succeeds();
    assert_eq!(ended.stdout, lines(0..400));
    assert_eq!(ended.summary().counts("lines", ["acked", "replayed"]), [400, 0]);
}

#[test]
fn a_withheld_tuple_alone_times_out_and_the_counters_show_it() {
    let ended = Scratch::new().run(BACKLOG).feed(lines(0..100) + "boom\n" + &lines(100..400)).exits(3);
    assert_eq!(ended.stdout, lines(0..400));
    let summary = ended.summary();
    assert_eq!(summary.count("lines", "replayed"), 2);
    assert_eq!(summary.count("slow", "executed"), 403);
    assert_eq!(summary.counts("forgetful", ["failed", "dead_letters"]), [3, 1]);
}

#[test]
fn a_tuple_left_open_is_sent_again_under_any_other_guarantee() {
    for guarantee in ["best-effort", "exactly-once"] {
        let dir = Scratch::new();
        let run = dir.run(HOLD).durable().spawn();
        order(&run, "hold x");
        run.stop(Signal::TERM).succeeds();

        let yaml = HOLD.replace("at-least-once", guarantee).replace("probes/hold", "probes/dawdle");
        assert_eq!(dir.run(&yaml).durable().output().succeeds().rows().texts("line"), ["hold x"], "{guarantee}");
        assert_eq!(dir.run(&yaml).durable().output().succeeds().stdout, "", "{guarantee}");
    }
}
