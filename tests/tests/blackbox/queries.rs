//! What queries see of the running state.

use arashi_tests::*;

const QUESTION: &str = "cat the dog jumped";

#[track_caller]
pub fn ask(running: &Running, query: &str, arguments: &str) -> Value {
    let answer = running.post(&format!("/drpc/{query}"), arguments);
    assert_eq!(answer.status, 200, "{answer:?}");
    answer.json()
}

#[test]
fn trident_word_count_answers_when_its_input_ends() {
    let run = Scratch::new();
    let queries = ["--query", &format!("words={QUESTION}"), "--query", "words=cat", "--query", "words="];
    let counting = run.run_file(topology("trident-word-count")).set("cycles", 218).args(queries);
    assert_eq!(counting.output().succeeds().stdout, "[[1308]]\n[[0]]\n[[0]]\n");
    let named = counting.args(["--rows", "objects"]).output().succeeds();
    assert_eq!(named.rows().0, [json!([{ "sum": 1308 }]), json!([{ "sum": 0 }]), json!([{ "sum": 0 }])]);
}

#[test]
fn a_second_run_answers_from_the_first_runs_state() {
    let scratch = Scratch::new();
    for (cycles, answer) in [(218, "[[1308]]\n"), (218, "[[1308]]\n"), (300, "[[1800]]\n")] {
        let counting = scratch.run_file(topology("trident-word-count")).set("cycles", cycles).durable();
        assert_eq!(counting.args(["--query", &format!("words={QUESTION}")]).output().succeeds().stdout, answer);
    }
}

/// The words asked about belong to different tasks, so an answer that mixed two commits, or a commit
/// that held part of a batch, would fall between the sums that whole batches give.
#[test]
fn answers_are_whole_batches_and_never_go_down_even_across_kills() {
    let scratch = Scratch::new();
    let counting = scratch.run_file(topology("trident-word-count")).set("cycles", "forever").durable().listen();
    let mut highest = 0;
    for rises_before_the_kill in [3, 1, 0, 2, 1] {
        let running = counting.spawn();
        let (mut rises, mut is_first) = (0, true);
        running.wait_until("the count to rise", || {
            let sum = ask(&running, "words", QUESTION)[0][0].as_u64().unwrap();
            let after_batches = |batches: u64| 5 * batches.div_ceil(2) + batches / 2;
            assert!([sum / 6 * 2, sum / 6 * 2 + 1].map(after_batches).contains(&sum), "{sum} is no whole batch");
            assert!(sum >= highest, "the answer fell from {highest} to {sum}");
            rises += u32::from(sum > highest && !is_first);
            (highest, is_first) = (sum, false);
            rises >= rises_before_the_kill
        });
        running.kill();
    }
}

#[test]
fn a_slow_request_reads_one_commit_while_later_ones_are_made() {
    let yaml = r#"
name: one-commit
commit-interval: 10ms
plugins: { probes: "${fixtures}/probes" }
spouts:
  ones: { use: fixed-batch, config: { fields: { n: int }, rows: [[1]], cycles: forever } }
pipelines:
  counting: { from: ones, steps: [{ persistent-aggregate: { use: count, state: total } }] }
queries:
  twice:
    steps:
      - state-scan: { state: total, as: before }
      - each: { use: probes/dawdle, fields: [args], config: { micros: 200000 } }
      - state-scan: { state: total, as: after }
      - project: [before, after]
"#;
    let scratch = Scratch::new();
    let running = scratch.run(yaml).listen().spawn();
    let mut commits =
        running.wait_for_status("a commit of input", |status| status["epoch"].as_u64() > Some(0)).commits();
    running.wait_until("a request that spans several commits", || {
        let totals = ask(&running, "twice", "")[0].clone();
        assert!(totals[0].is_u64() && totals[0] == totals[1], "{totals}");
        let before = std::mem::replace(&mut commits, running.status().commits());
        commits >= before + 3
    });
}

