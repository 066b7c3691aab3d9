//! The topologies under `plugins/`, run as their comments say, and the manual that quotes the plugins.

use std::{fs, path::Path};

use arashi_tests::*;

fn example(dir: &Scratch, file: &str) -> Invocation {
    dir.run_file(repository(&format!("plugins/{file}.yaml")))
}

fn read(path: &str) -> String {
    fs::read_to_string(repository(path)).unwrap()
}

/// Each row as its values in these fields, with spaces between, in sorted order.
fn table(rows: &Rows, fields: &[&str]) -> Vec<String> {
    let cell = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    sorted(rows.iter().map(|row| fields.iter().map(|&field| cell(&row[field])).collect::<Vec<_>>().join(" ")))
}

#[test]
fn branching_sends_words_by_their_length() {
    let dir = Scratch::new();
    let rows = example(&dir, "words/branching").output().succeeds().rows();
    assert_eq!(rows.len(), 10);
    for (word, component) in rows.texts("word").into_iter().zip(rows.texts("component")) {
        assert_eq!(component, if word.len() <= 5 { "ShortWord" } else { "LongWord" });
    }
}

#[test]
fn word_count_counts_a_file() {
    let (dir, text) = (Scratch::new(), prose(7, 500));
    dir.write("input.txt", &text);
    let rows = example(&dir, "words/word-count").set("input", "input.txt").output().succeeds().rows();
    assert_same_items(rows.pairs("word", "count"), count_words(&text), "the counts");
}

#[test]
fn trident_word_count_answers_its_query() {
    let dir = Scratch::new();
    let run = example(&dir, "words/trident-word-count");
    let ended = run.args(["--query", "words=cat the dog jumped"]).output().succeeds();
    assert_eq!(ended.stdout, "[[1308]]\n");
}

#[test]
fn faulty_sets_one_line_aside_and_says_where_it_panicked() {
    let dir = Scratch::new();
    let ended = example(&dir, "faulty/faulty").dead_letters().feed("before\nboom\nafter\n").exits(3);
    assert_eq!(sorted(ended.rows().texts("line")), ["after", "before"]);
    let line = read("plugins/faulty/src/lib.rs").lines().position(|line| line.contains("panic!(")).unwrap() + 1;
    let [reason] = &dir.dead_letters().texts("reason")[..] else { panic!("expected one dead letter{ended}") };
    assert!(reason.contains("told to panic on `boom`") && reason.contains(&format!("src/lib.rs:{line}:")), "{reason}");
}

#[test]
fn a_config_error_names_the_key_and_what_it_takes() {
    let dir = Scratch::new();
    let run = example(&dir, "faulty/faulty").set("action", "explode");
    run.output().exits(2).says(&["key `action`", "explode", "`panic`, `spin`"]);
}

#[test]
fn bundles_are_sent_when_full_and_at_the_end() {
    let dir = Scratch::new();
    let ended = example(&dir, "bundles/bundles").set("tick", "1h").feed("1\n2\n3\n4\n5\n6\n").succeeds();
    assert_eq!(*ended.rows(), [json!({"lines": ["1", "2", "3", "4"]}), json!({"lines": ["5", "6"]})]);
}

#[test]
fn a_quiet_stream_has_its_bundle_sent_by_a_tick() {
    let dir = Scratch::new();
    let running = example(&dir, "bundles/bundles").set("tick", "50ms").spawn();
    running.send("alone\n");
    assert_eq!(*running.wait_for_rows(1), [json!({"lines": ["alone"]})]);
    assert_eq!(running.finish().succeeds().rows().len(), 1);
}

