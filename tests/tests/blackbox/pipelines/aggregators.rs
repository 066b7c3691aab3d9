//! Built-in aggregators and plugins' aggregators, for each batch and persistent.

use super::*;

const SALES: &str = r#"shop: text, item: text, n: "int?", weight: "float?""#;

/// The same with one task as with several, where combiners run first.
#[track_caller]
fn assert_by_shop(aggregate: &str, fields: &[&str], expected: Value) {
    let sales = json!([
        ["a", "tea", 4, 0.5],
        ["a", "pie", 9, 2.0],
        ["a", "jam", null, null],
        ["a", "egg", 9, -1.0],
        ["b", "air", null, null]
    ]);
    for tasks in [1, 4] {
        let steps = ["shuffle", "group-by: [shop]", &format!("aggregate: {aggregate}")];
        let rows = run(&pipeline(SALES, sales.clone(), 5, tasks, &steps));
        assert_table(&rows, &[&["shop"], fields].concat(), expected.clone());
    }
}

#[test]
fn count_sum_and_average_skip_nulls() {
    let counts = "[{ use: count }, { use: count, fields: [n], as: known }]";
    assert_by_shop(counts, &["count", "known"], json!([["a", 4, 3], ["b", 1, 0]]));
    assert_by_shop("{ use: sum, fields: [n] }", &["sum"], json!([["a", 22], ["b", 0]]));
    assert_by_shop("{ use: sum, fields: [weight] }", &["sum"], json!([["a", 1.5], ["b", 0.0]]));
    let averages = "[{ use: average, fields: [n], as: n }, { use: average, fields: [weight], as: weight }]";
    assert_by_shop(averages, &["n", "weight"], json!([["a", 22.0 / 3.0, 0.5], ["b", null, null]]));
}

#[test]
fn min_and_max_order_numbers_and_text() {
    let both = |field: &str| format!("[{{ use: min, fields: [{field}] }}, {{ use: max, fields: [{field}] }}]");
    assert_by_shop(&both("weight"), &["min", "max"], json!([["a", -1.0, 2.0], ["b", null, null]]));
    assert_by_shop(&both("item"), &["min", "max"], json!([["a", "egg", "tea"], ["b", "air", "air"]]));
}

#[test]
fn rankings_break_ties_by_their_fields() {
    assert_by_shop("{ use: min-by, fields: [n], keep: [item] }", &["item"], json!([["a", "tea"], ["b", null]]));
    assert_by_shop("{ use: max-by, fields: [n], keep: [item] }", &["item"], json!([["a", "egg"], ["b", null]]));
    let top = "[{ use: top, n: 2, fields: [n], keep: [item, n] }, { use: count }]";
    assert_by_shop(top, &["item", "n", "count"], json!([["a", "egg", 9, 4], ["a", "pie", 9, 4]]));
}

#[test]
fn an_aggregate_with_no_key_gives_one_row_for_each_batch() {
    let rows = json!([[1], [2], [3], [4], [5]]);
    let rows = run(&pipeline("n: int", rows, 2, 3, &["aggregate: [{ use: count }, { use: sum, fields: [n] }]"]));
    assert_eq!(table(&rows, &["count", "sum"]), json!([[2, 3], [2, 7], [1, 5]]));
}

#[test]
fn plugins_combine_reduce_and_give_many_rows() {
    let on = |tasks, aggregate| run(&pipeline("n: int", json!([[3], [2], [3], [5]]), 4, tasks, &[aggregate]));
    assert_eq!(on(3, "aggregate: { use: steps/product, as: product }").ints("product"), [90]);
    assert_eq!(on(1, "aggregate: { use: steps/trail, as: trail }").texts("trail"), [">3>2>3>5"]);
    let rows = on(3, "aggregate: [{ use: steps/each-once }, { use: steps/product, as: product }]");
    assert_eq!(table(&rows, &["n", "product"]), json!([[2, 90], [3, 90], [5, 90]]));
}

#[test]
fn a_combiner_runs_before_the_shuffle() {
    let rows = Value::from_iter((0..3000).map(|n| json!([n % 2, 1])));
    let steps = ["group-by: [k]", "aggregate: { use: steps/product, as: product }\n        name: all"];
    let ended = Scratch::new().run(&pipeline("k: int, n: int", rows, 3000, 4, &steps)).output().succeeds();
    assert_table(&ended.rows(), &["k", "product"], json!([[0, 1], [1, 1]]));
    let shuffled = ended.summary().count("p.all", "executed");
    assert!(shuffled < 300, "{shuffled} rows were shuffled");
}

