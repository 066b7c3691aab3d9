//! The measurements that need event time, state, a crash or a backlog to show anything.

use arashi_tests::*;

use crate::exposition::Exposition;

const WINDOWED: &str = r#"
name: windowed
spouts:
  payments:
    use: file
    config: { path: payments.jsonl, follow: true, format: jsonl, fields: { at: timestamp, card: text } }
    event-time: { field: at, lateness: 10s }
pipelines:
  spending: { from: payments, steps: [{ group-by: [card] }, { window: { length: 1h } }, { aggregate: { use: count, as: n } }] }
"#;

const WEARING_OUT: &str = r#"
name: worn
plugins: { probes: "${fixtures}/probes" }
spouts: { numbers: { use: probes/numbers, config: { count: 100, rows-per-call: 10, panic-in-call: 3 } } }
bolts: { out: { use: discard, inputs: [{ from: numbers }] } }
"#;

const STUCK: &str = r#"
name: stuck
plugins: { faulty: "${plugins}/faulty" }
spouts: { lines: { use: file, config: { path: lines.txt } } }
bolts:
  check: { use: faulty/misbehave, limits: { call-time: 10m }, config: { when: "${first}", action: spin }, inputs: [{ from: lines }] }
"#;

/// The spout stops at `max-pending`, long before the queue is full.
const FEW_PENDING: &str = r#"
name: pending
guarantee: at-least-once
max-pending: 1
plugins: { probes: "${fixtures}/probes" }
spouts: { lines: { use: file, config: { path: lines.txt } } }
bolts: { out: { use: probes/slow-sink, config: { micros: 20000 }, inputs: [{ from: lines }] } }
"#;

#[test]
fn late_tuples_the_watermark_and_state_are_true() {
    let server = Server::start();
    let client = server.tenant("a", &[]);
    let payment = |second: u32, card: u32| json!({ "at": format!("1970-01-01T00:00:{second:02}Z"), "card": format!("{card:0500}") });
    client.write("payments.jsonl", lines((0..1000).map(|card| payment(50, card))));
    client.deploy(WINDOWED).output().succeeds();
    let acked = |rows| {
        client.wait_for("commits", || {
            Some(Exposition::of(&client)).filter(|it| it.sum("tuples_acked_total", &[]) == rows)
        })
    };
    let watermarks = || {
        let metrics = client.get("/v1/topologies/windowed/metrics").json();
        Vec::from_iter(metrics["components"].as_array().unwrap().iter().map(|it| it["watermark"].clone()))
    };
    client.wait_until("the watermark", || watermarks().iter().all(|it| it == "1970-01-01T00:00:40Z"));
    assert_eq!(acked(1000.0).sum("tuples_late_total", &[]), 0.0);

    client.append("payments.jsonl", lines([39, 41, 5].map(|second| payment(second, 0))));
    let (text, spout) = (acked(1003.0), &[("component", "payments")]);
    assert_eq!(text.sum("tuples_late_total", &[]), 2.0);
    assert_eq!(text.sum("task_watermark_timestamp_seconds", spout), 40.0);
    assert_eq!(text.sum("task_state_bytes", spout), 0.0);
    // The keys alone have 500,000 bytes.
    let state_bytes = text.sum("task_state_bytes", &[]);
    assert!((500e3..8e6).contains(&state_bytes), "{state_bytes}");
    client.wait_until("no lag", || Exposition::of(&client).sum("source_lag_bytes", spout) == 0.0);
}

#[test]
fn restarts_are_true() {
    let server = Server::start();
    server.deploy(WEARING_OUT).output().succeeds();
    server.wait_until_it_is("worn", "finished");
    // Each instance gives 20 numbers, and the fifth finds the end.
    let text = Exposition::of(&server);
    assert_eq!(["numbers", "out"].map(|it| text.sum("task_restarts_total", &[("component", it)])), [4.0, 0.0]);
}

#[test]
fn the_queue_and_the_lag_in_front_of_a_stuck_bolt_are_true() {
    const LINES: f64 = 6000.0;
    let server = Server::start();
    let (client, line) = (server.tenant("a", &[]), "x".repeat(999));
    client.write("lines.txt", lines(std::iter::repeat_n(&line, LINES as usize)));
    client.deploy(STUCK).set("first", &line).output().succeeds();
    let text = client.wait_for("a full queue", || {
        Some(Exposition::of(&client)).filter(|it| it.sum("task_blocked_seconds_total", &[("component", "lines")]) > 0.5)
    });
    let emitted = text.sum("tuples_emitted_total", &[]);
    assert!(emitted < LINES);
    assert_eq!(text.sum("source_lag_bytes", &[]), (LINES - emitted) * 1000.0);
    let queued = text.sum("task_queue_bytes", &[("component", "check")]);
    // The bolt has taken the first line.
    let waiting = (emitted - 1.0) * 999.0;
    assert!(waiting > 0.0 && (waiting..waiting * 1.5).contains(&queued), "{queued} bytes of {emitted} lines");
}

#[test]
fn the_lag_of_a_followed_file_grows_while_its_spout_is_held_back() {
    let server = Server::start();
    let (client, line) = (server.tenant("a", &[]), "x".repeat(999));
    let thousands = |count: usize| lines(std::iter::repeat_n(&line, count * 1000));
    client.write("lines.txt", thousands(6));
    client.deploy(&STUCK.replace("lines.txt", "lines.txt, follow: true")).set("first", &line).output().succeeds();
    let blocked = || Exposition::of(&client).sum("task_blocked_seconds_total", &[("component", "lines")]);
    client.wait_until("a full queue", || blocked() > 0.5);
    client.append("lines.txt", thousands(3));
    client.wait_until("the new lag", || {
        let text = Exposition::of(&client);
        text.sum("source_lag_bytes", &[]) == (9000.0 - text.sum("tuples_emitted_total", &[])) * 1000.0
    });
}

#[test]
fn a_spout_that_awaits_a_replay_is_idle() {
    let yaml = STUCK.replace("action: spin", "action: fail") + "guarantee: at-least-once";
    let server = Server::start();
    let client = server.tenant("a", &[]);
    client.write("lines.txt", "boom\n");
    client.deploy(&yaml).set("first", "boom").output().succeeds();
    server.wait_until("the dead letter", || Exposition::of(&client).sum("dead_letters_total", &[]) == 1.0);
    let text = Exposition::of(&client);
    assert!(text.sum("tuples_replayed_total", &[]) > 0.0);
    assert_eq!(text.sum("task_waiting_seconds_total", &[("component", "lines")]), 0.0);
}

#[test]
fn a_spout_at_max_pending_is_blocked_and_the_slow_sink_is_the_bottleneck() {
    let server = Server::start();
    let client = server.tenant("a", &[]);
    client.write("lines.txt", lines(0..100_000));
    client.deploy(FEW_PENDING).output().succeeds();
    let seconds =
        |text: &Exposition, phase: &str| text.sum(&format!("task_{phase}_seconds_total"), &[("component", "lines")]);
    let text = client.wait_for("the spout to be held up", || {
        Some(Exposition::of(&client)).filter(|it| seconds(it, "blocked") + seconds(it, "waiting") > 1.0)
    });
    assert_eq!(seconds(&text, "waiting"), 0.0);
    client.wait_until("a bottleneck", || client.get("/v1/topologies/pending/metrics").json()["bottleneck"] == "out");
}