#[test]
fn a_bundle_that_fails_later_has_all_its_lines_replayed() {
    let yaml = "
name: lost-bundle
plugins: { bundles: '${plugins}/bundles', reach: '${plugins}/reach', probes: '${fixtures}/probes' }
spouts:
  lines: { use: stdin }
bolts:
  bundle: { use: bundles/bundle, config: { size: 3 }, inputs: [{ from: lines }] }
  unbundle: { use: reach/expand, inputs: [{ from: bundle, fields: [lines] }] }
  stumble: { use: probes/stumble, inputs: [{ from: unbundle, fields: [value] }] }
  out: { use: stdout, inputs: [{ from: stumble }] }
";
    let dir = Scratch::new();
    let running = dir.run(yaml).spawn();
    running.send("a\nb\nretry 1\n");
    running.wait_for_rows(5);
    assert_eq!(sorted(running.finish().succeeds().rows().texts("line")), ["a", "a", "b", "b", "retry 1"]);
}

#[test]
fn reach_counts_each_follower_once() {
    let dir = Scratch::new();
    let links = ["aaa", "foo.com/blog/1", "engineering.twitter.com/blog/5", "tech.backtype.com/blog/123"];
    let queries = links.into_iter().flat_map(|link| ["--query".to_owned(), format!("reach={link}")]);
    let ended = example(&dir, "reach/reach").args(queries).output().succeeds();
    assert_eq!(ended.stdout, "[[0]]\n[[16]]\n[[14]]\n[[7]]\n");
}

#[test]
fn top_words_ranks_each_minute() {
    let dir = Scratch::new();
    let rows = example(&dir, "top-words/top-words").output().succeeds().rows();
    let leaders = [
        (1, ["rain 3", "cloud 1", "wind 1"]),
        (2, ["wind 4", "rain 3", "storm 2"]),
        (3, ["storm 5", "wind 3", "hail 1"]),
        (4, ["storm 3", "sun 3", "hail 1"]),
    ];
    let expected = leaders.iter().flat_map(|(minute, words)| {
        (1..).zip(words).map(move |(rank, word)| format!("2026-03-01T09:0{minute}:00Z {rank} {word}"))
    });
    assert_eq!(table(&rows, &["until", "rank", "word", "count"]), Vec::from_iter(expected));
}

#[test]
fn the_nexmark_queries_answer_for_their_sample() {
    let answer = |query: &str, fields: &[&str]| {
        let dir = Scratch::new();
        example(&dir, &format!("nexmark/{query}")).set("output", "out.jsonl").output().succeeds();
        table(&dir.rows("out.jsonl"), fields)
    };
    assert_eq!(answer("q2", &["auction", "price"]), ["123 100", "246 900"]);
    assert_eq!(answer("q5", &["auction", "bids"]), [&["123 1"][..], &["124 2"; 5], &["246 1"; 5]].concat());
    assert_eq!(answer("q8", &["name", "window_start"]), ["ada 2026-01-01T00:00:00Z"]);
    let sessions = ["2 2 2026-01-01T00:00:13Z", "3 1 2026-01-01T00:00:12Z", "3 1 2026-01-01T00:00:31Z"];
    assert_eq!(answer("q11", &["bidder", "bids", "window_end"]), sessions);
}

/// The reports of a word that occurs so many times in each second.
fn rolling_counts(slots: usize, occurrences: &[usize]) -> Vec<i64> {
    let word =
        |second: usize, word| json!({"at": format!("2026-03-01T09:00:{second:02}Z"), "word": word}).to_string() + "\n";
    // Another word, once a second, keeps event time going to the last slot.
    let input: String =
        occurrences.iter().enumerate().map(|(at, &count)| word(at, "rain").repeat(count) + &word(at, "tock")).collect();
    let yaml = format!(
        "
name: rolling
plugins:
  top-words: ${{plugins}}/top-words
spouts:
  words:
    use: stdin
    config: {{ format: jsonl, fields: {{ at: timestamp, word: text }} }}
    event-time: {{ field: at }}
bolts:
  count:
    use: top-words/rolling-count
    parallelism: 2
    config: {{ slot-seconds: 1, slots: {slots} }}
    inputs: [{{ from: words, grouping: fields, by: [word] }}]
  out: {{ use: stdout, inputs: [{{ from: count }}] }}
"
    );
    let dir = Scratch::new();
    let reports = dir.run(&yaml).feed(input).succeeds().rows().with("word", "rain");
    sorted(reports.pairs("until", "count")).into_iter().map(|(_, count)| count).take(occurrences.len()).collect()
}

