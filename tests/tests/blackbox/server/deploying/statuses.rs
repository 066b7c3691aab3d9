//! Activating, deactivating and killing.

use std::time::{Duration, Instant};

use arashi_tests::{Client, Server};

use super::{DIGITS, deploy, expect_output, wait_for_count};

#[test]
fn a_topology_deployed_inactive_reads_nothing_until_it_is_activated() {
    let server = Server::start();
    let client = server.tenant("a", &[]);
    let yaml = r#"
name: idle
guarantee: at-least-once
timeout: 200ms
plugins: { probes: "${fixtures}/probes" }
spouts:
  numbers: { use: probes/numbers, config: { count: 1, listens: true, stays-open: true } }
bolts:
  tally: { use: probes/tally, inputs: [{ from: numbers, grouping: global }] }
  out: { use: file, config: { path: out.jsonl }, inputs: [{ from: tally }] }
"#;
    client.deploy(yaml).args(["--inactive"]).output().succeeds();
    // Another topology's progress shows that this one has had its chance.
    deploy(&client, DIGITS, 100).set("pause", 30).output().succeeds();
    wait_for_count(&client, 100);
    assert_eq!(client.status("idle")["status"], "inactive");
    assert!(!client.path("out.jsonl").exists());
    assert!(!client.ok(["logs", "idle"]).contains("heard"));

    assert_eq!(client.json(["activate", "idle"])["status"], "active");
    client.wait_until("the ack", || client.ok(["logs", "idle"]).contains("heard: ack of 0"));
    let status = client.status("idle");
    assert_eq!(status.counts("numbers", ["emitted", "acked", "replayed"]), [1, 1, 0]);
    assert_eq!(client.rows("out.jsonl").ints("total"), [1]);
}

#[test]
fn an_inactive_topology_has_drained_and_still_answers_queries() {
    let server = Server::start();
    let client = server.tenant("a", &[]);
    deploy(&client, DIGITS, 2000).set("pause", 10).output().succeeds();
    client.wait_for_status("digits", "some input", |status| status.count("numbers", "emitted") > 0);

    assert_eq!(client.json(["deactivate", "digits"])["status"], "inactive");
    let read = client.status("digits").count("numbers", "emitted");
    wait_for_count(&client, read);
    expect_output(&client, read);

    client.ok(["activate", "digits"]);
    wait_for_count(&client, 2000);
    expect_output(&client, 2000);
}

#[test]
fn a_kill_keeps_state_unless_it_is_told_not_to() {
    let server = Server::start();
    let client = server.tenant("a", &[]);
    deploy(&client, DIGITS, 100).output().succeeds();
    wait_for_count(&client, 100);

    assert_eq!(client.json(["kill", "digits"])["status"], "killed");
    assert_eq!(client.post("/drpc/ending-in", "7").status, 404);
    client.arashi(["rebalance", "digits", "counter=3"]).output().exits(1).says(&["has been killed"]);
    deploy(&client, DIGITS, 150).output().succeeds();
    wait_for_count(&client, 150);
    assert_eq!(client.status("digits").count("numbers", "emitted"), 50);

    server.arashi(["tenant", "delete", "a"]).output().exits(1).says(&["`digits`", "--delete-state"]);
    assert_eq!(client.json(["kill", "digits", "--delete-state"])["status"], "deleted");
    assert_eq!(client.get("/v1/topologies/digits").status, 404);
    assert_eq!(deploy(&client, DIGITS, 30).args(["--json"]).output().succeeds().json()["revision"], 1);
    wait_for_count(&client, 30);
    client.ok(["kill", "digits", "--delete-state"]);
    server.ok(["tenant", "delete", "a"]);
}

fn deploy_sleeper(client: &Client, call_time: &str) {
    client.write("orders.txt", "print asleep\nsleep 3600000\n");
    let yaml = r#"
name: sleeper
max-attempts: 1000
plugins: { wasi: "${fixtures}/wasi" }
spouts:
  orders: { use: file, config: { path: orders.txt } }
bolts:
  obey: { use: wasi/obey, limits: { call-time: "${call-time}" }, inputs: [{ from: orders }] }
"#;
    client.deploy(yaml).set("call-time", call_time).output().succeeds();
    client.wait_until("the plugin to run", || client.ok(["logs", "sleeper"]).contains("asleep"));
}

#[test]
fn a_kill_does_not_wait_for_a_plugin_that_sleeps_for_an_hour() {
    let server = Server::start();
    let client = server.tenant("a", &[]);
    deploy_sleeper(&client, "1s");
    let status = client.wait_for_status("sleeper", "the call to end", |status| status.count("obey", "restarts") > 0);
    assert!(status.component("obey")["last_restart_reason"].to_string().contains("call time of 1s"), "{status:?}");

    let asked = Instant::now();
    assert_eq!(client.json(["kill", "sleeper"])["status"], "killed");
    assert!(asked.elapsed() < Duration::from_secs(30));
}

#[test]
fn a_kill_cuts_short_a_drain_that_is_under_way() {
    let server = Server::start();
    let client = server.tenant("a", &[]);
    deploy_sleeper(&client, "1m");
    let deactivating = client.arashi(["deactivate", "sleeper", "--grace", "10m"]).spawn();
    client.wait_until_it_is("sleeper", "draining");
    assert_eq!(client.json(["kill", "sleeper"])["status"], "killed");
    deactivating.wait().succeeds();
}

#[test]
fn a_plugin_that_spins_is_stopped_when_the_grace_is_over() {
    let server = Server::start();
    let client = server.tenant("a", &[]);
    let yaml = r#"
name: spinner
plugins: { faulty: "${plugins}/faulty" }
spouts:
  lines: { use: fixed-batch, config: { fields: { line: text }, rows: [[boom]] } }
bolts:
  spin: { use: faulty/misbehave, config: { when: boom, action: spin }, limits: { call-time: 1m }, inputs: [{ from: lines }] }
"#;
    client.deploy(yaml).output().succeeds();
    client.wait_for_status("spinner", "the line", |status| status.count("lines", "emitted") == 1);
    assert_eq!(client.json(["kill", "spinner", "--grace", "100ms"])["status"], "killed");
    assert!(client.ok(["logs", "spinner"]).contains("stopped before it had drained"));
}

#[test]
fn a_long_drain_does_not_keep_a_grant_in_use() {
    let server = Server::start();
    let client = server.tenant("a", &[]);
    deploy_sleeper(&client, "1m");
    let deactivating = client.arashi(["deactivate", "sleeper", "--grace", "10m"]).spawn();
    client.wait_until_it_is("sleeper", "draining");
    server.arashi(["tenant", "update", "a", "--revoke"]).args([server.path("a")]).output().succeeds();
    assert_eq!(client.status("sleeper")["status"], "inactive");
    deactivating.wait().succeeds();
}
