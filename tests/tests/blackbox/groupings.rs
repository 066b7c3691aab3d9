//! Which task gets which tuple.

use std::collections::{BTreeMap, BTreeSet};

use arashi_tests::*;

/// Sends `input` from one task to `tasks` tasks, each of which reports the `word`s that it got.
fn receipts(grouping: &str, tasks: usize, input: &str) -> Rows {
    let yaml = format!(
        r#"
name: grouping
plugins: {{ words: "${{plugins}}/words" }}
spouts:
  lines: {{ use: stdin }}
bolts:
  tag:
    use: words/tag
    parallelism: {tasks}
    inputs: [{{ from: lines, fields: [line], {grouping} }}]
  out: {{ use: stdout, inputs: [{{ from: tag }}] }}
"#
    );
    Scratch::new().run(&yaml).feed(input).succeeds().rows()
}

fn tasks_by_word(rows: &Rows) -> BTreeMap<String, BTreeSet<i64>> {
    let mut tasks = BTreeMap::<_, BTreeSet<_>>::new();
    for (word, task) in rows.pairs("word", "task") {
        tasks.entry(word).or_default().insert(task);
    }
    tasks
}

#[test]
fn named_streams_branch_and_each_word_keeps_to_one_task() {
    let rows = Scratch::new().run_file(topology("branching")).output().succeeds().rows();
    assert_eq!(rows.len(), 1000);
    let words_from = |component| BTreeSet::from_iter(rows.with("component", component).texts("word"));
    assert_eq!(Vec::from_iter(words_from("ShortWord")), ["golda", "mike"]);
    assert_eq!(Vec::from_iter(words_from("LongWord")), ["bertels", "jackson", "nathan"]);
    for (word, tasks) in tasks_by_word(&rows) {
        assert_eq!(tasks.len(), 1, "{word} reached {tasks:?}");
    }
}

#[test]
fn shuffle_is_even() {
    let rows = receipts("grouping: shuffle", 2, &"1 2\n".repeat(100_000));
    assert_eq!(rows.len(), 100_000);
    let first = rows.ints("task").into_iter().filter(|task| *task == 0).count();
    assert!((49_000..=51_000).contains(&first), "task 0 got {first}");
}

#[test]
fn groupings_that_promise_no_task_deliver_each_tuple_once() {
    for grouping in ["", "grouping: none", "grouping: local-or-shuffle"] {
        let rows = receipts(grouping, 4, &lines(0..20_000));
        assert_same_items(rows.texts("word"), (0..20_000).map(|number| number.to_string()), grouping);
        assert_eq!(BTreeSet::from_iter(rows.ints("task")).len(), 4, "{grouping} left a task idle");
    }
}

#[test]
fn fields_keeps_a_key_on_one_task_and_spreads_the_keys() {
    let rows = receipts("grouping: fields, by: [line]", 5, &lines(0..1000).repeat(4));
    assert_eq!(rows.len(), 4000);
    assert!(tasks_by_word(&rows).values().all(|tasks| tasks.len() == 1));
    for task in 0..5 {
        let keys = rows.with("task", task).len() / 4;
        assert!((140..=260).contains(&keys), "task {task} has {keys} of 1,000 keys");
    }
}

#[test]
fn all_gives_every_task_every_tuple() {
    let rows = receipts("grouping: all", 3, &lines(0..500));
    let expected = (0..500).flat_map(|number| (0..3).map(move |task| (number.to_string(), task)));
    assert_same_items(rows.pairs("word", "task"), expected, "all");
}

#[test]
fn global_gives_everything_to_the_first_task() {
    let rows = receipts("grouping: global", 3, &lines(0..500));
    assert_eq!(rows.pairs("word", "task"), Vec::from_iter((0..500).map(|number| (number.to_string(), 0))));
}

#[test]
fn partial_key_alternates_within_a_batch() {
    let rows = receipts("grouping: partial-key, by: [line]", 6, "key1\nkey1\nkey1\n");
    let shares = (0..6).map(|task| rows.with("task", task).len()).filter(|share| *share > 0);
    assert_eq!(sorted(shares), [1, 2]);
}

