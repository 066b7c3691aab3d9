//! The `nats` sink.

use std::time::{Duration, Instant};

use arashi_tests::{Scratch, Signal, Value, json, services::Nats};
use async_nats::jetstream::stream::Config;

use crate::{numbers, pipe, run, with};

fn writing(nats: &Nats, input: Value, more: Value) -> Value {
    let config = json!({ "servers": nats.address(), "subject": "s", "format": "lines" });
    pipe(("file", with(json!({ "path": "in" }), input)), ("nats", with(config, more)))
}

/// B12, and values that look like subjects or headers.
#[test]
#[ignore = "needs nats-server"]
fn a_row_that_cannot_be_a_message_is_a_dead_letter_alone() {
    let (nats, dir) = (Nats::start(), Scratch::new());
    nats.create_stream("s", Config { max_message_size: 10_000, ..Config::default() });
    let rows = [
        json!({ "body": "first", "to": "a", "extra": { "trace": "1", "Nats-Msg-Id": "same" } }),
        json!({ "body": "x".repeat(20_000), "to": "a" }),
        json!({ "body": "y".repeat(2 << 20), "to": "a" }),
        json!({ "body": "subject", "to": "a.>" }),
        json!({ "body": "command", "to": "a 0\r\nPUB s" }),
        json!({ "body": "order", "to": "a", "extra": { "nats-rollup": "all" } }),
        json!({ "body": "lines", "to": "a", "extra": { "trace": "1\r\nNats-Rollup: all" } }),
        json!({ "body": "last", "to": "b", "extra": { "trace": "2", "Nats-Msg-Id": "same" } }),
    ];
    dir.write("in", rows.map(|row| format!("{row}\n")).concat());
    let input = json!({ "format": "jsonl", "fields": { "body": "text", "to": "text", "extra": "json?" } });
    run(&dir, &writing(&nats, input, json!({ "subject-suffix": "to", "headers": "extra" }))).output().exits(3);
    let messages = nats.read("s");
    let shown = messages
        .iter()
        .map(|it| format!("{} {:?} {}", it.subject, it.payload, it.headers.as_ref().unwrap().get("trace").unwrap()));
    assert_eq!(shown.collect::<Vec<_>>(), [r#"s.a b"first" 1"#, r#"s.b b"last" 2"#]);
    assert_eq!(dir.dead_letters().len(), 6);
}

#[test]
#[ignore = "needs nats-server"]
fn topologies_of_one_name_keep_apart() {
    let nats = Nats::start();
    nats.create_stream("s", Config::default());
    for range in [0..10, 10..20] {
        let dir = Scratch::new();
        dir.write("in", numbers(range).join("\n"));
        run(&dir, &writing(&nats, json!({}), json!({}))).durable().output().succeeds();
    }
    assert_eq!(nats.values("s"), numbers(0..20));
}

#[test]
#[ignore = "needs nats-server"]
fn a_short_duplicate_window_is_refused_and_outlasting_one_is_told() {
    const WINDOW: Duration = Duration::from_millis(500);
    let (nats, dir) = (Nats::start(), Scratch::new());
    nats.create_stream("s", Config { duplicate_window: WINDOW, ..Config::default() });
    dir.write("in", "a\n");
    run(&dir, &writing(&nats, json!({}), json!({}))).output().exits(1).says(&["drops repeats for only 500ms"]);

    let topology = writing(&nats, json!({ "follow": true }), json!({ "min-duplicate-window": "500ms" }));
    let invocation = run(&dir, &topology).durable().listen();
    let running = invocation.spawn();
    running.wait_for_count("out", "executed", 1);
    nats.stop();
    dir.append("in", "b\n");
    running.wait_for_log("waiting: NATS at");
    let down_since = Instant::now();
    running.wait_until("the window to pass", || down_since.elapsed() > WINDOW);
    running.kill();
    nats.start_again();
    let running = invocation.spawn();
    running.wait_for_log("longer than the stream's duplicate window of 500ms");
    running.stop(Signal::TERM).succeeds();
}

/// B12.
#[test]
#[ignore = "needs nats-server"]
fn a_full_stream_is_waited_for() {
    let (nats, dir) = (Nats::start(), Scratch::new());
    let discard = async_nats::jetstream::stream::DiscardPolicy::New;
    nats.create_stream("s", Config { max_messages: 60, discard, ..Config::default() });
    dir.write("in", numbers(0..100).join("\n"));
    let running = run(&dir, &writing(&nats, json!({}), json!({}))).spawn();
    running.wait_for_log("maximum messages exceeded");
    nats.with(async |context| {
        let config = context.get_stream("s").await?.cached_info().config.clone();
        Ok(context.update_stream(Config { max_messages: -1, ..config }).await?)
    });
    running.wait().succeeds();
    assert_eq!(arashi_tests::sorted(nats.values("s")), arashi_tests::sorted(numbers(0..100)));
}
