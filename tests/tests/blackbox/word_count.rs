//! Storm's classic, against an independent count.

use std::process::Command;

use arashi_tests::*;

const TASKS: [usize; 4] = [1, 2, 5, 16];

#[track_caller]
fn assert_counts(input: &str, expected: &Counts, guarantee: &str) {
    let dir = Scratch::new();
    dir.write("input.txt", input);
    for tasks in TASKS {
        let run = dir.run_file(topology("word-count")).set("input", "input.txt");
        let ended = run.set("tasks", tasks).set("guarantee", guarantee).output().succeeds();
        let context = format!("{guarantee}, {tasks} tasks");
        assert_same_items(ended.rows().pairs("word", "count"), expected.clone(), &context);
    }
}

fn counts<const N: usize>(pairs: [(&str, i64); N]) -> Counts {
    pairs.into_iter().map(|(word, count)| (word.to_owned(), count)).collect()
}

#[test]
fn generated_text_is_counted_exactly_under_every_guarantee() {
    let text = prose(1, 30_000);
    let expected = count_words(&text);
    for guarantee in GUARANTEES {
        assert_counts(&text, &expected, guarantee);
    }
}

#[test]
#[ignore = "needs the `bible` command, from Debian's bible-kjv"]
fn the_king_james_bible_is_counted_exactly() {
    let bible = Command::new("bible").args(["-l100000", "gen1:1-rev22:21"]).output();
    let text = String::from_utf8(bible.expect("`bible` runs: install bible-kjv").stdout).unwrap();
    let expected = count_words(&text);
    assert!(expected.values().sum::<i64>() > 780_000, "`bible` printed only part of it");
    for guarantee in GUARANTEES {
        assert_counts(&text, &expected, guarantee);
    }
}

#[test]
fn japanese_is_split_at_ascii_whitespace_only() {
    // Long enough that characters straddle the reader's buffers.
    let text = "嵐 の 前 の 静けさ\n嵐\u{3000}が 来る 🌀\n".repeat(20_000);
    let expected = [("嵐", 1), ("の", 2), ("前", 1), ("静けさ", 1), ("嵐\u{3000}が", 1), ("来る", 1), ("🌀", 1)];
    assert_counts(&text, &counts(expected.map(|(word, count)| (word, count * 20_000))), "exactly-once");
}

#[test]
fn crlf_line_ends_are_no_part_of_a_word() {
    assert_counts(
        "to be\r\n\r\nor not to\r\nbe\r\n",
        &counts([("to", 2), ("be", 2), ("or", 1), ("not", 1)]),
        "exactly-once",
    );
}

#[test]
fn a_byte_order_mark_is_no_part_of_the_first_word() {
    assert_counts("\u{FEFF}to be\nto\n", &counts([("to", 2), ("be", 1)]), "exactly-once");
}

#[test]
fn a_last_line_without_a_newline_is_counted() {
    assert_counts("to be\nor be", &counts([("to", 1), ("be", 2), ("or", 1)]), "exactly-once");
}

#[test]
fn an_empty_file_has_no_words() {
    assert_counts("", &Counts::new(), "exactly-once");
}

#[test]
fn the_summary_counts_what_each_component_did() {
    let dir = Scratch::new();
    dir.write("input.txt", "to be\nor not to be\n");
    let run = dir.run_file(topology("word-count")).set("input", "input.txt").set("tasks", 3);
    let summary = run.set("guarantee", "exactly-once").output().succeeds().summary();
    assert_eq!(summary["outcome"], "finished");
    assert_eq!(summary.count("lines", "emitted"), 2);
    for (component, expected) in [("split", [3, 2, 6]), ("count", [3, 6, 4]), ("out", [1, 4, 0])] {
        let counters = ["tasks", "executed", "emitted"].map(|counter| summary.count(component, counter));
        assert_eq!(counters, expected, "{component}");
    }
}

#[test]
fn the_summary_for_people_has_a_line_for_each_component() {
    let ended = Scratch::new().on_file("run", topology("branching")).output().succeeds();
    for component in ["WordSpout", "JudgeBolt"] {
        let has_total = |line: &str| line.contains(component) && line.replace(',', "").contains("1000");
        assert!(ended.stderr.lines().any(has_total), "{component}{ended}");
    }
    assert!(!ended.stderr.contains(['\r', '\x1B']), "progress is for terminals only{ended}");
}

#[test]
fn a_word_too_long_to_be_a_key_is_set_aside_alone() {
    let dir = Scratch::new();
    let (longest, too_long) = ("x".repeat(16 << 10), "y".repeat((16 << 10) + 1));
    dir.write("input.txt", format!("{}to {longest} be {too_long} to\n", "to be\n".repeat(500)));
    let run = dir.run_file(topology("word-count")).set("input", "input.txt").set("tasks", 2).durable();
    let rows = run.set("guarantee", "exactly-once").dead_letters().output().exits(3).rows();
    assert_same_items(rows.pairs("word", "count"), counts([("to", 502), ("be", 501), (&longest, 1)]), "counts");
    let letters = dir.dead_letters();
    assert_eq!(letters.len(), 1);
    assert_eq!(letters[0]["origin"]["place"], "line 501");
    assert!(letters.texts("reason")[0].contains("key"), "{}", letters[0]["reason"]);
}
