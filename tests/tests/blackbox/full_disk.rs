//! A disk that fills up, played by a limit on the size of the process's files.
#![cfg(target_os = "linux")]

use arashi_tests::*;
use rustix::process::{Resource, Rlimit, getrlimit, prlimit};

/// Writes past this offset fail, and one that straddles it is torn.
fn limit_files(run: &Running, bytes: Option<u64>) {
    let maximum = getrlimit(Resource::Fsize).maximum;
    prlimit(Some(run.pid()), Resource::Fsize, Rlimit { current: bytes.or(maximum), maximum }).unwrap();
}

fn wait_until_full(run: &Running) -> Status {
    run.wait_for_status("it to say that the disk is full", |status| status.waiting().contains("full"))
}

#[test]
fn nothing_unsaved_is_acked() {
    let yaml = r#"
name: acks
guarantee: ${guarantee}
plugins: { probes: "${fixtures}/probes" }
spouts:
  numbers: { use: probes/numbers, config: { count: 1000000000, rows-per-call: 1, pause-millis: 20, listens: true } }
bolts:
  out: { use: stdout, inputs: [{ from: numbers }] }
"#;
    for guarantee in ["at-least-once", "exactly-once"] {
        let dir = Scratch::new();
        let command = dir.run(yaml).set("guarantee", guarantee).durable().listen();
        let run = command.spawn();
        run.wait_for_log("heard: ack");
        limit_files(&run, Some(0));
        let read = wait_until_full(&run).count("numbers", "emitted");
        run.wait_for_count("numbers", "emitted", read + 3);
        let acked = run.kill().logged("heard: ack of ");

        // A saved tuple may be delivered again, but it is not read or replayed, so it is never acked twice.
        let run = command.spawn();
        run.wait_for_log("heard: ack");
        let acked_again = run.kill().logged("heard: ack of ");
        assert!(acked_again.iter().all(|ack| !acked.contains(ack)), "{guarantee}: {acked:?}, then {acked_again:?}");
    }
}

const COUNT: &str = r#"
name: count
guarantee: ${guarantee}
plugins: { probes: "${fixtures}/probes" }
spouts:
  lines: { use: stdin }
bolts:
  count: { use: probes/stumble, inputs: [{ from: lines }] }
  out: { use: stdout, inputs: [{ from: count }] }
"#;

#[test]
fn a_commit_waits_for_room_and_then_goes_through_unaided() {
    for guarantee in GUARANTEES {
        let dir = Scratch::new();
        let command = dir.run(COUNT).set("guarantee", guarantee).durable().listen();
        let run = command.spawn();
        run.send("word\n");
        run.wait_for_rows(1);

        limit_files(&run, Some(0));
        run.send("word\nword\n");
        wait_until_full(&run);
        if guarantee == "exactly-once" {
            assert_eq!(run.rows().len(), 1, "output came before its commit");
        }
        limit_files(&run, None);
        run.wait_for_status("it to wait no longer", |status| status.waiting().is_empty());
        assert_eq!(run.finish().succeeds().rows().ints("total"), [1, 2, 3], "{guarantee}");
        assert_eq!(command.feed("word\n").succeeds().rows().ints("total"), [4], "{guarantee}");
    }
}

#[test]
fn dead_letters_wait_for_room_too() {
    let dir = Scratch::new();
    let run = dir.run(COUNT).set("guarantee", "exactly-once").dead_letters().listen().spawn();
    run.send("word\n");
    run.wait_for_rows(1);
    limit_files(&run, Some(50));
    run.send("invalid\nword\n");
    wait_until_full(&run);
    limit_files(&run, None);
    assert_eq!(run.finish().exits(3).rows().ints("total"), [1, 2]);
    assert_eq!(dir.dead_letters().texts("reason"), ["stumbled on invalid"]);
}

const BUSY: &str = r#"
name: busy
guarantee: exactly-once
commit-interval: 5ms
queue-size: 1KiB
plugins: { words: "${plugins}/words", probes: "${fixtures}/probes" }
spouts:
  numbers: { use: probes/numbers, config: { count: 1000000000 } }
bolts:
  slow: { use: probes/dawdle, config: { micros: 100 }, inputs: [{ from: numbers }] }
  number: { use: probes/stumble, inputs: [{ from: slow }] }
  out: { use: file, config: { path: output.jsonl }, inputs: [{ from: number }] }
"#;

/// Runs until the disk is full, which may tear a commit or a row of output.
fn fill(command: &Invocation, limit: u64) -> Running {
    let run = command.spawn();
    run.wait_for_count("out", "executed", 1);
    limit_files(&run, Some(limit));
    wait_until_full(&run);
    run
}

/// Once it has gone further, its state must agree with the spout's position and with the file.
fn assert_resumes(dir: &Scratch, run: Running) {
    let status = run.status();
    run.wait_for_count("numbers", "emitted", status.count("numbers", "emitted") + 100);
    run.wait_for_status("more commits", |now| now.commits() >= status.commits() + 3 && now.waiting().is_empty());
    run.stop(Signal::TERM).succeeds();
    let rows = dir.rows("output.jsonl").pairs("line", "total");
    assert!(rows.len() > 100);
    assert_same_items(rows.clone(), (0..rows.len() as i64).map(|number| (number.to_string(), number + 1)), "rows");
}

#[test]
fn exactly_once_stays_exact_through_a_full_disk() {
    for limit in [0, 20_011] {
        let dir = Scratch::new();
        let run = fill(&dir.run(BUSY).durable().listen(), limit);
        limit_files(&run, None);
        assert_resumes(&dir, run);
    }
}

#[test]
fn exactly_once_stays_exact_through_a_kill_while_the_disk_is_full() {
    for limit in [0, 20_011] {
        let dir = Scratch::new();
        let command = dir.run(BUSY).durable().listen();
        fill(&command, limit).kill();
        assert_resumes(&dir, command.spawn());
    }
}
