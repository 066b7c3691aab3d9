//! What queries answer, and what they see of the running state.

use arashi_tests::*;

const QUESTION: &str = "cat the dog jumped";

/// Queries alone, with no stream beside them.
const FUNCTIONS: &str = r#"
name: functions
plugins: { words: "${plugins}/words", requests: "${fixtures}/requests" }
queries:
  exclaim:
    steps: [{ map: { use: requests/exclaim, fields: [args] } }]
  numwords:
    steps:
      - each: { use: words/split, fields: [args] }
      - aggregate: { use: requests/tally, as: count }
  splitter:
    pipelines:
      length:
        steps: [{ flat-map: { use: requests/measure, fields: [args], stream: length } }]
    steps:
      - flat-map: { use: requests/measure, fields: [args], stream: words }
      - merge: [length]
  words:
    steps: [{ flat-map: { use: words/split, fields: [args] } }]
"#;

#[track_caller]
fn ask(running: &Running, query: &str, arguments: &str) -> Value {
    let answer = running.post(&format!("/drpc/{query}"), arguments);
    assert_eq!(answer.status, 200, "{answer:?}");
    answer.json()
}

fn in_any_order(answer: &Value) -> Vec<String> {
    sorted(answer.as_array().unwrap().iter().map(Value::to_string))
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

#[test]
fn a_plain_function_is_a_query() {
    let queries = ["aaa", "b", "c"].into_iter().flat_map(|text| ["--query".to_owned(), format!("exclaim={text}")]);
    let answers = Scratch::new().run(FUNCTIONS).args(queries).output().succeeds().rows();
    assert_eq!(answers.0, [json!([["aaa!!!"]]), json!([["b!!!"]]), json!([["c!!!"]])]);
}

#[test]
fn an_aggregate_gives_one_row_even_with_no_input() {
    let scratch = Scratch::new();
    let running = scratch.run(FUNCTIONS).listen().spawn();
    for _ in 0..100 {
        assert_eq!(ask(&running, "numwords", "the"), json!([[1]]));
    }
    assert_eq!(ask(&running, "numwords", ""), json!([[0]]));
    assert_eq!(ask(&running, "numwords", "1 2 3 4 5 6 7 8"), json!([[8]]));
    assert_eq!(ask(&running, "numwords", &"a ".repeat(100_000)), json!([[100_000]]));
    assert_eq!(ask(&running, "words", ""), json!([]));
    running.stop(Signal::TERM).succeeds();
}

#[test]
fn a_query_forks_and_merges() {
    let queries = ["--query", "splitter=the man", "--query", "splitter=hello"];
    let answers = Scratch::new().run(FUNCTIONS).args(queries).output().succeeds().rows();
    assert_eq!(in_any_order(&answers[0]), in_any_order(&json!([[7], ["the"], ["man"]])));
    assert_eq!(in_any_order(&answers[1]), in_any_order(&json!([[5], ["hello"]])));
}

#[test]
fn every_route_carries_its_argument_unchanged() {
    let scratch = Scratch::new();
    let running = scratch.run(FUNCTIONS).listen().spawn();
    for (path, text) in [("", ""), ("/", ""), ("/a%20b+c", "a b+c"), ("/a/b%2F%3F", "a/b/?"), ("/%E5%B5%90", "嵐")] {
        assert_eq!(running.get(&format!("/drpc/exclaim{path}")).json(), json!([[format!("{text}!!!")]]), "{path}");
    }
    let text = "a=b&c \"<p>\"\r\n\0\x1b";
    assert_eq!(ask(&running, "exclaim", text), json!([[format!("{text}!!!")]]));
    assert_eq!(ask(&running, "exclaim", "\u{FEFF}saved"), json!([["saved!!!"]]));
    assert_eq!(running.get("/drpc/exclaim/a?rows=objects").body, r#"[{"text":"a!!!"}]"#);
    assert_eq!(running.post("/drpc/exclaim?rows=arrays", "a").body, r#"[["a!!!"]]"#);
}
