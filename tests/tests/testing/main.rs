//! `arashi test`.

use arashi_tests::*;

const WORD_COUNT: &str = r#"
name: word-count
plugins: { words: "${plugins}/words" }
spouts:
  lines: { use: file, parallelism: 2, config: { path: [no-such-file, nor-this] } }
bolts:
  split: { use: words/split, parallelism: 3, inputs: [{ from: lines }] }
  count: { use: words/count, config: { emit: totals }, inputs: [{ from: split, grouping: fields, by: [word] }] }
  out: { use: file, config: { path: never-written }, inputs: [{ from: count }] }
"#;

const WINDOWS: &str = r#"
name: logins
spouts:
  logins: { use: stdin, config: { format: jsonl, fields: { user: text, weight: "float?" } } }
pipelines:
  hourly:
    from: logins
    steps:
      - group-by: [user]
      - window: { length: 1h, time: processing }
      - aggregate: { use: count, as: count }
  totals:
    from: logins
    steps: [{ group-by: [user] }, { persistent-aggregate: { use: sum, fields: [weight], as: sum, state: weights } }]
bolts:
  out: { use: stdout, inputs: [{ from: hourly }] }
queries:
  weight: { steps: [{ state-query: { state: weights, fields: [args], as: sum } }] }
"#;

const FAULTY: &str = r#"
name: faulty
guarantee: ${guarantee}
timeout: 10m
plugins: { faulty: "${plugins}/faulty" }
spouts:
  lines: { use: stdin }
bolts:
  check: { use: faulty/misbehave, config: { when: "${secret:word}", action: "${action}" }, inputs: [{ from: lines }] }
  out: { use: discard, inputs: [{ from: check }] }
"#;

fn tested(topology: &str, sets: &str, rest: &str) -> (Scratch, Ended) {
    let scratch = Scratch::new();
    scratch.write("topology.yaml", topology);
    let plugins = topology.contains("${plugins}").then(|| format!("plugins: {:?}, ", repository("plugins")));
    let header = format!("topology: topology.yaml\nset: {{ {}{sets} }}", plugins.unwrap_or_default());
    scratch.write("all.test.yaml", format!("{header}{rest}"));
    let ended = scratch.arashi(["test"]).output();
    (scratch, ended)
}

#[test]
fn listed_rows_replace_the_spout_and_nothing_reaches_the_sink() {
    let tests = "
tests:
  - name: rows in each spelling
    inputs: { lines: [{ line: to be }, [or 7], 7] }
    outputs: { out: [[7, 2], { word: to, count: 1 }, { word: or, count: 1 }, { count: 1, word: be }] }
  - name: no state is left over, and fields may be left out
    inputs: { lines: [to] }
    outputs: { out: [{ count: 1 }] }
  - { name: no input, outputs: { out: [] } }
";
    let (scratch, ended) = tested(WORD_COUNT, "", tests);
    assert!(ended.succeeds().stdout.ends_with("ok     no input\n3 tests passed\n"));
    assert!(!scratch.path("never-written").exists());
}

#[test]
fn the_manuals_example_shows_its_difference() {
    let manual = std::fs::read_to_string(repository("docs/testing.md")).unwrap();
    let block = |language: &str| manual.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap();
    let scratch = Scratch::new();
    let topology = repository("plugins/words/word-count.yaml");
    let file = block("yaml").replace("topology: word-count.yaml", &format!("topology: {topology:?}"));
    scratch.write("word-count.test.yaml", file);
    assert_eq!(scratch.arashi(["test"]).output().exits(1).stdout, block("text"));

    let ended = scratch.arashi(["test", "--json"]).output();
    let results = ended.exits(1).json();
    assert_eq!((&results["failed"], &results["tests"][0]["differences"][0]["line"]), (&1.into(), &9.into()));
    scratch.arashi(["test", "--only", "other"]).output().exits(2).says(&["no test has `other` in its name"]);
}

#[test]
fn the_clock_moves_exactly_as_far_as_the_steps_say() {
    let tests = "
tests:
  - name: a window closes on the hour
    start: 2024-03-01T12:30:00Z
    steps:
      - inputs: { logins: [{ user: ann, weight: 1 }, { user: ann, weight: 0.5 }, { user: bob }] }
        queries: [{ name: weight, args: ann, answer: [[ann, 1.5]] }]
      - { wait: 29m 59s 999ms, outputs: { out: [] } }
      - { wait: 1ms, outputs: { out: [{ user: ann, count: 2 }, { user: bob, count: 1 }] } }
      - { wait: 30d, outputs: { out: [] } }
    inputs: { logins: [[ann, 0.5]] }
    outputs: { out: [{ user: ann, count: 1, window_start: 2024-03-31T22:00:00+09:00 }] }
    queries: { name: weight, args: ann, answer: [{ sum: 2 }] }
";
    tested(WINDOWS, "", tests).1.succeeds();
    let ended = tested(WINDOWS, "", &tests.replace("1.5", "1.25")).1;
    assert!(ended.exits(1).stdout.contains("all.test.yaml:8: the answer of `weight` to \"ann\" differs"));
}

