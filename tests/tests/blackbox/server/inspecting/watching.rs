//! Logs and taps.

use std::net::TcpStream;

use arashi_tests::*;

use super::{super::wire, STUMBLING, SUMS, add_line, rows, stumbling};

#[test]
fn a_log_outlives_upgrades_and_halts_and_has_no_secrets() {
    let server = Server::start();
    let acme = stumbling(&server, "invalid hunter2\n");
    let log = |filter: &str| rows(&acme, &format!("stumbling/logs?{filter}")).texts("message").join("\n");
    acme.wait_until("the complaint", || log("component=risky").contains("stumbled on invalid [secret]"));
    acme.ok(["rebalance", "stumbling", "out=1"]);
    add_line(&acme, "fatal hunter2");
    acme.wait_until_it_is("stumbling", "halted");
    acme.wait_until("the halt", || log("level=error").contains("stumbled on fatal [secret]"));

    assert!(log("").contains("stumbled on invalid") && !log("").contains("hunter2"));
    assert!(rows(&acme, "stumbling/logs?level=error").texts("level").iter().all(|level| level == "error"));
    assert_eq!(log("component=risk"), "");
    assert_eq!(rows(&acme, "stumbling/logs?limit=1").last(), rows(&acme, "stumbling/logs").last());
    assert!(!server.process().stderr().contains("hunter2"));

    let mut following = wire::begin(&acme, "GET /v1/topologies/stumbling/logs?follow=true&limit=0", "");
    assert_eq!(wire::status(&mut following), 200);
    acme.ok(["kill", "stumbling", "--delete-state"]);
    assert!(wire::rest(following).contains("killed"));
    acme.write("in.txt", "");
    acme.deploy(STUMBLING).output().succeeds();
    assert!(!log("").contains("stumbled"));
}

#[test]
fn a_flooded_log_keeps_its_latest_lines_within_its_size() {
    const FLOOD: &str = "name: flood
plugins: { hostile: '${fixtures}/hostile' }
spouts:
  lines: { use: file, config: { path: in.txt } }
bolts:
  loud: { use: hostile/offend, config: { how: flood-logs }, inputs: [{ from: lines, grouping: fields, by: [line] }] }
";
    let server = Server::start();
    let acme = server.tenant("acme", &[]);
    acme.write("in.txt", "one\n");
    acme.deploy(FLOOD).output().succeeds();
    acme.wait_for_status("flood", "the flood", |status| status.count("loud", "log_lines_left_out") > 0);
    let bytes: usize = rows(&acme, "flood/logs").texts("message").iter().map(String::len).sum();
    assert!((200 << 10..=256 << 10).contains(&bytes), "{bytes}");
}

#[test]
fn a_tap_follows_its_topology_from_one_run_to_the_next() {
    let server = Server::start();
    server.deploy(SUMS).output().succeeds();
    let tap = server.arashi("tap sums bucket --rate 50 --json".split(' ')).spawn();
    let wait_for_release = |release: i64| {
        tap.wait_until("the release", || tap.rows().iter().any(|row| row["values"]["release"] == release));
    };
    wait_for_release(1);
    server.deploy(SUMS).set("release", 2).output().succeeds();
    wait_for_release(2);
    server.ok(["deactivate", "sums"]);
    wire::assert_answer(&server.get("/v1/topologies/sums/tap?component=bucket"), 409, "is inactive");
    server.deploy(SUMS).set("release", 3).output().succeeds();
    wait_for_release(3);

    server.arashi(["secret", "set", "pin"]).feed("3").succeeds();
    let masked = rows(&server, "sums/tap?component=bucket&limit=2");
    assert!(masked.len() == 2 && masked[0]["values"]["release"] == "[secret]", "{masked:?}");

    wire::assert_answer(&server.get("/v1/topologies/sums/tap?component=pail"), 400, "choose from `numbers`");
    wire::assert_answer(&server.get("/v1/topologies/sums/tap?component=bucket&stream=x"), 400, "no stream `x`");
    wire::assert_answer(&server.get("/v1/topologies/sums/tap?component=bucket&rate=0"), 400, "from 1 to 1000");
    server.ok(["kill", "sums"]);
    tap.wait().exits(1).says(&["is killed"]);
}

#[test]
fn a_stream_ends_with_its_client_or_its_token() {
    let server = Server::start();
    let acme = stumbling(&server, "");
    let reader = acme.with_token(acme.ok(["token", "create", "reader", "--role", "read"]).trim());
    let open = |path: &str| -> TcpStream {
        let mut stream = wire::begin(&reader, &format!("GET /v1/topologies/stumbling/{path}"), "");
        assert_eq!(wire::status(&mut stream), 200);
        stream
    };
    let mut idle: Vec<_> = (0..8).flat_map(|_| [open("logs?follow=true"), open("tap?component=lines")]).collect();
    wire::assert_answer(&acme.get("/v1/topologies/stumbling/logs"), 429, "16 streams");
    idle.truncate(2);
    acme.wait_until("the places to be free", || acme.get("/v1/topologies/stumbling/logs").status == 200);
    acme.ok(["token", "revoke", "reader"]);
    assert!(idle.into_iter().all(|stream| wire::rest(stream).contains(r#"{"error":"the token was revoked"#)));
}