#[test]
fn overflow_sets_aside_the_tuple_that_causes_it_and_no_other() {
    let rows = json!([["a", i64::MAX - 1], ["b", 7], ["a", 1], ["a", 5], ["a", -3], ["b", i64::MIN], ["b", -8]]);
    for step in ["aggregate: { use: sum, fields: [n] }", "persistent-aggregate: { use: sum, fields: [n], state: s }"] {
        let scratch = Scratch::new();
        let yaml = pipeline("k: text, n: int", rows.clone(), 7, 3, &["group-by: [k]", step]);
        let ended = scratch.run(&yaml).dead_letters().output().exits(3).says(&["integer overflow", "`n`"]);
        assert_table(&ended.rows(), &["k", "sum"], json!([["a", i64::MAX - 3], ["b", i64::MIN + 7]]));
        let lost: Vec<_> = scratch.dead_letters().iter().map(|letter| letter["values"].clone()).collect();
        assert_table(&lost, &["k", "n"], json!([["a", 5], ["b", -8]]));
    }
}

#[test]
fn an_aggregator_that_panics_loses_one_tuple() {
    for (aggregator, result) in [("product", json!(6)), ("trail", json!(">2>3"))] {
        let scratch = Scratch::new();
        let step = format!("aggregate: {{ use: steps/{aggregator}, as: result }}");
        let yaml = pipeline("n: int", json!([[2], [13], [3]]), 3, 1, &[&step]);
        let rows = scratch.run(&yaml).dead_letters().output().exits(3).says(&["unlucky"]).rows();
        assert_table(&rows, &["result"], json!([[result]]));
        assert_eq!(scratch.dead_letters().len(), 1);
    }
}

#[test]
fn a_persistent_aggregate_emits_each_batchs_new_values() {
    let rows = json!([["a"], ["b"], ["a"], ["a"], ["c"]]);
    let steps = ["group-by: [k]", "persistent-aggregate: { use: count, state: counts }"];
    let rows = run(&pipeline("k: text", rows, 3, 3, &steps));
    assert_table(&rows, &["k", "count"], json!([["a", 2], ["b", 1], ["a", 3], ["c", 1]]));
}

#[test]
fn a_named_state_holds_the_result_and_goes_on_in_the_next_run() {
    let yaml = format!(
        r#"
name: totals
{PLUGINS}
spouts:
  rows: {{ use: file, config: {{ path: in.jsonl, format: jsonl, fields: {{ k: text, n: int }} }} }}
pipelines:
  means:
    from: rows
    parallelism: ${{tasks}}
    steps: [{{ group-by: [k] }}, {{ persistent-aggregate: {{ use: average, fields: [n], state: means }} }}]
  both:
    from: rows
    steps:
      - persistent-aggregate: {{ state: both, aggregates: [{{ use: count }}, {{ use: steps/trail, as: trail }}] }}
  best:
    from: rows
    parallelism: ${{tasks}}
    steps: [{{ persistent-aggregate: {{ use: top, n: 2, fields: [n], state: best }} }}]
queries:
  all:
    steps:
      - state-query: {{ state: means, fields: [args], as: mean }}
      - state-query: {{ state: both, as: both }}
      - state-query: {{ state: best, as: best }}
"#
    );
    let scratch = Scratch::new();
    let run = scratch.run(&yaml).durable().args(["--query", "all=a"]);
    scratch.write("in.jsonl", lines([json!({ "k": "a", "n": 1 }), json!({ "k": "b", "n": 8 })]));
    run.clone().set("tasks", 1).output().succeeds();
    scratch.append("in.jsonl", lines([json!({ "k": "a", "n": 4 })]));
    let (both, best) = (json!({ "count": 3, "trail": ">1>8>4" }), json!([{ "k": "b", "n": 8 }, { "k": "a", "n": 4 }]));
    assert_eq!(run.set("tasks", 3).output().succeeds().rows()[0], json!([["a", 2.5, both, best]]));
}

#[test]
fn one_plugins_aggregator_is_never_given_the_accumulators_of_another() {
    let scratch = Scratch::new();
    let with = |export: &str| {
        let step = format!("persistent-aggregate: {{ use: steps/{export}, as: result, state: s }}");
        scratch.run(&pipeline("n: int", json!([[3], [2]]), 2, 1, &[&step])).durable().output()
    };
    assert_eq!(with("product").succeeds().rows().ints("result"), [6]);
    with("same-product").exits(1).says(&["`s`"]);
    with("product").succeeds();
}
