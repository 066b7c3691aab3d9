//! Revisions: upgrades, dry runs, rollbacks and rebalances.

use arashi_tests::Server;
use serde_json::{Value, json};

use super::{DIGITS, deploy, expect_output, wait_for_count};

#[test]
fn upgrades_rebalances_and_rollbacks_lose_and_repeat_nothing() {
    let server = Server::start();
    let client = server.tenant("a", &[]);
    let wait_for_more = || client.wait_for_status("digits", "more input", |status| status.count("out", "executed") > 0);
    let release = |release| deploy(&client, DIGITS, 1_000_000).set("pause", 5).set("release", release);
    release(1).output().succeeds();
    wait_for_more();
    let upgrade = release(2).args(["--json"]).output().succeeds().json();
    assert_eq!([&upgrade["previous_revision"], &upgrade["revision"]], [1, 2]);
    assert!(upgrade["paused_ms"].is_u64(), "{upgrade}");
    wait_for_more();
    client.ok(["rebalance", "digits", "counter=7"]);
    assert_eq!(wait_for_more().count("counter", "tasks"), 7);
    assert_eq!(client.json(["rollback", "digits"])["revision"], 2);
    assert_eq!(wait_for_more().count("counter", "tasks"), 2);
    assert_eq!(client.json(["rollback", "digits"])["revision"], 1);
    wait_for_more();
    client.arashi(["rollback", "digits"]).output().exits(1).says(&["no earlier revision"]);
    client.arashi(["rollback", "digits", "--to", "9"]).output().exits(1).says(&["no revision 9", "1, 2, 3"]);
    client.arashi(["rebalance", "digits", "conter=3"]).output().exits(2).says(&["conter"]);

    client.ok(["deactivate", "digits"]);
    let mut releases = client.rows("digits.jsonl").ints("release");
    wait_for_count(&client, releases.len() as u64);
    expect_output(&client, releases.len() as u64);
    releases.dedup();
    assert_eq!(releases, [1, 2, 1]);
    assert_eq!(client.json(["rebalance", "digits", "counter=3"])["status"], "inactive");
}

#[test]
fn a_dry_run_shows_the_change_and_makes_none() {
    let server = Server::start();
    let client = server.tenant("a", &[]);
    deploy(&client, DIGITS, 10).args(["--dry-run"]).output().succeeds();
    assert_eq!(client.get("/v1/topologies/digits").status, 404);
    deploy(&client, DIGITS, 10).output().succeeds();

    let changed = DIGITS.replace("parallelism: 2", "parallelism: 4").replace(
        "bolts:",
        "max-attempts: 5\nbolts:\n  all: { use: probes/tally, inputs: [{ from: numbers, grouping: global }] }",
    );
    let answer = deploy(&client, &changed, 20).args(["--dry-run", "--json"]).output().succeeds().json();
    let change =
        |kind: &str, name: &str, from: Value, to: &str| json!({ "kind": kind, "name": name, "from": from, "to": to });
    let expected = [
        change("setting", "max-attempts", "3".into(), "5"),
        change("component", "all", Value::Null, "probes/tally"),
        change("config", "numbers.count", "10".into(), "20"),
        change("wiring", "numbers:default -> all", Value::Null, "global"),
        change("parallelism", "all", Value::Null, "1"),
        change("parallelism", "counter", "2".into(), "4"),
        change("state", "all/total", Value::Null, "int (version 1) under the key ()"),
    ];
    assert_eq!(answer["changes"], json!(expected));
    assert_eq!(client.status("digits")["revision"], 1);
    wait_for_count(&client, 10);
}

#[test]
fn the_old_revision_goes_on_if_the_new_one_cannot_start() {
    let server = Server::start();
    let client = server.tenant("a", &[]);
    deploy(&client, DIGITS, 3000).set("pause", 10).output().succeeds();
    client.wait_for_status("digits", "some output", |status| status.count("out", "executed") > 0);

    // A bolt is tried out beforehand. A sink is not opened until the old revision has stopped.
    let bad_bolt = DIGITS.replace("plugins: {", r#"plugins: { hostile: "${fixtures}/hostile","#).replace(
        "bolts:",
        "bolts:\n  bad: { use: hostile/offend, config: { how: spin-in-open }, limits: { call-time: 300ms }, \
         inputs: [{ from: numbers, grouping: fields, by: [line] }] }",
    );
    deploy(&client, &bad_bolt, 3000).output().exits(1).says(&["current one stays", "bad", "call time"]);
    std::fs::create_dir(client.path("folder")).unwrap();
    let bad_sink =
        DIGITS.replace("bolts:", "bolts:\n  bad: { use: file, config: { path: folder }, inputs: [{ from: bucket }] }");
    let dropping = deploy(&client, &bad_sink, 3000).args(["--drop", "counter/count", "--drop", "numbers"]);
    dropping.output().exits(1).says(&["current one stays", "bad"]);

    assert_eq!(client.status("digits")["status"], "active");
    server.crash_and_restart();
    assert_eq!(client.get("/v1/topologies/digits/revisions").json()["revisions"].as_array().map(Vec::len), Some(1));
    wait_for_count(&client, 3000);
    expect_output(&client, 3000);

    deploy(&client, &bad_sink.replace("ending-in", "other"), 1)
        .set("name", "new")
        .output()
        .exits(1)
        .says(&["cannot start"]);
    assert_eq!(client.get("/v1/topologies/new").status, 404);
}

#[test]
fn only_the_latest_revisions_are_kept_and_a_deploy_that_changes_nothing_makes_none() {
    let server = Server::start();
    let client = server.tenant("a", &[]);
    for _ in 0..2 {
        assert_eq!(deploy(&client, DIGITS, 10).args(["--json"]).output().succeeds().json()["revision"], 1);
    }
    for tasks in 3..25 {
        let answer =
            client.post("/v1/topologies/digits/rebalance", json!({ "parallelism": { "counter": tasks } }).to_string());
        assert_eq!(answer.status, 200, "{}", answer.body);
    }
    let revisions = client.get("/v1/topologies/digits/revisions").json()["revisions"].take();
    let numbers: Vec<_> = revisions.as_array().unwrap().iter().map(|it| it["revision"].as_u64().unwrap()).collect();
    assert_eq!(numbers, Vec::from_iter(4..=23));
    let folder = server.dir().path(Server::DATA_DIR).join("tenants/a/topologies/digits");
    assert_eq!(folder.read_dir().unwrap().count(), 21);
    wait_for_count(&client, 10);
}

#[test]
fn a_revision_keeps_no_secret() {
    let server = Server::start();
    let client = server.tenant("a", &[]);
    client.arashi(["secret", "set", "word"]).feed("open \"sesame\"").succeeds();
    let yaml = r#"
name: secretive
spouts:
  lines: { use: fixed-batch, config: { fields: { line: text }, rows: [["${secret:word}"]] } }
bolts:
  out: { use: file, config: { path: out.jsonl }, inputs: [{ from: lines }] }
"#;
    let deployed = client.deploy(yaml).args(["--json"]).output().succeeds();
    client.wait_until_it_is("secretive", "finished");
    assert_eq!(client.rows("out.jsonl").texts("line"), ["open \"sesame\""]);
    let revision = server.dir().read("server/tenants/a/topologies/secretive/revision-1.json");
    assert!(revision.contains("lines.rows") && !(revision + &deployed.stdout).contains("sesame"));
}