#[test]
fn a_rolling_count_covers_its_newest_slots_and_reports_zero_once() {
    let occurrences = [3, 2, 0, 0, 1, 0, 0, 0];
    assert_eq!(rolling_counts(2, &occurrences), [3, 5, 2, 0, 1, 1, 0]);
    assert_eq!(rolling_counts(3, &occurrences), [3, 5, 5, 2, 1, 1, 1, 0]);
    assert_eq!(rolling_counts(4, &occurrences), [3, 5, 5, 5, 3, 1, 1, 1]);
    assert_eq!(rolling_counts(5, &occurrences), [3, 5, 5, 5, 6, 3, 1, 1]);
    let rising = [3, 11, 5, 13, 7, 17, 0, 3, 50, 600, 7000];
    assert_eq!(rolling_counts(5, &rising), [3, 14, 19, 32, 39, 53, 42, 40, 77, 670, 7653]);
}

const ALERT: [&str; 5] = ["card", "reason", "payments", "cents", "until"];

#[test]
fn fraud_raises_one_alert_for_each_burst() {
    let dir = Scratch::new();
    let run = example(&dir, "fraud/fraud").durable();
    assert_eq!(run.output().succeeds().stdout, "");
    let alerts = run.feed(read("plugins/fraud/payments.jsonl")).succeeds().rows();
    let expected =
        ["cy too many payments 4 5299 2026-03-01T12:04:00Z", "dee too much spent 2 55000 2026-03-01T12:09:00Z"];
    assert_eq!(table(&alerts, &ALERT), expected);
}

#[test]
fn fraud_follows_a_change_of_rule() {
    let dir = Scratch::new();
    let run = example(&dir, "fraud/fraud").durable().set("rules", "rules.jsonl");
    for max_cents in [1000, 100] {
        dir.append("rules.jsonl", format!("{}\n", json!({"plan": "basic", "max_payments": 9, "max_cents": max_cents})));
        run.output().succeeds();
    }
    let payment = |card, plan| json!({"at": "2026-03-01T12:00:30Z", "card": card, "plan": plan, "cents": 500});
    let alerts = run.feed(format!("{}\n{}\n", payment("ada", "basic"), payment("ben", "gold"))).succeeds().rows();
    assert_eq!(table(&alerts, &ALERT[..2]), ["ada too much spent", "ben its plan has no rule"]);
}

/// Every Rust file under a folder, without its indentation.
fn sources(folder: &Path) -> Vec<String> {
    let read = |path: std::path::PathBuf| match path.extension().and_then(|extension| extension.to_str()) {
        Some("rs") => vec![unindent(&fs::read_to_string(path).unwrap())],
        None if path.is_dir() && !path.ends_with("target") => sources(&path),
        _ => Vec::new(),
    };
    fs::read_dir(folder).unwrap().flat_map(|entry| read(entry.unwrap().path())).collect()
}

fn unindent(text: &str) -> String {
    text.lines().flat_map(|line| [line.trim_start(), "\n"]).collect()
}

#[test]
fn the_manual_quotes_only_code_that_is_tested() {
    let sources = ["plugins", "guest-sdk/rust"].map(|folder| sources(&repository(folder))).concat();
    let manual = read("docs/rust.md") + &read("docs/wit.md");
    let blocks: Vec<_> = manual.split("```rust\n").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect();
    assert!(blocks.len() > 5, "the manual has lost its examples");
    for block in blocks {
        assert!(sources.iter().any(|source| source.contains(&unindent(block))), "no tested file has:\n{block}");
    }
}
