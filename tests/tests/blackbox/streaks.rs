//! A long run of dead letters halts the topology, so that a broken release cannot eat the input.

use arashi_tests::*;

use crate::errors::{STUMBLE, assert_passed, stumble};

#[test]
fn a_streak_of_dead_letters_halts_with_the_streak_uncommitted() {
    let streak = Vec::from_iter((0..500).map(|number| format!("invalid #{number}")));
    for guarantee in ["at-least-once", "exactly-once"] {
        let dir = Scratch::new();
        let command = stumble(&dir, guarantee, "a\n").durable();
        command.output().succeeds();
        dir.append("input.txt", lines(&streak));
        let summary = command.output().exits(1).summary();
        let reason = summary["reason"].as_str().unwrap();
        assert!(["check", "20", "stumbled on invalid"].iter().all(|text| reason.contains(text)), "{reason}");

        command.set("mended", true).output().succeeds();
        let expected = Vec::from_iter(["a"].into_iter().chain(streak.iter().map(String::as_str)));
        assert_passed(&dir, &expected, guarantee);
        assert_eq!(dir.dead_letters().len(), 0, "{guarantee}");
    }
}

#[test]
fn a_slow_streak_stays_uncommitted_however_many_commits_are_due() {
    for guarantee in ["at-least-once", "exactly-once"] {
        let dir = Scratch::new();
        dir.write("input.txt", "retry\n".repeat(100));
        let yaml = STUMBLE.replace("streak: 20", "streak: 8\nmax-attempts: 2\ncommit-interval: 1ms");
        let command = dir.run(&yaml).set("guarantee", guarantee).durable().dead_letters();
        command.output().exits(1);
        command.set("mended", true).output().succeeds();
        assert_passed(&dir, &["retry"; 100], guarantee);
        assert_eq!(dir.dead_letters().len(), 0, "{guarantee}");
    }
}

#[test]
fn one_success_ends_a_streak() {
    for guarantee in GUARANTEES {
        let dir = Scratch::new();
        let input = ("invalid\n".repeat(19) + "fine\n").repeat(10);
        let summary = stumble(&dir, guarantee, &input).output().exits(3).summary();
        assert_passed(&dir, &["fine"; 10], guarantee);
        assert_eq!(summary.counts("check", ["dead_letters", "dropped"]).iter().sum::<u64>(), 190, "{guarantee}");
    }
}

#[test]
fn scattered_failures_are_no_streak_however_large_the_batch() {
    let yaml = STUMBLE.replace("path: input.txt", "path: input.txt, format: jsonl, fields: { line: text }");
    let input = lines([r#"{"line": "fine"}"#, r#"{"line": "invalid"}"#, "unreadable"]).repeat(3000);
    for guarantee in GUARANTEES {
        let dir = Scratch::new();
        dir.write("input.txt", &input);
        dir.run(&yaml).set("guarantee", guarantee).output().exits(3);
        assert_passed(&dir, &["fine"; 3000], guarantee);
    }
}

#[test]
fn a_streak_of_unreadable_records_halts_too() {
    let dir = Scratch::new();
    dir.write("input.txt", lines(0..1000));
    let yaml = STUMBLE.replace("path: input.txt", "path: input.txt, format: jsonl, fields: { line: text }");
    dir.run(&yaml).set("guarantee", "exactly-once").durable().output().exits(1).says(&["lines", "20 tuples in a row"]);
    dir.run(STUMBLE).set("guarantee", "exactly-once").durable().output().succeeds();
    assert_eq!(lines(dir.rows("output.jsonl").texts("line")), lines(0..1000));
}
