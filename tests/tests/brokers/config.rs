//! What needs no server.

use std::net::TcpListener;

use arashi_tests::{Scratch, Signal, Value, json, services::free_port};

use crate::{pipe, run, with};

#[track_caller]
fn refuses(topology: &Value, texts: &[&str]) {
    let ended = Scratch::new().on_yaml("validate", &format!("{topology:#}")).output().exits(2).says(texts);
    let mut messages = ended.stderr.lines().filter(|line| line.starts_with("error"));
    assert!(messages.all(|line| !line.contains("hunter2")), "{ended}");
}

#[test]
fn mistakes_in_a_spout_are_named() {
    let kafka =
        |more| pipe(("kafka", with(json!({ "brokers": "127.0.0.1:1", "topic": "a" }), more)), ("discard", json!({})));
    refuses(&kafka(json!({ "brokers": "sasl://me:hunter2@127.0.0.1:1" })), &["no scheme or user"]);
    refuses(&kafka(json!({ "topic": ["a", "b c"], "start": "2026-01-01" })), &["`topic` must be", "with its zone"]);
    refuses(&kafka(json!({ "sasl": { "mechanism": "gssapi", "user": "u", "password": "hunter2" } })), &["`plain`"]);
    refuses(&kafka(json!({ "metadata": ["ofset"] })), &["did you mean `offset`?"]);
    refuses(&kafka(json!({ "metadata": { "line": "key" } })), &["there is a field `line` already"]);
    refuses(&kafka(json!({ "plugin.library.paths": "x" })), &["has no config key"]);
    let nats =
        |more| pipe(("nats", with(json!({ "servers": "127.0.0.1:1", "stream": "a" }), more)), ("discard", json!({})));
    refuses(&nats(json!({ "servers": "nats://me:hunter2@127.0.0.1:1" })), &["a login goes in `user`"]);
    refuses(&nats(json!({ "stream": "a.b", "subject": "a.>.b" })), &["`stream` must be", "`subject` must be"]);
    refuses(&nats(json!({ "user": "me", "token": "hunter2" })), &["give one login"]);
    refuses(&nats(json!({ "credentials": "hunter2.creds" })), &["not its path"]);
}

#[test]
fn mistakes_in_a_sink_are_named() {
    let kafka =
        |more| pipe(("stdin", json!({})), ("kafka", with(json!({ "brokers": "127.0.0.1:1", "topic": "a" }), more)));
    refuses(&kafka(json!({ "key": "user" })), &["`key` names `user`, but its input has only `line`"]);
    refuses(&kafka(json!({ "timestamp": "line" })), &["of the type timestamp"]);
    let nats =
        |more| pipe(("stdin", json!({})), ("nats", with(json!({ "servers": "127.0.0.1:1", "subject": "a" }), more)));
    refuses(&nats(json!({ "subject": "a.*" })), &["no wildcards"]);
    refuses(&nats(json!({ "headers": { "Nats-Rollup": "line" } })), &["does not begin with `Nats-`"]);
}

fn each_connector(address: &str) -> [(Value, &'static str); 4] {
    let kafka = json!({ "brokers": address, "topic": "a", "sasl": { "mechanism": "plain", "user": "me", "password": "hunter2" } });
    let nats = |more| with(json!({ "servers": address, "user": "me", "password": "hunter2" }), more);
    [
        (pipe(("kafka", kafka.clone()), ("discard", json!({}))), "in: Kafka at "),
        (pipe(("stdin", json!({})), ("kafka", kafka)), "out: Kafka at "),
        (pipe(("nats", nats(json!({ "stream": "a" }))), ("discard", json!({}))), "in: NATS at "),
        (pipe(("stdin", json!({})), ("nats", nats(json!({ "subject": "a" })))), "out: NATS at "),
    ]
}

#[test]
fn a_wrong_address_is_named_in_the_status() {
    let address = format!("127.0.0.1:{}", free_port());
    for (topology, start) in each_connector(&address) {
        let dir = Scratch::new();
        let running = run(&dir, &topology).listen().spawn();
        let status = running.wait_for_status("a reason to wait", |status| !status.waiting().is_empty());
        let waiting = status.waiting();
        assert!(waiting.starts_with(&format!("{start}{address}")) && waiting.contains("refused"), "{waiting}");
        assert!(!(running.kill().stderr + &waiting).contains("hunter2"));
    }
}

/// B13.
#[test]
fn a_server_that_never_answers_does_not_hold_up_the_exit() {
    for index in 0..4 {
        let (dir, silent) = (Scratch::new(), TcpListener::bind("127.0.0.1:0").unwrap());
        let (topology, _) = &each_connector(&silent.local_addr().unwrap().to_string())[index];
        let running = run(&dir, topology).args(["--grace", "100ms"]).spawn();
        silent.set_nonblocking(true).unwrap();
        let _connection = running.wait_for("a connection", || silent.accept().ok());
        let ended = running.stop(Signal::TERM);
        assert!(ended.exit.code().is_some(), "{ended}");
    }
}
