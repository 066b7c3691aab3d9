//! Queries, and the reading of state.

use std::time::Duration;

use arashi_plan::Query;

use crate::{edges, pipeline, plan, refused};

fn with_states(steps: &str) -> String {
    let steps_of_a = [
        "group-by: user",
        "partition-persist: { state: bought, sub-key: id, fields: amount }",
        "persistent-aggregate: { state: all, aggregates: [{ use: count }, { use: max, fields: id }] }",
    ];
    let bolt = "bolts:\n  b: { use: p/count, inputs: { from: lines, fields: line } }\n";
    format!("queries:\n  q:\n    steps: [{steps}]\n{bolt}{}", pipeline("orders", &steps_of_a))
}

fn answer(query: &Query) -> String {
    query.answer.fields.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

#[test]
fn a_query_reads_any_state_under_the_names_that_wrote_it() {
    for (steps, fields) in [
        ("{ state-query: { state: b/counts, fields: args } }", "args: text, counts: int?"),
        ("{ group-by: args }, { state-query: { state: b/counts, as: n } }", "args: text, n: int?"),
        ("{ state-query: { state: bought, fields: args } }", "args: text, id: int, amount: float"),
        ("{ state-query: { state: all } }", "args: text, value: json?"),
        ("{ state-scan: { state: bought, as: [who, what] } }", "args: text, who: text, what: int, amount: float"),
    ] {
        assert_eq!(answer(&plan(&with_states(steps)).queries[0]), fields);
    }
    refused(&with_states("{ state-scan: { state: b/count } }"), "b/count", "did you mean `b/counts`?");
    refused(
        &with_states("{ state-query: { state: bought } }"),
        "bought",
        "has the key [user: text], but is looked up by []",
    );
}

#[test]
fn a_query_has_no_shuffles_or_combiners() {
    let steps = "{ each: { use: p/split, fields: args } }, broadcast, { group-by: word }, \
                 { state-query: { state: b/counts, as: n } }, { filter-null: n }, \
                 { aggregate: { use: max, fields: n } }";
    let query = plan(&with_states(steps)).queries.remove(0);
    let expected = [
        "q.split*1 <- q:request Forward [args]",
        "q.state-query*1 <- q.split Forward [word]",
        "q.filter-null*1 <- q.state-query Forward [n]",
        "q.aggregate*1 <- q.filter-null Global [n]",
    ];
    assert_eq!(edges(&query.nodes), expected);
    assert_eq!((answer(&query), query.timeout), ("max: int?".into(), Duration::from_secs(10)));
}

#[test]
fn a_query_can_fork_and_merge_with_no_topology_behind_it() {
    let text = "name: t\nplugins: { p: p }\nqueries:\n  q:\n    timeout: 1s\n    steps: { merge: words }\n    \
                pipelines: { words: { steps: { flat-map: { use: p/split, fields: args } } } }\n";
    let plan = crate::plan_with(text, &[]);
    assert!(plan.graph.nodes.is_empty());
    let expected = [
        "words.split*1 <- q:request Forward [args]",
        "q:output*1 <- q:request Forward [args]",
        "q:output*1 <- words.split Forward [word]",
    ];
    assert_eq!(edges(&plan.queries[0].nodes), expected);
}

#[test]
fn a_query_changes_nothing_and_reads_no_stream() {
    refused(&with_states("{ partition-persist: { state: s, fields: args } }"), "partition-persist", "a query cannot");
    refused(&with_states("{ window: { length: 3 } }"), "window", "a query cannot");
    refused(&with_states("{ map: { use: p/count, fields: args } }"), "p/count", "keeps state");
    refused(&with_states("{ map: { use: p/route, fields: args } }"), "p/route", "a query has one");
    refused(&with_states("{ merge: lines }"), "lines", "a query reads only its own");
}
