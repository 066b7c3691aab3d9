//! Topologies after the server has stopped or crashed.

use std::{fs, thread::sleep, time::Duration};

use arashi_tests::{Client, Server, Signal};

use super::{DIGITS, deploy, expect_output, wait_for_count};

const ONE_LINE: &str = r#"
name: ${name}
plugins: { probes: "${fixtures}/probes" }
spouts:
  lines: { use: fixed-batch, config: { fields: { line: text }, rows: [["${line}"]] } }
bolts:
  stumble: { use: probes/stumble, inputs: [{ from: lines, grouping: global }] }
"#;

fn deploy_line(client: &Client, name: &str, line: &str, flags: &[&str]) {
    client.deploy(ONE_LINE).set("name", name).set("line", line).args(flags).output().succeeds();
}

#[test]
fn every_topology_comes_back_in_its_former_status() {
    let server = Server::start();
    let client = server.tenant("a", &[]);
    deploy(&client, DIGITS, 100).output().succeeds();
    deploy_line(&client, "finished", "fine", &[]);
    deploy_line(&client, "halted", "fatal", &[]);
    deploy_line(&client, "inactive", "fine", &["--inactive"]);
    deploy_line(&client, "killed", "fine", &[]);
    client.ok(["kill", "killed"]);
    client.wait_until_it_is("finished", "finished");
    client.wait_until_it_is("halted", "halted");

    for signal in [Signal::KILL, Signal::TERM] {
        server.stop(signal);
        server.start_again();
        for name in ["finished", "halted", "inactive", "killed"] {
            assert_eq!(client.status(name)["status"], name);
        }
        assert!(client.status("halted")["reason"].to_string().contains("stumbled on fatal"));
        client.wait_until_it_is("digits", "active");
        wait_for_count(&client, 100);
    }
}

#[test]
fn a_broken_topology_does_not_keep_the_others_down() {
    let server = Server::start();
    let client = server.tenant("a", &[]);
    deploy(&client, DIGITS, 100).output().succeeds();
    for name in ["bad-record", "bad-revision"] {
        deploy_line(&client, name, "unavailable", &[]);
    }
    server.kill();
    server.dir().write("server/tenants/a/topologies/bad-record/topology.json", "{");
    server.dir().write("server/tenants/a/topologies/bad-revision/revision-1.json", "{");
    server.start_again();

    wait_for_count(&client, 100);
    for name in ["bad-record", "bad-revision"] {
        assert!(client.wait_until_it_is(name, "halted")["reason"].to_string().contains("is damaged"));
        deploy_line(&client, name, "fine", &[]);
        client.wait_until_it_is(name, "finished");
    }
}

#[test]
fn a_crash_during_a_switch_leaves_one_revision_with_its_own_names() {
    let server = Server::start();
    let client = server.tenant("a", &[]);
    let named = |name: &str| deploy(&client, &DIGITS.replace("counter", name), 1_000_000).set("pause", 5);
    named("counter").output().succeeds();
    client.wait_for_status("digits", "some output", |status| status.count("out", "executed") > 0);

    let record = server.dir().path("server/tenants/a/topologies/digits/topology.json");
    let mut name = "counter".to_owned();
    for round in 0..12 {
        let (revision, next) = (client.status("digits")["revision"].clone(), format!("counter{round}"));
        let deploying = named(&next).args(["--rename", &format!("{name}={next}")]).spawn();
        while !deploying.has_exited() && !fs::read_to_string(&record).unwrap().contains("\"next\": {") {
            sleep(Duration::from_micros(200));
        }
        // Spreads the crashes over the steps of the switch.
        sleep(Duration::from_micros(round * round * 300));
        server.crash_and_restart();
        let status = client.wait_until_it_is("digits", "active");
        if status["revision"] != revision {
            name = next;
        }
        status.component(&name);
    }
    client.ok(["deactivate", "digits"]);
    let count = client.rows("digits.jsonl").len() as u64;
    wait_for_count(&client, count);
    expect_output(&client, count);
}

#[test]
fn a_topology_whose_grant_is_taken_away_halts_and_says_so() {
    let server = Server::start();
    let client = server.tenant("a", &[]);
    deploy(&client, DIGITS, 100).output().succeeds();
    let change =
        |flag| server.arashi(["tenant", "update", "a", flag]).args([server.dir().path("a")]).output().succeeds();
    change("--revoke");
    assert!(client.wait_until_it_is("digits", "halted")["reason"].to_string().contains("may not write"));
    change("--allow-write");
    client.ok(["activate", "digits"]);
    wait_for_count(&client, 100);
}

#[test]
fn a_switch_to_the_same_revision_that_was_never_committed_has_not_happened() {
    let server = Server::start();
    let client = server.tenant("a", &[]);
    deploy(&client, DIGITS, 100).output().succeeds();
    server.kill();
    let path = "server/tenants/a/topologies/digits/topology.json";
    let begun = r#""next": { "id": 1, "revision": 1, "status": "inactive", "is_new": false }"#;
    let record = server.dir().read(path).replace(r#""next": null"#, begun);
    assert!(record.contains(begun));
    server.dir().write(path, record);
    server.start_again();
    client.wait_until_it_is("digits", "active");
}
