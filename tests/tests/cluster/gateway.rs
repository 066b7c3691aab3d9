//! Any node answers for all.

use std::{
    collections::BTreeSet,
    fs,
    io::{Read, Write},
    net::TcpStream,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    thread,
    time::Duration,
};

use arashi_tests::{services::*, *};

const COUNTS: &str = r#"
name: ${name}
spouts:
  door: { use: http, config: { max-body-size: 4MiB } }
pipelines:
  counting:
    from: door
    steps: [{ group-by: [line] }, { persistent-aggregate: { use: count, as: count, state: counts } }]
queries:
  QUERY: { steps: [{ state-query: { state: counts, fields: [args], as: count } }, { project: [count] }] }
"#;

/// Its query has its name.
fn deploy(client: &Client, name: &str, flags: &[&str]) {
    client.deploy(&COUNTS.replace("QUERY", name)).set("name", name).args(flags).output().succeeds();
}

/// No lease runs out while a test lasts.
fn start_without_takeovers(nodes: usize) -> Cluster {
    let mut cluster = Cluster::on(NatsCluster::start(1));
    cluster.lease = "1h";
    cluster.with_nodes(nodes)
}

fn door(topology: &str) -> String {
    format!("/v1/topologies/{topology}/spouts/door")
}

/// Sends only the head of a request, and returns the status of the first answer.
fn offer(client: &Client, path: &str, bytes: usize) -> (TcpStream, String) {
    let mut connection = TcpStream::connect(client.url().trim_start_matches("http://")).unwrap();
    connection.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let head = format!("POST {path} HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer {}\r\n", client.token);
    write!(connection, "{head}Expect: 100-continue\r\nContent-Length: {bytes}\r\n\r\n").unwrap();
    let mut status = [0; 12];
    connection.read_exact(&mut status).unwrap();
    (connection, String::from_utf8_lossy(&status[9..]).into_owned())
}

fn node_status(client: &Client, name: &str) -> Value {
    let nodes = client.json(["node", "list"]);
    nodes.as_array().unwrap().iter().find(|node| node["name"] == name).map_or(Value::Null, |it| it["status"].clone())
}

#[test]
#[ignore = "needs nats-server"]
fn a_request_gets_the_same_answer_at_any_node() {
    let cluster = Cluster::start(2);
    let tenant = cluster[0].tenant("acme", &[]);
    let (far, near) = (tenant.clone(), cluster[1].with_token(&tenant.token));
    deploy(&far, "words", &["--node", "b"]);
    assert!(far.ok(["status", "words"]).contains("nodes: b\n"));

    // Both bodies are many times a tunnel's window.
    let posted = far.post(&door("words"), lines((0..40_000).map(|number| format!("{number:050}"))));
    assert_eq!(posted.json()["accepted"], 40_000, "{posted:?}");
    let stranger = cluster[0].tenant("stranger", &[]).token;
    let ingest = tenant.with_role("ingest").token;
    let key = format!("{:050}", 7);
    for (token, method, path, body, status) in [
        (&tenant.token, "GET", "/v1/topologies/words/state/scan?state=counts", "", 200),
        (&tenant.token, "GET", "/v1/topologies/w%6Frds/revisions", "", 200),
        (&tenant.token, "GET", &format!("/drpc/words/{key}?rows=objects"), "", 200),
        (&tenant.token, "POST", "/drpc/words", &key, 200),
        (&tenant.token, "POST", "/drpc/nothing", "", 404),
        (&tenant.token, "POST", "/v1/topologies/words/rebalance", "{", 400),
        (&tenant.token, "POST", "/v1/topologies", "[]", 400),
        (&tenant.token, "PUT", "/v1/topologies/words", "", 405),
        (&ingest, "GET", "/v1/topologies/words", "", 403),
        (&stranger, "GET", "/v1/topologies/words", "", 404),
    ] {
        let [passed, direct] = [&far, &near].map(|node| node.with_token(token).request(method, path, body));
        assert!(passed == direct && passed.status == status, "{method} {path}: {passed:.300?} and {direct:.300?}");
    }
    assert_eq!(far.post("/drpc/words", &key).body.trim(), "[[1]]");
    assert_eq!(cluster[0].in_tenant("acme").status("words").nodes(), ["b"]);

    assert_eq!(offer(&far, &door("words"), 5 << 20).1, "413", "it is refused before it is sent");
    assert_eq!(offer(&far, &door("words"), 5).1, "100");

    far.ok(["deactivate", "words"]);
    let audit = near.json(["audit"]);
    let is_it = |entry: &&Value| entry["path"] == "/v1/topologies/words/deactivate";
    let entries = Vec::from_iter(audit["entries"].as_array().unwrap().iter().filter(is_it));
    assert!(entries.len() == 1 && entries[0]["from"] == "127.0.0.1", "{audit}");
    far.ok(["activate", "words"]);

    let tap = far.arashi(["tap", "words", "door", "--json"]).spawn();
    tap.wait_until("a tapped row", || far.post(&door("words"), "seen").status == 200 && tap.stdout().contains("seen"));
    drop(tap);
    // A tenant may have 16 streams, so these fail if one outlives its client.
    for _ in 0..40 {
        let mut connection = TcpStream::connect(far.url().trim_start_matches("http://")).unwrap();
        let head = "GET /v1/topologies/words/logs?follow=true HTTP/1.1\r\nHost: test";
        write!(connection, "{head}\r\nAuthorization: Bearer {}\r\n\r\n", far.token).unwrap();
        connection.read_exact(&mut [0; 12]).unwrap();
    }
    far.wait_until("the streams to end", || far.get("/v1/topologies/words/logs").status == 200);
}

