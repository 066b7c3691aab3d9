//! The `nats` spout.

use arashi_tests::{Scratch, Signal, Value, json, services::Nats};
use async_nats::{
    HeaderMap,
    jetstream::stream::{Config, RetentionPolicy},
};

use crate::{numbers, pipe, run, with};

fn start() -> (Nats, Scratch) {
    let nats = Nats::start();
    nats.create_stream("s", Config::default());
    (nats, Scratch::new())
}

fn reading(nats: &Nats, more: Value) -> Value {
    let config = json!({ "servers": format!("nats://{}", nats.address()), "stream": "s", "follow": false });
    pipe(("nats", with(config, more)), ("stdout", json!({})))
}

fn write(nats: &Nats, subject: &str, range: std::ops::Range<u32>) {
    nats.write(range.map(|number| (subject, number.to_string())));
}

fn purge_before(nats: &Nats, sequence: u64) {
    nats.with(async |context| Ok(context.get_stream("s").await?.purge().sequence(sequence).await.map(drop)?));
}

#[test]
#[ignore = "needs nats-server"]
fn it_resumes_by_sequence_past_what_is_filtered_or_deleted() {
    let (nats, dir) = start();
    let invocation =
        run(&dir, &reading(&nats, json!({ "subject": ["s.a", "s.b.*"], "metadata": ["sequence"] }))).durable();
    assert!(invocation.output().succeeds().stdout.is_empty());
    [("s.a", 1..3), ("s.other", 3..5), ("s.b.c", 5..7), ("s.other", 7..9)]
        .into_iter()
        .for_each(|(to, it)| write(&nats, to, it));
    nats.with(async |context| Ok(context.get_stream("s").await?.delete_message(5).await?));
    assert_eq!(invocation.output().succeeds().rows().ints("sequence"), [1, 2, 6]);
    // Nothing of this was for it, and it knows that.
    purge_before(&nats, 9);
    write(&nats, "s.a", 9..11);
    assert_eq!(invocation.output().succeeds().rows().texts("line"), ["9", "10"]);
}

/// B31.
#[test]
#[ignore = "needs nats-server"]
fn metadata_becomes_fields_and_a_bad_message_is_a_dead_letter_alone() {
    let (nats, dir) = start();
    nats.with(async |context| {
        let mut headers = HeaderMap::new();
        [("b", "1"), ("a", "2"), ("b", "3")].into_iter().for_each(|(name, value)| headers.append(name, value));
        Ok(context.publish_with_headers("s.x", headers, r#"{"n":1}"#.into()).await?.await?)
    });
    nats.write([("s", r#"{"n":null}"#.to_owned()), ("s", r#"{"n":3}"#.to_owned())]);
    let metadata = json!({ "to": "subject", "all": "headers", "a": "header:a" });
    let config = json!({ "format": "jsonl", "fields": { "n": "int" }, "metadata": metadata });
    let expected = [
        json!({ "n": 1, "to": "s.x", "all": { "a": "2", "b": ["1", "3"] }, "a": "2" }),
        json!({ "n": 3, "to": "s", "all": {}, "a": null }),
    ];
    assert_eq!(run(&dir, &reading(&nats, config)).output().exits(3).rows()[..], expected);
    assert_eq!(dir.dead_letters()[0]["origin"], json!({ "component": "in", "partition": "s", "place": "sequence 2" }));
}

#[test]
#[ignore = "needs nats-server"]
fn it_starts_at_the_latest_once_or_at_a_time() {
    let (nats, dir) = start();
    write(&nats, "s", 0..5);
    let invocation =
        run(&dir, &reading(&nats, json!({ "start": "latest", "follow": true, "metadata": ["timestamp"] })));
    let running = invocation.clone().durable().listen().spawn();
    running.wait_for_status("the first commit", |status| status.commits() > 0);
    running.kill();
    write(&nats, "s", 5..10);
    let running = invocation.durable().spawn();
    running.wait_for_rows(5);
    nats.stop();
    nats.start_again();
    write(&nats, "s", 10..15);
    running.wait_for_rows(10);
    let rows = running.stop(Signal::TERM).succeeds().rows();
    assert_eq!(rows.texts("line"), numbers(5..15));
    for (start, expected) in [(rows[5]["timestamp"].clone(), 10..15), (json!("2200-01-01T00:00:00Z"), 0..0)] {
        let ended = run(&dir, &reading(&nats, json!({ "start": start }))).output().succeeds();
        assert_eq!(ended.rows().texts("line"), numbers(expected));
    }
}

#[test]
#[ignore = "needs nats-server"]
fn messages_that_are_gone_are_never_skipped_silently() {
    let (nats, dir) = start();
    let read = |more| run(&dir, &reading(&nats, more)).durable().output();
    write(&nats, "s", 1..11);
    read(json!({})).succeeds();
    write(&nats, "s", 11..31);
    purge_before(&nats, 25);
    read(json!({})).exits(1).says(&["s: sequences 11 to 24 were removed", "`if-lost: skip`"]);
    assert_eq!(read(json!({ "if-lost": "skip" })).exits(3).rows().texts("line"), numbers(25..31));

    nats.with(async |context| Ok(context.delete_stream("s").await?));
    nats.create_stream("s", Config::default());
    write(&nats, "s", 1..3);
    read(json!({})).exits(1).says(&["made anew"]);
    assert_eq!(read(json!({ "if-lost": "skip" })).exits(3).rows().texts("line"), numbers(1..3));
}

#[test]
#[ignore = "needs nats-server"]
fn retention_that_overtakes_a_slow_spout_halts_it() {
    let (nats, dir) = start();
    nats.write((0..400).map(|_| ("s", "x".repeat(100_000))));
    let mut topology = reading(&nats, json!({ "follow": true, "prefetch": "1MiB" }));
    (topology["queue-size"], topology["guarantee"]) = (json!("1MiB"), json!("at-least-once"));
    let gate = dir.pipe("gate");
    let running = run(&dir, &topology).listen().in_shell(r#"exec "$@" > >(read -r _ <gate; cat >/dev/null)"#).spawn();
    running.wait_for_count("in", "emitted", 1);
    purge_before(&nats, 390);
    std::io::Write::write_all(&mut &gate, b"\n").unwrap();
    running.wait().exits(1).says(&["to 389 were removed"]);
}

#[test]
#[ignore = "needs nats-server"]
fn a_stream_that_cannot_be_read_again_is_refused() {
    let nats = Nats::start();
    nats.create_stream("s", Config { retention: RetentionPolicy::Interest, ..Config::default() });
    run(&Scratch::new(), &reading(&nats, json!({}))).output().exits(1).says(&["whose retention is `limits`"]);
}
