//! The graphs that pipelines compile to, and the pipelines that are refused.

use arashi_plan::Recipe;

use crate::{HEAD, SINK, assert_edges, node, pipeline, plan, refused, report_with};

const SPLIT: &str = "each: { use: p/split }";
const COUNT: &str = "persistent-aggregate: { use: count, state: counts }";

#[test]
fn word_count_carries_only_words_and_combines_before_its_one_shuffle() {
    let body = pipeline("lines", &[SPLIT, "group-by: [word]", COUNT]);
    assert_edges(
        &body,
        &[
            "a.split*4 <- lines Shuffle [line]",
            "a.counts:combine*4 <- a.split Forward [word]",
            "a.counts*4 <- a.counts:combine Fields(word) [word #accumulator]",
        ],
    );
    let alone = plan(&body);
    assert!(matches!(node(&alone, "a.split").body, Recipe::Export(_)));
    // New values are made batch by batch only if something reads them.
    assert!(!node(&alone, "a.counts").features.whole_epochs);
    assert!(node(&plan(&(body + SINK)), "a.counts").features.whole_epochs);
}

#[test]
fn there_is_no_combiner_where_it_cannot_help() {
    let one_task = pipeline("lines", &["group-by: line", COUNT]).replace("parallelism: 4", "parallelism: 1");
    assert_edges(&one_task, &["a.counts*1 <- lines Fields(line) [line]"]);
    let aggregate = |uses| pipeline("orders", &["group-by: user", &format!("aggregate: {{ use: {uses} }}")]);
    assert_edges(&aggregate("p/median"), &["a.aggregate*4 <- orders Fields(user) [user amount]"]);
    assert_edges(
        &aggregate("p/sketch"),
        &[
            "a.aggregate:combine*4 <- orders Shuffle [user amount]",
            "a.aggregate*4 <- a.aggregate:combine Fields(user) [user #accumulator]",
        ],
    );
}

#[test]
fn steps_that_only_pass_rows_on_have_no_node() {
    let steps =
        ["shuffle", "partition-by: id", "project: [user, at]", "filter-null: user", "rename: { user: line }", SPLIT];
    assert_edges(
        &(pipeline("orders", &steps) + SINK),
        &["out*1 <- a.split Shuffle [line at word]", "a.split*4 <- orders Fields(id) [user at]"],
    );
    let plan = plan(&(pipeline("orders", &["project: [note, id]", "rename: { id: n }"]) + SINK));
    assert_eq!(crate::edges(&plan.graph.nodes), ["out*1 <- orders Shuffle [note id]"]);
    assert_eq!(node(&plan, "out").inputs[0].fields[1].name, "n");
}

#[test]
fn a_column_is_dropped_after_its_last_use() {
    let steps = ["each: { use: p/greet, fields: user }", "filter-null: note", "distinct: id", "project: [greeting]"];
    assert_edges(
        &(pipeline("orders", &steps) + SINK),
        &[
            "out*1 <- a.distinct Shuffle [greeting]",
            "a.greet*4 <- orders Shuffle [id user note]",
            "a.filter-null*4 <- a.greet Forward [id note greeting]",
            "a.distinct*4 <- a.filter-null Fields(id) [id greeting]",
        ],
    );
}

#[test]
fn repartitionings_set_the_next_edge_and_its_tasks() {
    for (step, edge) in [
        ("shuffle", "*4 <- a.misbehave Shuffle"),
        ("local-or-shuffle:", "*4 <- a.misbehave LocalOrShuffle"),
        ("broadcast", "*4 <- a.misbehave All"),
        ("global", "*1 <- a.misbehave Global"),
        ("batch-global", "*4 <- a.misbehave BatchGlobal"),
        ("{ partition-by: line, parallelism: 7 }", "*7 <- a.misbehave Fields(line)"),
    ] {
        let body = pipeline("lines", &["map: { use: p/misbehave }", step, SPLIT]);
        assert_edges(&body, &["a.misbehave*4 <- lines Shuffle [line]", &format!("a.split{edge} [line]")]);
    }
    // The copies that a broadcast makes, and the choices of a direct stream, survive a later grouping.
    assert_edges(
        &pipeline("lines", &["broadcast", "distinct: line"]),
        &["a.distinct:input*4 <- lines All [line]", "a.distinct*4 <- a.distinct:input Fields(line) [line]"],
    );
    assert_edges(
        &pipeline("lines", &["map: { use: p/route, fields: line }", "global", "map: { use: p/tag }"]),
        &[
            "a.route*4 <- lines Shuffle [line]",
            "a.global:input*4 <- a.route Direct [word]",
            "a.tag*1 <- a.global:input Global [word]",
        ],
    );
}

