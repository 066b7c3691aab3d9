//! The steps that take rows one by one, and those that write and read state.

use super::*;

const ABC: &str = "a: int, b: int, c: int";

fn on_abc(steps: &[&str]) -> Rows {
    run(&pipeline(ABC, json!([[1, 2, 3], [4, 1, 6], [3, 0, 8]]), 3, 2, steps))
}

#[test]
fn a_function_appends_its_fields() {
    let rows = on_abc(&["each: { use: steps/count-to, fields: [b] }"]);
    assert_table(&rows, &["a", "b", "c", "d"], json!([[1, 2, 3, 0], [1, 2, 3, 1], [4, 1, 6, 0]]));
}

#[test]
fn map_and_flat_map_replace_the_row() {
    for step in ["map", "flat-map"] {
        let rows = on_abc(&[&format!("{step}: {{ use: steps/count-to, fields: [b], as: [x] }}")]);
        assert_table(&rows, &["x"], json!([[0], [1], [0]]));
    }
}

#[test]
fn a_filter_keeps_once_each_row_for_which_its_bolt_emits() {
    let rows = on_abc(&["filter: { use: steps/count-to, fields: [b] }", "project: [c, a]"]);
    assert_table(&rows, &["c", "a"], json!([[3, 1], [6, 4]]));
}

#[test]
fn a_function_that_panics_loses_one_row() {
    let scratch = Scratch::new();
    let yaml = pipeline("n: int", json!([[1], [13], [2]]), 3, 1, &["each: { use: steps/count-to }"]);
    let rows = scratch.run(&yaml).dead_letters().output().exits(3).rows();
    assert_table(&rows, &["n", "d"], json!([[1, 0], [2, 0], [2, 1]]));
    assert_eq!(scratch.dead_letters()[0]["values"], json!({ "n": 13 }));
}

#[test]
fn a_row_whose_copies_would_fill_the_memory_is_set_aside() {
    let (scratch, large) = (Scratch::new(), "x".repeat(200_000));
    let rows = json!([[1, "small"], [50_000, large], [1, "small"]]);
    let yaml = pipeline("n: int, text: text", rows, 3, 1, &["each: { use: steps/count-to }"]);
    let ended = scratch.run(&yaml).output().exits(3).says(&["more than 64 MiB", "flat-map"]);
    assert_eq!(ended.rows().texts("text"), ["small", "small"]);
}

#[test]
fn filter_null_looks_only_at_its_fields() {
    let rows = json!([[1, null], [null, 2], [3, 4]]);
    let rows = run(&pipeline(r#"a: "int?", b: "int?""#, rows, 3, 1, &["filter-null: [a]"]));
    assert_table(&rows, &["a", "b"], json!([[1, null], [3, 4]]));
}

#[test]
fn distinct_works_within_each_batch() {
    let rows = json!([["a"], [null], ["a"], [null], ["a"], ["b"]]);
    let rows = run(&pipeline(r#"word: "text?""#, rows, 4, 3, &["distinct: [word]"]));
    assert_table(&rows, &["word"], json!([["a"], [null], ["a"], ["b"]]));
}

#[test]
fn repartitioning_decides_what_a_partition_aggregate_sees() {
    let counts = |step: &str| {
        let rows = Value::from_iter((0..60).map(|n| json!([n % 2])));
        run(&pipeline("n: int", rows, 30, 3, &[step, "partition-aggregate: { use: count }"])).ints("count")
    };
    assert_eq!(counts("broadcast"), [30; 6]);
    assert_eq!(counts("global"), [30; 2]);
    assert_eq!(counts("batch-global"), [30; 2]);
    assert!(counts("partition-by: [n]").iter().all(|count| count % 15 == 0));
    for step in ["shuffle", "local-or-shuffle"] {
        let counts = counts(step);
        assert!(counts.len() > 2 && counts.iter().sum::<i64>() == 60, "{step}: {counts:?}");
    }
}

#[test]
fn branches_merge_under_the_first_ones_names() {
    let yaml = pipeline(ABC, json!([[1, 2, 3], [4, 5, 6]]), 1, 2, &["project: [a]", "merge: [other]"])
        + "  other: { from: rows, steps: [{ project: [c] }] }";
    assert_table(&run(&yaml), &["a"], json!([[1], [4], [3], [6]]));
}

/// Persists some prices, and then answers a query.
fn ask_prices(persist: &str, query: &str, args: &str) -> Value {
    let rows = json!([["tea", "s", 2], ["tea", "l", 3], ["pie", "s", 5], ["jam", "s", 4], ["jam", "s", null]]);
    let persist = format!("partition-persist: {{ state: prices, {persist} }}");
    let yaml = pipeline(r#"item: text, size: text, price: "int?""#, rows, 2, 3, &["partition-by: [item]", &persist])
        + &format!("queries:\n  ask:\n    steps: [{query}]");
    let rows = Scratch::new().run(&yaml).args(["--query", &format!("ask={args}")]).output().succeeds().rows();
    assert_eq!(rows.len(), 6, "the five rows go on, and then comes the answer");
    sorted(rows[5].as_array().unwrap().iter().map(Value::to_string)).join(" ").into()
}

#[test]
fn partition_persist_keeps_the_latest_value_and_a_null_removes_it() {
    let query = "{ state-query: { state: prices, fields: [args] } }";
    assert_eq!(ask_prices("fields: [price]", query, "tea"), r#"["tea",3]"#);
    assert_eq!(ask_prices("fields: [price]", query, "jam"), r#"["jam",null]"#);
    assert_eq!(ask_prices("fields: [size, price]", query, "pie"), r#"["pie",{"size":"s","price":5}]"#);
    let scan = "{ state-scan: { state: prices } }, { project: [item, price] }";
    assert_eq!(ask_prices("fields: [price]", scan, ""), r#"["pie",5] ["tea",3]"#);
}

#[test]
fn a_state_with_a_sub_key_gives_a_row_for_each_entry() {
    let (persist, query) = ("fields: [price], sub-key: size", "{ state-query: { state: prices, fields: [args] } }");
    assert_eq!(ask_prices(persist, query, "tea"), r#"["tea","l",3] ["tea","s",2]"#);
    assert_eq!(ask_prices(persist, query, "jam"), "");
    let scan = "{ state-scan: { state: prices } }";
    assert_eq!(ask_prices(persist, scan, "x"), r#"["x","pie","s",5] ["x","tea","l",3] ["x","tea","s",2]"#);
}

#[test]
fn a_pipeline_reads_what_another_has_committed() {
    let yaml = "
name: enrich
spouts:
  table: { use: fixed-batch, config: { fields: { item: text, price: int }, rows: [[tea, 3]] } }
  orders: { use: stdin }
pipelines:
  load:
    from: table
    steps: [{ partition-by: [item] }, { partition-persist: { state: prices, fields: [price] } }]
  enrich:
    from: orders
    parallelism: 2
    steps: [{ state-query: { state: prices, fields: [line] } }]
bolts:
  out: { use: stdout, inputs: [{ from: enrich }] }
queries:
  price: { steps: [{ state-query: { state: prices, fields: [args] } }] }
";
    let scratch = Scratch::new();
    let running = scratch.run(yaml).listen().spawn();
    running.wait_until("the table's commit", || running.get("/drpc/price/tea").json() == json!([["tea", 3]]));
    running.send("tea\ncake\n");
    assert_table(&running.finish().succeeds().rows(), &["line", "price"], json!([["tea", 3], ["cake", null]]));
}
