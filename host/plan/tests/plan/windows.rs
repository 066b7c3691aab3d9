//! Event time and windows, on bolts and in pipelines.

use arashi_model::step::{Extent, Measure, Step, WindowSpec};
use arashi_plan::{Plan, Recipe};

use crate::{SINK, assert_edges, node, pipeline, plan, refused};

const TIMED: &str = "  timed: { use: p/orders, event-time: { field: at, lateness: 5s } }\n";
const LATE: &str = "  late: { use: stdout, inputs: { from: a, stream: late } }\n";

fn bolt(window: &str, from: &str) -> String {
    let input = format!("{{ from: {from}, grouping: fields, by: user }}");
    format!("bolts:\n  a: {{ use: p/spread, parallelism: 2, window: {{ {window} }}, inputs: {input} }}\n")
}

fn window(plan: &Plan, name: &str) -> WindowSpec {
    let Recipe::Step(Step::Window { window, .. }) = node(plan, name).body else { panic!("`{name}` is no window") };
    window
}

#[test]
fn a_window_goes_by_count_or_by_the_clock_that_the_file_has() {
    let sliding = |length, slide| Extent::Sliding { length, slide };
    for (body, measure, extent) in [
        (bolt("length: 5, slide: 2", "orders"), Measure::Count, sliding(5, 2)),
        (bolt("length: 2s", "orders"), Measure::ProcessingTime, sliding(2_000_000, 2_000_000)),
        (TIMED.to_owned() + &bolt("length: 20ms, slide: 10ms", "timed"), Measure::EventTime, sliding(20_000, 10_000)),
        (
            TIMED.to_owned() + &bolt("gap: 1ms, time: processing", "timed"),
            Measure::ProcessingTime,
            Extent::Session { gap: 1000 },
        ),
    ] {
        assert_eq!(window(&plan(&body), "a"), WindowSpec { measure, extent });
    }
}

#[test]
fn a_window_that_cannot_work_is_refused() {
    refused(&bolt("length: 5s, slide: 2", "orders"), "2 }", "different units");
    refused(&bolt("length: 1s, slide: 2s", "orders"), "window", "the slide is longer");
    refused(&bolt("length: 1s, gap: 2s", "orders"), "window", "either a `length` or a `gap`");
    refused(&bolt("gap: 3", "orders"), "window", "cannot be a number of tuples");
    refused(&bolt("length: 3, time: event", "orders"), "event", "has no clock");
    refused(&bolt("length: 1s, time: event", "orders"), "window", "tuples from `orders` have none");
    refused(&(TIMED.to_owned() + &bolt("length: 1s", "orders")), "window", "write `time: processing`");
    refused(&(bolt("length: 1s", "orders") + LATE), "late }", "only a window by event time has one");
    refused(&bolt("length: 1s", "orders").replace("spread", "greet"), "window", "takes tuples, not windows");
    refused("bolts:\n  a: { use: p/spread, inputs: { from: orders } }\n", "a:", "has no `window`");
    refused(&(TIMED.replace("field: at", "field: id") + &bolt("length: 1s", "timed")), "id", "must be a timestamp");
    refused(&pipeline("orders", &["window: { length: 3 }"]), "window", "no step uses this window");
    refused(&pipeline("orders", &["window: { length: 3 }", "distinct: id"]), "distinct", "cannot follow the window");
}

#[test]
fn late_tuples_keep_their_fields_if_anything_reads_them() {
    let body = TIMED.to_owned() + &bolt("length: 1s", "timed");
    assert_edges(&body, &["a*2 <- timed Fields(user) [amount]"]);
    assert!(plan(&body).notes.iter().any(|note| note.contains("late tuples are only counted")));
    assert_edges(
        &(body + LATE),
        &["a*2 <- timed Fields(user) [id user amount at note]", "late*1 <- a/late Shuffle [id user amount at note]"],
    );
}

#[test]
fn a_pipeline_stamps_at_the_sender_and_offers_its_late_stream() {
    let steps = ["event-time: { field: at }", "window: { length: 1m }", "group-by: user", "aggregate: { use: count }"];
    let body = pipeline("orders", &steps) + SINK;
    assert_edges(
        &body,
        &[
            "out*1 <- a.window Shuffle [user window_start window_end count]",
            "a.event-time*1 <- orders Forward [user at]",
            "a.window*4 <- a.event-time Fields(user) [user]",
        ],
    );
    assert_eq!(node(&plan(&(body + LATE)), "late").inputs[0].fields.len(), 5);
}

#[test]
fn a_second_window_needs_a_name_and_can_rank_the_first() {
    let top = "aggregate: { use: top, n: 3, fields: count }";
    let steps =
        |second| ["group-by: user", "window: { length: 1m, slide: 10s }", "aggregate: { use: count }", second, top];
    let body = |second| TIMED.to_owned() + &pipeline("timed", &steps(second)) + SINK;
    refused(&body("window: { length: 10s }"), "aggregate: { use: top", "both named `a.window`");
    let named = body("{ window: { length: 10s }, name: ranks }");
    assert_edges(
        &named,
        &[
            "out*1 <- a.ranks Shuffle [window_start window_end user count]",
            "a.window*4 <- timed Fields(user) [user]",
            "a.ranks*1 <- a.window Global [user count]",
        ],
    );
    refused(&(named.clone() + LATE), "late }", "`from: PIPELINE.STEP`");
    plan(&(named + &LATE.replace("from: a", "from: a.ranks")));
}

#[test]
fn what_is_read_downstream_does_not_change_how_windows_are_stored() {
    let sides = "  other: { from: timed, steps: [{ project: [user, id] }, { rename: { id: earlier } }] }\n";
    for content in ["join: { with: other, by: user }", "aggregate: { use: p/median }", "flat-map: { use: p/spread }"] {
        let body = TIMED.to_owned() + &pipeline("timed", &["window: { length: 1m, slide: 1s }", content]) + sides;
        let stored = |readers: &str| node(&plan(&(body.clone() + readers)), "a.window").keyed.clone();
        assert_eq!(stored(""), stored(&format!("{SINK}{LATE}")));
    }
}

#[test]
fn only_a_window_by_event_time_gives_its_rows_one() {
    let steps = ["window: { length: 2 }", "aggregate: { use: count }", "project: count"];
    let second = ["{ window: { length: 1m }, name: minutes }", "aggregate: { use: sum, fields: count }"];
    let body = TIMED.to_owned() + &pipeline("timed", &[&steps[..], &second].concat()) + SINK;
    refused(&body, "window: { length: 1m", "have none");
    plan(&body.replace("length: 1m", "length: 1m, time: processing"));
}

#[test]
fn a_join_needs_a_window_under_at_least_once() {
    let other = "  other: { from: orders, steps: [{ project: user }] }\nguarantee: at-least-once\n";
    let join = "join: { with: other, by: user }";
    refused(&(pipeline("orders", &[join]) + other), "join", "would miss its match");
    plan(&(pipeline("orders", &["window: { length: 1m }", join]) + other));
}
