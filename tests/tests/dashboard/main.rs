//! The dashboard, in headless Chromium against a real server.

mod browser;

use arashi_tests::*;

use self::browser::browse;

const SLOW_IN_THE_MIDDLE: &str = r#"
name: slow
plugins: { probes: "${fixtures}/probes" }
spouts:
  numbers: { use: probes/numbers, config: { count: 1000000000 } }
bolts:
  before: { use: probes/dawdle, inputs: [{ from: numbers }] }
  culprit: { use: probes/dawdle, config: { micros: 2000 }, inputs: [{ from: before }] }
  after: { use: probes/dawdle, parallelism: 4, inputs: [{ from: culprit, grouping: global }] }
  out: { use: discard, inputs: [{ from: after }] }
pipelines:
  seen: { from: after, steps: [{ group-by: [line] }, { persistent-aggregate: { use: count, as: count, state: seen } }] }
queries:
  times-seen: { steps: [{ state-query: { state: seen, fields: [args], as: count } }] }
"#;

/// A line that begins with `invalid` or `fatal` fails so. The line `mendable` is taken for `${mendable}`.
const RECORDS: &str = r#"
name: records
guarantee: at-least-once
plugins: { probes: "${fixtures}/probes" }
spouts:
  rows:
    use: file
    config: { path: rows.jsonl, format: jsonl, follow: true, fields: { line: text, id: int, "<b>doc</b>": json } }
bolts:
  check:
    use: probes/stumble
    config: { aliases: { mendable: "${mendable}" } }
    inputs: [{ from: rows, grouping: fields, by: [line] }]
pipelines:
  ids: { from: rows, steps: [{ group-by: [line] }, { persistent-aggregate: { use: max, fields: [id], as: id, state: ids } }] }
queries:
  id-of: { steps: [{ state-query: { state: ids, fields: [args], as: id } }] }
"#;

const MARKUP: &str = "<img src=x onerror=alert(1)></td><script>alert(2)</script>&amp;\u{1b}[31m\u{202e}";

fn record(line: &str) -> String {
    format!("{}\n", json!({ "line": line, "id": i64::MAX, "<b>doc</b>": { "<b>key</b>": [9007199254740993_u64] } }))
}

fn serve_records(server: &Server, line: &str) -> Client {
    let client = server.tenant("a", &[]);
    client.write("rows.jsonl", record(line));
    client.deploy(RECORDS).set("mendable", "invalid").output().succeeds();
    client
}

#[test]
fn its_files_need_no_token_and_nothing_else_is_opened() {
    let (server, scratch) = (Server::start(), Scratch::new());
    let stranger = server.with_token("unknown");
    let run = scratch.run("name: own\nspouts: { lines: { use: stdin } }").listen().spawn();
    for (path, status) in [
        ("/", 200),
        ("/dashboard/main.js", 200),
        ("/dashboard/vendor/dagre.LICENSE.txt", 200),
        ("/dashboard/tsconfig.json", 404),
        ("/dashboard/missing.js", 404),
    ] {
        assert_eq!([stranger.get(path).status, run.get(path).status], [status; 2], "{path}");
    }
    assert_eq!(stranger.get("/v1/overview").status, 401);
}

#[test]
#[ignore = "needs Node and Chromium"]
fn an_operator_finds_the_slow_bolt_and_acts_on_it() {
    let server = Server::start();
    let client = server.tenant("a", &["--tasks", "50"]);
    client.deploy(SLOW_IN_THE_MIDDLE).output().succeeds();
    client.wait_for_answer("times-seen", "7", r#"[["7",1]]"#);
    browse("operate", json!({ "url": server.url(), "token": server.token }));

    let revisions = client.get("/v1/topologies/slow/revisions").json();
    assert_eq!(revisions["revisions"][1]["parallelism"], json!({ "culprit": 3 }));
    let status = client.get("/v1/topologies/slow").json();
    assert_eq!((&status["status"], &status["revision"]), (&json!("killed"), &json!(1)));
}

#[test]
#[ignore = "needs Node and Chromium"]
fn a_dead_letter_is_replayed_and_markup_stays_text() {
    let server = Server::start();
    let poison = format!("invalid {MARKUP}");
    let client = serve_records(&server, "mendable");
    let letters = || client.get("/v1/topologies/records/dead-letters").json()["letters"].as_array().unwrap().clone();
    client.wait_until("a dead letter", || letters().len() == 1);
    client.deploy(RECORDS).set("mendable", "fine").output().succeeds();
    client.append("rows.jsonl", record(&poison) + &record("invalid at length\n  at <b>a frame</b>"));
    let (file, more) = (client.path("rows.jsonl"), record(MARKUP));
    browse(
        "inspect",
        json!({ "url": server.url(), "token": client.token, "poison": poison, "file": file, "more": more }),
    );

    assert_eq!(Vec::from_iter(letters().iter().map(|it| &it["values"]["line"])), [&poison]);
    let replayed = || client.get("/v1/topologies/records/state/get?state=check/total&key=mendable");
    client.wait_until("the replayed tuple's count", || replayed().status == 200);
}

#[test]
#[ignore = "needs Node and Chromium"]
fn it_says_when_a_topology_halts_a_token_is_revoked_or_the_server_is_gone() {
    let server = Server::start();
    let client = serve_records(&server, &format!("fatal {MARKUP}"));
    client.wait_until_it_is("records", "halted");
    let [reader, asker] = ["read", "query"].map(|role| client.with_role(role).token);
    let pid = server.process().pid().as_raw_nonzero().get();
    browse(
        "troubles",
        json!({ "url": server.url(), "admin": client.token, "reader": reader, "asker": asker, "pid": pid }),
    );
}

#[test]
#[ignore = "needs Node, Chromium and nats-server"]
fn a_cluster_shows_and_drains_its_nodes() {
    let cluster = Cluster::start(2);
    cluster[0].deploy(SLOW_IN_THE_MIDDLE).args(["--node", "b", "--nodes", "1"]).output().succeeds();
    browse("nodes", json!({ "url": cluster[0].url(), "token": cluster[0].token }));
}

#[test]
#[ignore = "needs Node and Chromium"]
fn a_page_of_another_origin_cannot_act_on_a_server_or_a_run() {
    let topology = r#"
name: own
spouts: { posted: { use: http } }
bolts: { out: { use: discard, inputs: [{ from: posted }] } }
queries: { echo: { steps: [{ filter-null: [args] }] } }
"#;
    let (server, scratch) = (Server::start(), Scratch::new());
    server.deploy(topology).output().succeeds();
    let run = scratch.run(topology).listen().spawn();
    run.wait_for_status("its start", |_| true);
    browse("other-origin", json!({ "server": server.url(), "token": server.token, "run": run.url() }));

    // Only the dashboard's own query got through.
    for metrics in [server.get("/v1/topologies/own/metrics").json(), run.get("/v1/topologies/own/metrics").json()] {
        assert_eq!(metrics["queries"][0]["requests"], 1, "{metrics}");
        assert_eq!(metrics["edges"][0]["tuples"], 0, "{metrics}");
    }
    assert_eq!(server.get("/v1/topologies/own").json()["status"], "active");
}