#[test]
fn an_ungrouped_aggregate_and_what_follows_it_have_one_task() {
    let steps = [SPLIT, "aggregate: [{ use: count }, { use: max, fields: word, as: word }]", "filter-null: word"];
    assert_edges(
        &pipeline("lines", &steps),
        &[
            "a.split*4 <- lines Shuffle [line]",
            "a.aggregate:combine*4 <- a.split Forward [word]",
            "a.aggregate*1 <- a.aggregate:combine Global [#accumulator]",
            "a.filter-null*1 <- a.aggregate Forward [word]",
        ],
    );
    assert_edges(
        &pipeline("lines", &["partition-aggregate: { use: count }"]),
        &["a.partition-aggregate*4 <- lines Shuffle []"],
    );
    assert_edges(
        &pipeline("lines", &["batch-global", "aggregate: { use: count }"]),
        &["a.aggregate*4 <- lines BatchGlobal []"],
    );
}

#[test]
fn branches_merge_into_the_next_step() {
    let first =
        "  first: { from: lines, parallelism: 4, steps: { map: { use: p/sift, fields: line, stream: rest } } }\n";
    let body = pipeline("first", &["merge: [first.sift, { from: lines }]", "map: { use: p/tag }"]) + first;
    assert_edges(
        &body,
        &[
            "first.sift*4 <- lines Shuffle [line]",
            "a.tag*4 <- first.sift/rest Forward [word]",
            "a.tag*4 <- first.sift Forward [word]",
            "a.tag*4 <- lines Shuffle [line]",
        ],
    );
    refused(&pipeline("lines", &["merge: orders"]), "orders", "cannot merge with [line: text]");
}

#[test]
fn a_join_leads_with_its_key_and_keeps_what_is_read() {
    let join = "join: { with: orders, by: word, with-by: user, kind: left }";
    let body = pipeline("lines", &[SPLIT, join, "project: [amount, word]"]) + SINK;
    assert_edges(
        &body,
        &[
            "out*1 <- a.join Shuffle [amount word]",
            "a.split*4 <- lines Shuffle [line]",
            "a.join*4 <- a.split Fields(word) [word]",
            "a.join*4 <- orders Fields(user) [user amount]",
        ],
    );
    assert!(node(&plan(&body), "out").inputs[0].fields[0].nullable);
    refused(&pipeline("lines", &["join: { with: orders, by: line, with-by: id }"]), "id", "cannot match [id: int]");
    refused(&pipeline("orders", &["join: { with: orders, by: id }"]), "join", "two fields named `user`");
}

#[test]
fn steps_with_state_keep_their_names_when_others_come_and_go() {
    let states = |steps: &[&str]| {
        let keyed = plan(&pipeline("lines", steps)).graph.nodes.into_iter().filter_map(|node| node.keyed);
        keyed.flat_map(|keyed| keyed.states).map(|state| state.name).collect::<Vec<_>>()
    };
    let (count, names) = ("map: { use: p/count }", ["a.count/counts", "counts"]);
    assert_eq!(states(&[SPLIT, count, COUNT]), names);
    assert_eq!(
        states(&["shuffle", "map: { use: p/split }", "map: { use: p/split, fields: word }", count, COUNT]),
        names
    );
    assert_eq!(states(&[SPLIT, count, "{ map: { use: p/count }, name: again }"]), ["a.count/counts", "a.again/counts"]);
    refused(&pipeline("lines", &[SPLIT, count, count]), "map", "both named `a.count`");
    refused(&pipeline("lines", &[&format!("&once {{ {COUNT} }}"), "*once"]), "counts", "two steps write the state");
    refused(&pipeline("lines", &["each: { use: p/tally }"]), "p/tally", "keeps state, but its input has no key");
    refused(&pipeline("lines", &[SPLIT, "group-by: line", count]), "p/count", "keeps its state by [word]");
}