#[test]
fn a_query_does_not_wait_for_a_stream_that_is_stuck() {
    let yaml = r#"
name: stuck
plugins: { words: "${plugins}/words", faulty: "${plugins}/faulty" }
spouts: { lines: { use: stdin } }
bolts:
  count: { use: words/count, inputs: [{ from: lines, fields: [line], grouping: fields, by: [line] }] }
  spin:
    use: faulty/misbehave
    parallelism: 8
    config: { when: boom, action: spin }
    limits: { call-time: 10m }
    inputs: [{ from: lines, grouping: all }]
queries:
  count: { steps: [{ state-query: { state: count/count, fields: [args], as: count } }, { project: [count] }] }
"#;
    let scratch = Scratch::new();
    let running = scratch.run(yaml).listen().spawn();
    running.send("calm\n");
    running.wait_until("the first commit", || ask(&running, "count", "calm") == json!([[1]]));
    running.send("boom\n");
    running.wait_for_status("the second line", |status| status.count("count", "executed") == 2);
    assert_eq!(ask(&running, "count", "calm"), json!([[1]]));
    assert_eq!(ask(&running, "count", "boom"), json!([[null]]), "it is counted, but can never be committed");
}

#[test]
fn answers_follow_the_stream() {
    let yaml = r#"
name: counts
plugins: { words: "${plugins}/words" }
spouts: { lines: { use: stdin } }
pipelines:
  counting:
    from: lines
    parallelism: 6
    steps:
      - each: { use: words/split, fields: [line] }
      - group-by: [word]
      - persistent-aggregate: { use: count, as: count, state: counts }
queries:
  words:
    steps:
      - each: { use: words/split, fields: [args] }
      - group-by: [word]
      - state-query: { state: counts, as: count }
      - aggregate: { use: sum, fields: [count] }
"#;
    let scratch = Scratch::new();
    let running = scratch.run(yaml).listen().spawn();
    assert_eq!(ask(&running, "words", "the"), json!([[0]]));

    running.send("hello the man said\nthe\n");
    running.wait_until("the first batch", || ask(&running, "words", "the") == json!([[2]]));
    assert_eq!(ask(&running, "words", "hello"), json!([[1]]));

    running.send("the man on the moon\nwhere are you\n");
    running.wait_until("the second batch", || ask(&running, "words", "you") == json!([[1]]));
    for (words, sum) in [("the", 4), ("man", 2), ("man where you the", 8)] {
        assert_eq!(ask(&running, "words", words), json!([[sum]]), "{words}");
    }
    running.finish().succeeds();
}

#[test]
fn a_query_reads_and_scans_a_bolts_state() {
    let yaml = r#"
name: bolt-state
plugins: { words: "${plugins}/words" }
spouts: { lines: { use: stdin } }
bolts:
  split: { use: words/split, inputs: [{ from: lines }] }
  count: { use: words/count, parallelism: 5, inputs: [{ from: split, grouping: fields, by: [word] }] }
queries:
  some:
    steps:
      - flat-map: { use: words/split, fields: [args] }
      - state-query: { state: count/count, fields: [word], as: count }
  all:
    steps: [{ state-scan: { state: count/count, as: [word, count] } }, { project: [word, count] }]
"#;
    let text = prose(7, 3000) + "嵐 嵐\n";
    let queries = ["--query", "some=嵐 un-seen 嵐", "--query", "all=", "--rows", "objects"];
    let answers = Scratch::new().run(yaml).args(queries).feed(&text).succeeds().rows();
    let (seen, unseen) = (json!({ "word": "嵐", "count": 2 }), json!({ "word": "un-seen", "count": null }));
    assert_eq!(answers[0], json!([seen, unseen, seen]));
    let all = Rows(answers[1].as_array().unwrap().clone());
    assert_same_items(all.pairs("word", "count"), count_words(&text), "the scan");
}
