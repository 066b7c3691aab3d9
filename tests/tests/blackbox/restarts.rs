//! A second run goes on where the first stopped.

use std::{collections::BTreeSet, fs};

use arashi_tests::*;

fn word_count(dir: &Scratch, guarantee: &str, tasks: usize) -> Invocation {
    let run = dir.run_file(topology("word-count")).set("input", "input.txt");
    run.set("guarantee", guarantee).set("tasks", tasks).durable()
}

#[test]
fn every_key_keeps_its_count_through_rescales() {
    for guarantee in GUARANTEES {
        let dir = Scratch::new();
        for (total, tasks) in [(10, 2), (20, 5), (30, 1)] {
            dir.append("input.txt", lines(0..1000).repeat(10));
            let rows = word_count(&dir, guarantee, tasks).output().succeeds().rows();
            assert_same_items(rows.pairs("word", "count"), (0..1000).map(|key| (key.to_string(), total)), guarantee);
        }
    }
}

#[test]
fn a_run_after_the_end_of_input_does_nothing_until_there_is_more() {
    for guarantee in GUARANTEES {
        let dir = Scratch::new();
        dir.write("input.txt", "to be or not to be\n");
        assert_eq!(word_count(&dir, guarantee, 2).output().succeeds().rows().len(), 4);
        for tasks in [2, 3] {
            let ended = word_count(&dir, guarantee, tasks).output().succeeds();
            assert_eq!((ended.stdout.as_str(), ended.summary().count("lines", "emitted")), ("", 0), "{guarantee}");
        }
        dir.append("input.txt", "be quick\n");
        let rows = word_count(&dir, guarantee, 2).output().succeeds().rows();
        assert_same_items(rows.pairs("word", "count"), count_words(&dir.read("input.txt")), guarantee);
    }
}

#[test]
fn state_far_larger_than_its_cache_is_exact() {
    let dir = Scratch::new();
    dir.write("input.txt", lines(0..40_000).repeat(3));
    let yaml = fs::read_to_string(topology("word-count")).unwrap() + "state-cache-size: 256KiB\n";
    let run = dir.run(&yaml).set("input", "input.txt").set("guarantee", "exactly-once").set("tasks", 2);
    let rows = run.durable().output().succeeds().rows();
    assert_same_items(rows.pairs("word", "count"), (0..40_000).map(|key| (key.to_string(), 3)), "counts");
}

#[test]
fn a_file_that_was_replaced_is_not_read_from_the_old_position() {
    let dir = Scratch::new();
    dir.write("input.txt", "to be or not to be\n");
    word_count(&dir, "exactly-once", 1).output().succeeds();
    dir.write("input.txt", "that is the question, and a longer one\n");
    let ended = word_count(&dir, "exactly-once", 1).output().exits(1).says(&["input.txt", "replaced"]);
    assert_eq!(ended.stdout, "");
}

const QUIET: &str = r#"
name: quiet
guarantee: exactly-once
commit-interval: 30m
plugins: { words: "${plugins}/words" }
spouts:
  lines: { use: stdin }
bolts:
  count: { use: words/count, parallelism: 2, inputs: [{ from: lines, fields: [line], grouping: fields, by: [line] }] }
  out: { use: file, config: { path: output.jsonl }, inputs: [{ from: count }] }
"#;

#[test]
fn a_quiet_stream_commits_without_waiting_for_the_interval() {
    let dir = Scratch::new();
    for total in [3, 6] {
        let run = dir.run(QUIET).durable().spawn();
        for sent in total - 2..=total {
            run.send("word\n");
            run.wait_until("the row", || dir.rows("output.jsonl").len() >= sent);
        }
        run.kill();
    }
    dir.run(QUIET).durable().output().succeeds();
    assert_eq!(dir.rows("output.jsonl").ints("count"), [1, 2, 3, 4, 5, 6]);
}

#[test]
fn a_stop_writes_all_that_was_read_however_far_off_the_next_commit_is() {
    let dir = Scratch::new();
    let run = dir.run(QUIET).durable().listen().spawn();
    run.send("word\n".repeat(5000));
    run.wait_for_count("lines", "emitted", 5000);
    assert_eq!(run.stop(Signal::TERM).succeeds().summary()["outcome"], "drained");
    assert!(dir.rows("output.jsonl").ints("count").into_iter().eq(1..=5000));
}

#[test]
fn a_key_written_once_and_all_output_survive_two_hundred_commits_and_a_kill() {
    let yaml = r#"
name: hot-and-cold
guarantee: exactly-once
commit-interval: 1ms
queue-size: 1KiB
plugins: { words: "${plugins}/words", probes: "${fixtures}/probes" }
spouts:
  cold: { use: file, config: { path: cold.txt } }
  hot: { use: fixed-batch, config: { fields: { line: text }, cycles: forever, rows: [[hot]] } }
bolts:
  slow: { use: probes/dawdle, config: { micros: 100 }, inputs: [{ from: cold }, { from: hot }] }
  count: { use: words/count, parallelism: 2, inputs: [{ from: slow, fields: [line], grouping: fields, by: [line] }] }
  out: { use: file, config: { path: output.jsonl }, inputs: [{ from: count }] }
"#;
    let dir = Scratch::new();
    let command = dir.run(yaml).durable().listen();
    dir.write("cold.txt", "cold\n");
    let run = command.spawn();
    run.wait_for_status("200 commits", |status| status.commits() >= 200);
    run.kill();
    let before = dir.rows("output.jsonl");
    assert_eq!(BTreeSet::from_iter(before.texts("word")).len(), 2);

    dir.append("cold.txt", "cold\n");
    let run = command.spawn();
    run.wait_for_count("cold", "emitted", 1);
    run.wait_for_count("hot", "emitted", 1);
    run.stop(Signal::TERM).succeeds();
    let rows = dir.rows("output.jsonl");
    assert_eq!(rows.with("word", "cold").ints("count"), [1, 2]);
    let hot = rows.with("word", "hot").ints("count");
    assert!(hot.len() >= before.len(), "output was lost");
    assert_same_items(hot.iter().copied(), 1..=hot.len() as i64, "the counts of the busy key");
}
