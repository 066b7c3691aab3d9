//! Queries as plain functions of their argument.

use arashi_tests::*;

use crate::queries::ask;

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

fn in_any_order(answer: &Value) -> Vec<String> {
    sorted(answer.as_array().unwrap().iter().map(Value::to_string))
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