#[test]
#[ignore = "needs nats-server"]
fn lists_and_metrics_cover_every_node_and_keep_what_is_down() {
    let cluster = start_without_takeovers(2);
    let (a, b) = (&cluster[0], &cluster[1]);
    deploy(a, "here", &["--node", "a"]);
    deploy(a, "there", &["--node", "b"]);
    assert_eq!(a.post(&door("there"), "x\ny\n").status, 200);

    let metrics = a.get("/metrics").body;
    let headings = Vec::from_iter(metrics.lines().filter(|line| line.starts_with('#')));
    assert_eq!(headings.len(), BTreeSet::from_iter(&headings).len(), "a family is split:\n{metrics}");
    for series in [
        r#"arashi_node_up{node="b"} 1"#,
        r#"arashi_topology_active{tenant="default",topology="here"} 1"#,
        r#"arashi_tuples_emitted_total{tenant="default",topology="there",component="door",task="0"} 2"#,
    ] {
        assert_eq!(metrics.matches(series).count(), 1, "{series} in\n{metrics}");
    }
    assert!(!a.with_role("admin").get("/metrics").body.contains("arashi_node_"));
    a.with_role("admin").arashi(["node", "list"]).output().exits(1).says(&["server-admin"]);
    a.arashi(["node", "remove", "b"]).output().exits(1).says(&["stop it first"]);

    b.kill();
    for path in ["/v1/topologies", "/v1/overview"] {
        let listed = a.get(path).json()["topologies"].take();
        assert_eq!([&listed[0]["name"], &listed[1]["name"]], ["here", "there"]);
        assert!(listed[0]["waiting"] == json!([]) && listed[1]["waiting"].to_string().contains("`b`"), "{listed}");
    }
    let metrics = a.get("/metrics").body;
    assert!(metrics.contains(r#"arashi_topology_active{tenant="default",topology="there"} 0"#), "{metrics}");
    assert!(metrics.contains(r#"arashi_topology_unreached{tenant="default",topology="there"} 1"#), "{metrics}");
    let refused = a.post(&door("there"), "z");
    assert!(refused.status == 503 && refused.body.contains("`b`"), "{refused:?}");

    thread::scope(|scope| {
        scope.spawn(|| b.start_again());
        assert_eq!(a.post("/drpc/there", "x").body.trim(), "[[1]]", "it waits for the owner");
    });
}

#[test]
#[ignore = "needs nats-server"]
fn queries_are_answered_while_their_nodes_are_drained_and_stopped() {
    let cluster = start_without_takeovers(3);
    deploy(&cluster[0], "words", &[]);
    assert_eq!(cluster[0].post(&door("words"), "x").status, 200);
    let first = cluster.owner("words");
    let asked = cluster.other_than(first.name());
    let second = cluster.nodes().iter().find(|node| ![first.name(), asked.name()].contains(&node.name())).unwrap();
    asked.ok(["node", "drain", asked.name(), "--wait", "1m"]);

    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        let moving = scope.spawn(|| {
            assert!(asked.ok(["node", "drain", first.name(), "--wait", "1m"]).contains("is drained"));
            assert_eq!(cluster.homes("words"), [second.name()]);
            asked.ok(["node", "undrain", first.name()]);
            second.stop(Signal::TERM).succeeds();
            assert_eq!(cluster.homes("words"), [first.name()]);
            is_done.store(true, SeqCst);
        });
        while !is_done.load(SeqCst) && !moving.is_finished() {
            let answer = asked.post("/drpc/words", "x");
            assert_eq!(answer.body.trim(), "[[1]]", "{answer:?}");
        }
    });
    asked.wait_until("the node to be known as down", || node_status(asked, second.name()) == "down");
    assert!(asked.get("/metrics").body.contains(&format!("arashi_node_up{{node=\"{}\"}} 0", second.name())));
    asked.arashi(["node", "drain", first.name()]).output().exits(1).says(&["no other node"]);
    asked.ok(["node", "remove", second.name()]);
    assert_eq!(node_status(asked, second.name()), Value::Null);
}

#[test]
#[ignore = "needs nats-server"]
fn a_node_logs_in_with_secrets_from_files_and_has_its_name_alone() {
    const PASSWORD: &str = "open-sesame";
    let settings = format!(
        "authorization {{ user: node, password: {PASSWORD} }}\ntls {{ cert_file: server.pem, key_file: server.key }}"
    );
    // The test's own client is not used.
    let nats = Nats::start_with(&settings, async_nats::ConnectOptions::new());
    let mut cluster = Cluster::on(NatsCluster::start(1));
    let url = format!("tls://{}", nats.address());
    cluster.dir().write("right", format!("{PASSWORD}\n"));
    cluster.dir().write("wrong", format!("{PASSWORD}?"));
    let login = |serve: Invocation, file: &str| {
        let serve = serve.args(["--log", "debug", "--nats-user", "node", "--nats-password-file", file]);
        serve.args(["--nats-ca-file"]).args([&nats.certificates.authority])
    };

    let inline = cluster.serve("a", &format!("nats://node:{PASSWORD}@{}", nats.address()));
    let inline = inline.output().exits(2).says(&["--nats-password-file"]);
    let wrong = login(cluster.serve("a", &url), "wrong").output().exits(1).says(&["cannot log in"]);
    cluster.add_as("a", login(cluster.serve("a", &url), "right"));
    for log in [inline.stderr, wrong.stderr, cluster[0].process().stderr()] {
        assert!(!log.contains(PASSWORD), "{log}");
    }

    let twin = |folder: &str| {
        let serve = cluster.dir().arashi(["serve", "--data-dir", folder, "--cluster-key", "cluster.key"]).listen();
        login(serve.args(["--cluster", &url, "--node-name", "a"]), "right")
    };
    twin("other").output().exits(1).says(&["`a`", "--node-name"]);
    // A copy of its folder passes for a restart, and the first must then make way.
    fs::copy(cluster.dir().path("a/node.json"), cluster.dir().path("other/node.json")).unwrap();
    let _copy = twin("other").spawn();
    wait_until("the first to exit", || cluster[0].process().has_exited());
    assert!(cluster[0].process().stderr().contains("another process has joined"));
}