#[test]
fn partial_key_returns_to_its_first_choice_for_the_third_tuple() {
    let dir = Scratch::new();
    let yaml = r#"
name: partial-key
plugins: { words: "${plugins}/words" }
spouts:
  lines: { use: stdin }
bolts:
  tag: { use: words/tag, parallelism: 6, inputs: [{ from: lines, fields: [line], grouping: partial-key, by: [line] }] }
  out: { use: stdout, inputs: [{ from: tag }] }
"#;
    let run = dir.run(yaml).spawn();
    for sent in 1..=3 {
        run.send("key1\n");
        run.wait_for_rows(sent);
    }
    let tasks = run.finish().succeeds().rows().ints("task");
    assert!(tasks[0] != tasks[1] && tasks[0] == tasks[2], "{tasks:?}");
}

#[test]
fn partial_key_gives_no_key_more_than_two_tasks() {
    let input: String = (0..50).map(|key| format!("{key}\n").repeat(200)).collect();
    let rows = receipts("grouping: partial-key, by: [line]", 6, &input);
    assert_eq!(rows.len(), 10_000);
    let tasks = tasks_by_word(&rows);
    assert!(tasks.values().all(|tasks| tasks.len() <= 2), "{tasks:?}");
    assert!(tasks.values().any(|tasks| tasks.len() == 2), "{tasks:?}");
}

#[test]
fn direct_goes_to_the_task_that_the_sender_names() {
    let yaml = r#"
name: direct
plugins: { words: "${plugins}/words", probes: "${fixtures}/probes" }
spouts:
  lines: { use: stdin }
bolts:
  route: { use: probes/route, inputs: [{ from: lines }] }
  two: { use: words/tag, parallelism: 2, inputs: [{ from: route, fields: [line], grouping: direct }] }
  five: { use: words/tag, parallelism: 5, inputs: [{ from: route, fields: [line], grouping: direct }] }
  out: { use: stdout, inputs: [{ from: two }, { from: five }] }
"#;
    let addresses = ["five 4", "two 1", "five 0", "five 4", "two 0", "five 2"];
    let rows = Scratch::new().run(yaml).feed(lines(addresses)).succeeds().rows();
    assert_same_items(rows.texts("word"), addresses.map(String::from), "direct");
    for (word, (component, task)) in rows.texts("word").into_iter().zip(rows.pairs("component", "task")) {
        assert_eq!(word, format!("{component} {task}"));
    }
}

#[test]
fn order_is_kept_between_two_tasks() {
    let rows = receipts("grouping: fields, by: [line]", 4, &lines(0..50_000));
    let mut newest = [-1; 4];
    for (word, task) in rows.pairs("word", "task") {
        let number: i64 = word.parse().unwrap();
        assert!(number > newest[task as usize], "task {task} gave {number} after {}", newest[task as usize]);
        newest[task as usize] = number;
    }
    assert_eq!(rows.len(), 50_000);
}

#[test]
fn fields_and_global_groupings_feed_counts_that_agree() {
    let yaml = r#"
name: counts
guarantee: ${guarantee}
plugins: { words: "${plugins}/words", probes: "${fixtures}/probes" }
spouts:
  names: { use: file, parallelism: 3, config: { path: [a.txt, b.txt, c.txt] } }
bolts:
  split: { use: words/split, parallelism: 3, inputs: [{ from: names, fields: [line] }] }
  counter: { use: words/count, parallelism: 4, inputs: [{ from: split, grouping: fields, by: [word] }] }
  tally: { use: probes/tally, parallelism: 2, inputs: [{ from: names, grouping: global }] }
  total: { use: probes/sum-latest, parallelism: 2, inputs: [{ from: counter, grouping: global }] }
  counts: { use: file, config: { path: counts.jsonl }, inputs: [{ from: counter }] }
  tallies: { use: file, config: { path: tallies.jsonl }, inputs: [{ from: tally }] }
  totals: { use: file, config: { path: totals.jsonl }, inputs: [{ from: total }] }
"#;
    for guarantee in GUARANTEES {
        let dir = Scratch::new();
        for (file, names) in [("a.txt", "nathan\nbob\n"), ("b.txt", "joey\n"), ("c.txt", "nathan\n")] {
            dir.write(file, names);
        }
        dir.run(yaml).set("guarantee", guarantee).output().succeeds();
        let expected = [("nathan", 1), ("nathan", 2), ("bob", 1), ("joey", 1)].map(|(word, n)| (word.to_owned(), n));
        assert_same_items(dir.rows("counts.jsonl").pairs("word", "count"), expected, guarantee);
        assert_eq!(dir.rows("tallies.jsonl").ints("total"), [1, 2, 3, 4], "{guarantee}");
        assert_eq!(dir.rows("totals.jsonl").ints("total"), [1, 2, 3, 4], "{guarantee}");
    }
}