#[test]
fn every_step_refuses_a_field_that_does_not_exist() {
    let other = "  other: { from: lines, steps: [{ group-by: line }, \
                 { persistent-aggregate: { use: count, state: seen } }] }\n";
    for step in [
        "each: { use: p/tag, fields: [word1], as: [w] }",
        "flat-map: { use: p/tag, fields: [word1] }",
        "filter: { use: p/tag, fields: [word1] }",
        "filter-null: [word1]",
        "project: [word1]",
        "rename: { word1: other }",
        "distinct: [word1]",
        "group-by: [word1]",
        "partition-by: [word1]",
        "aggregate: { use: count, fields: [word1] }",
        "aggregate: { use: top, n: 3, fields: [word], keep: [word1] }",
        "partition-aggregate: { use: count, fields: [word1] }",
        "persistent-aggregate: { use: count, fields: [word1], state: s }",
        "partition-persist: { state: s, fields: [word1] }",
        "state-query: { state: seen, fields: [word1] }",
        "join: { with: other, by: [word1], with-by: [line] }",
        "event-time: { field: word1 }",
    ] {
        refused(&(pipeline("lines", &[SPLIT, step]) + other), "word1", "did you mean `word`?");
    }
}

#[test]
fn a_problem_in_one_step_does_not_hide_those_after_it() {
    let steps = ["each: { use: p/split, fields: lin }", "project: wrd", "each: { use: p/nothing }", "merge: nowhere"];
    let report = report_with(&format!("{HEAD}{}", pipeline("lines", &steps)), &[]);
    assert_eq!(Vec::from_iter(report.problems.iter().filter_map(|problem| problem.line)), [11, 12, 13, 14]);
}

#[test]
fn a_miswritten_step_says_how_to_write_it() {
    for (step, culprit, says) in [
        ("partitionBy: [id]", "partitionBy", "did you mean `partition-by`?"),
        ("shufle", "shufle", "did you mean `shuffle`?"),
        ("shuffle: 3", "3", "write `- shuffle`"),
        ("project", "project", "needs a value"),
        ("{ project: id, distinct: id }", "distinct", "a `-` of its own"),
        ("group-by: id", "group-by", "no step uses these groups"),
        ("each: { use: p/greet, as: user }", "each", "two fields named `user`"),
        ("each: { use: p/greet, as: [a, b] }", "[a", "`as` has 2 names, for 1 field"),
        ("map: { use: p/judge, fields: user }", "p/judge", "name one with `stream:`"),
        ("each: { use: stdout }", "stdout", "it belongs under `bolts:`"),
        ("aggregate: { use: summ, fields: id }", "summ", "did you mean `sum`?"),
        ("aggregate: { use: sum }", "sum", "reads one field"),
        ("aggregate: { use: sum, fields: user }", "user", "needs an int or a float"),
        ("aggregate: { use: top, fields: id }", "top", "needs `n`"),
        ("aggregate: { use: max, fields: id, n: 2 }", "n: 2", "`max` takes no `n`"),
        ("aggregate: [{ use: count }, { use: count }]", "aggregate", "two fields named `count`"),
        ("persistent-aggregate: { state: s }", "persistent", "needs `use` or `aggregates`"),
    ] {
        let body = pipeline("orders", &[step]);
        refused(&body, culprit, says);
    }
}

#[test]
fn pipelines_that_wait_for_themselves_are_refused() {
    let others = "  b: { from: c, steps: shuffle }\n  c: { from: b, steps: shuffle }\n";
    refused(&(pipeline("b", &["shuffle"]) + others), "c, steps", "a cycle must pass through a bolt");
    refused(&pipeline("lines", &["state-query: { state: counts }", COUNT]), "counts }", "read it in a branch");
    let bolt = "bolts:\n  b: { use: p/misbehave, inputs: [{ from: lines }, { from: a }] }\n";
    refused(&(pipeline("b", &["distinct: line"]) + bolt), "distinct", "cannot be in the cycle");
}
