//! Spouts and bolts: groupings, what they read, their keys, and the guarantee that they allow.

use std::time::Duration;

use arashi_model::{Guarantee, Limits};
use arashi_plan::Recipe;

use crate::{assert_edges, node, pipeline, plan, refused};

fn bolt(uses: &str, inputs: &str) -> String {
    format!("bolts:\n  b: {{ use: {uses}, parallelism: 2, inputs: [{inputs}] }}\n")
}

#[test]
fn all_eight_groupings() {
    for (written, compiled) in [
        ("", "Shuffle"),
        ("grouping: shuffle", "Shuffle"),
        ("grouping: fields, by: [user, id]", "Fields(user id)"),
        ("grouping: all", "All"),
        ("grouping: global", "Global"),
        ("grouping: none", "None"),
        ("grouping: local-or-shuffle", "LocalOrShuffle"),
        ("grouping: partial-key", "Partial(id)"),
        ("grouping: partial-key, by: user", "Partial(user)"),
    ] {
        let input = format!("{{ from: orders, fields: note, {written} }}");
        assert_edges(&bolt("stdout", &input), &[&format!("b*2 <- orders {compiled} [note]")]);
    }
    let router = "  r: { use: p/route, inputs: { from: lines, fields: line } }\n";
    let direct = bolt("stdout", "{ from: r, grouping: direct }") + router;
    assert_edges(&direct, &["b*2 <- r Direct [word]", "r*1 <- lines Shuffle [line]"]);
    refused(&(bolt("stdout", "{ from: r }") + router), "r }", "write `grouping: direct`");
    refused(&bolt("stdout", "{ from: lines, grouping: direct }"), "direct", "does not name the task");
    refused(&bolt("stdout", "{ from: lines, grouping: fields }"), "fields", "needs `by`");
    refused(&bolt("stdout", "{ from: lines, by: line }"), "line }", "write `grouping: fields`");
}

#[test]
fn a_plugin_reads_by_name_or_by_position() {
    assert_edges(&bolt("p/greet", "{ from: orders }"), &["b*2 <- orders Shuffle [user null]"]);
    assert_edges(&bolt("p/greet", "{ from: orders, fields: [user, note] }"), &["b*2 <- orders Shuffle [user note]"]);
    let notes = plan(&bolt("p/greet", "{ from: orders }")).notes;
    assert!(notes.iter().any(|note| note.contains("always gets null for `title`")), "{notes:?}");
    refused(&bolt("p/split", "{ from: orders }"), "orders", "reads `line: text`, but `orders` has no such field");
    refused(&bolt("p/split", "{ from: orders, fields: [id] }"), "id", "reads `line: text`, but is given `id: int`");
    refused(&bolt("p/split", "{ from: orders, fields: [note] }"), "note", "it may be null");
    refused(&bolt("p/split", "{ from: orders, fields: [user, note] }"), "[user", "reads 1 field, but `fields` has 2");
    refused(&bolt("file, config: { format: lines }", "{ from: orders }"), "orders", "lines have one field");
    refused(
        &(bolt("stdout", "{ from: lines }") + "  c: { use: stdout, inputs: { from: b } }\n"),
        "b }",
        "it emits nothing",
    );
}

#[test]
fn state_follows_a_key() {
    let keyed = |uses, inputs| {
        let keyed = node(&plan(&bolt(uses, inputs)), "b").keyed.clone().unwrap();
        (keyed.key.into_iter().map(|field| field.name).collect::<Vec<_>>().join(" "), keyed.states[0].name.clone())
    };
    assert_eq!(keyed("p/tally", "{ from: orders, grouping: fields, by: id }"), ("id".into(), "b/counts".into()));
    assert_eq!(keyed("p/tally", "{ from: orders, grouping: global }").0, "");
    assert_eq!(keyed("p/pairs", "{ from: orders, grouping: global }").0, "user id");
    let reordered = bolt("p/pairs", "{ from: orders, grouping: fields, by: [id, user] }");
    assert_edges(&reordered, &["b*2 <- orders Fields(user id) [id user]"]);

    refused(&bolt("p/tally", "{ from: orders }"), "orders", "by: [FIELD]`, or make every input `global`");
    refused(&bolt("p/pairs", "{ from: orders, grouping: fields, by: id }"), "fields", "by: [user, id]");
    refused(&bolt("p/tally", "{ from: orders, grouping: partial-key }"), "partial-key", "not grouped by its key");
    let mixed = "{ from: orders, grouping: fields, by: id }, { from: lines, grouping: fields, by: line }";
    refused(&bolt("p/tally", mixed), "fields, by: line", "grouped by different types");
}

#[test]
fn ticks_and_limits_reach_the_node() {
    let plan = plan(&bolt("p/split, tick: 30s, limits: { memory: 32MiB, call-time: 500ms }", "{ from: lines }"));
    let Recipe::Export(described) = &node(&plan, "b").body else { panic!("not an export") };
    assert_eq!(
        described.export.limits,
        Limits { memory_bytes: 32 << 20, call_time: Duration::from_millis(500), ..Limits::default() }
    );
    assert_eq!(node(&plan, "b").tick, Some(Duration::from_secs(30)));
}

#[test]
fn the_default_guarantee_is_the_strongest_that_the_graph_allows() {
    let simple = plan(&bolt("stdout", "{ from: lines }"));
    assert_eq!(simple.graph.settings.guarantee, Guarantee::ExactlyOnce);
    let notes = [
        "`lines` cannot rewind, so it cannot resume where it was after a crash",
        "nothing reads what `orders` emits on `default`",
    ];
    assert_eq!(simple.notes, notes);

    let through_pipeline =
        bolt("p/misbehave", "{ from: lines }, { from: a }") + &pipeline("b", &["filter: { use: p/split }"]);
    for (body, why) in [
        (bolt("p/hold", "{ from: lines }"), "`b` holds tuples"),
        (bolt("p/misbehave", "{ from: lines }, { from: b }"), "`b` -> `b` is a cycle"),
        (through_pipeline, "`b` -> `a.split` -> `b` is a cycle"),
    ] {
        let plan = plan(&body);
        assert_eq!(plan.graph.settings.guarantee, Guarantee::AtLeastOnce);
        assert_eq!(plan.why_guarantee, format!("{why}, which rules out exactly-once"));
        refused(&format!("{body}guarantee: exactly-once\n"), "exactly-once", why);
    }
}

#[test]
fn a_lookup_must_match_a_state() {
    let with_state = |key: &str, persist: &str| {
        let (key, persist) = (format!("partition-by: {key}"), format!("partition-persist: {{ {persist} }}"));
        bolt("p/screen", "{ from: orders }") + &pipeline("orders", &[&key, &persist])
    };
    plan(&with_state("user", "state: limits, fields: amount"));
    refused(&with_state("user", "state: limit, fields: amount"), "p/screen", "did you mean `limit`?");
    refused(&with_state("id", "state: limits, fields: amount"), "p/screen", "has the key [id: int] and holds float");
    refused(&with_state("user", "state: limits, fields: id"), "p/screen", "and holds int");
    refused(&with_state("user", "state: limits, fields: amount, sub-key: id"), "p/screen", "holds a map");
}
