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
fn nothing_unsaved_is_acked_and_work_resumes_once_there_is_room() {
    let yaml = r#"
name: full
guarantee: at-least-once
plugins: { words: "${plugins}/words" }
spouts:
  lines: { use: stdin }
bolts:
  count: { use: words/count, inputs: [{ from: lines, fields: [line] }] }
  out: { use: stdout, inputs: [{ from: count }] }
"#;
    let dir = Scratch::new();
    let command = dir.run(yaml).durable().listen();
    let run = command.spawn();
    run.send("word\n");
    run.wait_for_count("lines", "acked", 1);

    limit_files(&run, Some(0));
    run.send("word\nword\n");
    run.wait_for_count("lines", "emitted", 3);
    let status = wait_until_full(&run);
    assert_eq!(status.count("lines", "acked"), 1);

    limit_files(&run, None);
    run.wait_for_count("lines", "acked", 3);
    run.wait_for_status("it to wait no longer", |status| status.waiting().is_empty());
    assert_eq!(run.kill().rows().ints("count"), [1, 2, 3]);
    assert_eq!(command.feed("word\n").succeeds().rows().ints("count"), [4]);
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