#[test]
fn order_counts_only_where_it_is_asked_for() {
    let topology =
        "name: copy\nspouts: { in: { use: stdin } }\nbolts: { out: { use: stdout, inputs: [{ from: in }] } }";
    let tests = r#"
tests:
  - { name: any, inputs: { in: [b, a] }, outputs: { out: [a, b] } }
  - { name: same, order: as-listed, inputs: { in: [b, a] }, outputs: { out: [b, a] } }
  - { name: swapped, order: as-listed, inputs: { in: [b, a] }, outputs: { out: [a, b] } }
  - { name: step, order: as-listed, steps: [{ inputs: { in: [b, a] }, outputs: { out: [a, b] } }] }
  - { name: own, order: as-listed, steps: [{ order: any, inputs: { in: [b, a] }, outputs: { out: [a, b] } }] }
  - { name: "twice\e[2J", inputs: { in: [a, a] }, outputs: { out: [a] } }
"#;
    let ended = tested(topology, "", tests).1.exits(1);
    let verdicts = Vec::from_iter(ended.stdout.lines().filter(|line| !line.starts_with(' ')));
    assert_eq!(verdicts[..5], ["ok     any", "ok     same", "FAILED swapped", "FAILED step", "ok     own"]);
    assert!(verdicts[5].starts_with("FAILED twice") && !ended.stdout.contains('\x1b'));
}

#[test]
fn dead_letters_and_drops_fail_a_test_unless_it_expects_them() {
    let test = |expected: &str| {
        let rows = "inputs: { lines: [a, boom, b] }, outputs: { out: [a, b] }";
        format!("\nsecrets: {{ word: boom }}\ntests: [{{ name: t, {rows}, {expected} }}]")
    };
    for (sets, expected) in [
        ("guarantee: exactly-once, action: panic", "dead-letters: [{ component: check, reason: panicked }]"),
        ("guarantee: at-least-once, action: forget", "dead-letters: [{ reason: timed out }]"),
        ("guarantee: best-effort, action: fail", "dropped: 1"),
    ] {
        tested(FAULTY, sets, &test(expected)).1.succeeds();
        assert!(tested(FAULTY, sets, &test("")).1.exits(1).stdout.contains("differs"));
    }
    let ended =
        tested(FAULTY, "guarantee: exactly-once, action: fail", &test("dead-letters: { values: { line: a } }")).1;
    let stdout = &ended.exits(1).stdout;
    assert!(
        stdout.contains(r#"- {"values":{"line":"a"}}"#) && stdout.contains(r#"+ {"component":"check""#),
        "{stdout}"
    );
}

#[test]
fn a_plugins_spout_runs_unless_its_rows_are_listed() {
    let topology = r#"
name: words
plugins: { words: "${plugins}/words" }
spouts: { words: { use: words/random-words, parallelism: 2, config: { count: 3 } } }
bolts: { out: { use: stdout, inputs: [{ from: words }] } }
"#;
    let tests = "
tests:
  - { name: its own, outputs: { out: [{}, {}, {}, {}, {}, {}] } }
  - { name: listed, inputs: { words: [x] }, outputs: { out: [x] } }
";
    tested(topology, "", tests).1.succeeds();
}

#[test]
fn a_spouts_pauses_pass_on_the_virtual_clock_and_do_not_delay_the_end() {
    let topology = r#"
name: paced
plugins: { probes: "${plugins}/../tests/plugins/probes" }
spouts:
  numbers:
    use: probes/numbers
    parallelism: 2
    config: { count: 100, partitions: 2, rows-per-call: 1, pause-millis: 7200000 }
bolts: { out: { use: stdout, inputs: [{ from: numbers }] } }
"#;
    let tests = "
tests:
  - name: two numbers every two hours
    steps:
      - { wait: 1h 59m, outputs: { out: [0, 1] } }
      - { wait: 1m, outputs: { out: [2, 3] } }
      - { wait: 4h 1m, outputs: { out: [4, 5, 6, 7] } }
    outputs: { out: [] }
";
    tested(topology, "", tests).1.succeeds();
}

#[test]
fn every_mistake_in_a_file_is_reported_at_its_place() {
    let tests = "
tests:
  - name: t
    inputs: { login: [], logins: [{ usr: ann }] }
    output: { out: [{ count: many }] }
    steps: [{ wait: 5, inputs: { logins: [{ weight: 1 }] } }]
";
    tested(WINDOWS, "", tests).1.exits(2).says(&[
        "all.test.yaml:5:15",
        "has no spout `login`",
        "has no field `usr`",
        "has no key `output`",
        "field `count` is \"many\"",
        "must be a duration",
        "needs a value for `user`",
        "the test file has",
    ]);
    let unset = tested(&WINDOWS.replace("1h", "'${length}'"), "", "\ntests: [{ name: t }]").1;
    unset.exits(2).says(&["`${length}` has no value", "the mapping `set:` in all.test.yaml"]);
    Scratch::new().arashi(["test"]).output().exits(2).says(&["has no *.test.yaml file"]);
}
