//! What a tenant may deploy.

use arashi_tests::Server;

use super::{DIGITS, deploy, wait_for_count};

#[test]
fn a_refusal_names_its_quota_and_a_kill_makes_room() {
    let server = Server::start();
    let client = server.tenant("a", &["--tasks", "11", "--topologies", "2"]);
    let named = |name: &str| deploy(&client, &DIGITS.replace("ending-in", name), 10).set("name", name).output();
    named("one").succeeds();
    named("two").succeeds();
    named("three").exits(1).says(&["topologies quota of 2"]);
    client.arashi(["rebalance", "one", "counter=4"]).output().exits(1).says(&["needs 7 tasks", "tasks quota is 11"]);
    client.ok(["rebalance", "one", "counter=3"]);

    client.ok(["kill", "two"]);
    named("three").succeeds();
    client.arashi(["activate", "two"]).output().exits(1).says(&["topologies quota"]);
    assert_eq!(client.status("two")["status"], "killed");
}

#[test]
fn a_querys_name_is_unique_within_its_tenant_alone() {
    let server = Server::start();
    let (a, b) = (server.tenant("a", &[]), server.tenant("b", &[]));
    deploy(&a, DIGITS, 10).output().succeeds();
    deploy(&b, DIGITS, 20).output().succeeds();
    let rival = deploy(&a, DIGITS, 30).set("name", "rival");
    rival.output().exits(1).says(&["`digits` already has a query named `ending-in`"]);
    wait_for_count(&a, 10);
    wait_for_count(&b, 20);

    a.ok(["kill", "digits"]);
    rival.output().succeeds();
    wait_for_count(&a, 30);
}
