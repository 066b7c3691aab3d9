//! Requests that are too large, too slow or too many.

use std::{io::Write, thread, time::Duration};

use arashi_tests::*;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::wire::{answer, assert_answer, begin, begin_body, connect, rest, status};

pub const ECHO: &str = "
name: echo
spouts: { one: { use: fixed-batch, config: { fields: { n: int }, rows: [[1]] } } }
pipelines: { counting: { from: one, steps: [{ persistent-aggregate: { use: count, as: rows, state: total } }] } }
queries: { echo: { steps: [{ project: [args] }] } }
";

#[test]
fn queries_keep_storms_routes_and_errors() {
    let server = Server::start();
    server.deploy(ECHO).output().succeeds();
    let asker = server.with_role("query");
    for (path, rows) in [("", r#"[[""]]"#), ("/", r#"[[""]]"#), ("/a%20b/c", r#"[["a b/c"]]"#)] {
        assert_eq!(asker.get(&format!("/drpc/echo{path}")).body, rows);
    }
    assert_eq!(asker.post("/drpc/echo?rows=objects", "\u{FEFF}嵐").body, r#"[{"args":"嵐"}]"#);
    assert_eq!(asker.get("/drpc/other/x").json()["error"], "NOT_FOUND");
    for path in ["/drpc/echo", "/drpc/echo/", "/drpc/echo/a/b"] {
        assert_answer(&asker.with_token("").get(path), 401, r#""error":"UNAUTHORIZED""#);
    }
}

#[test]
fn wrong_routes_and_bodies_are_explained() {
    let server = Server::start();
    assert_answer(&server.get("/v2/tokens"), 404, "openapi.json");
    assert_answer(&server.with_token("").get("/v2/tokens"), 401, "Bearer");
    assert_answer(&server.request("PUT", "/v1/tokens", ""), 405, "openapi.json");
    assert_answer(&server.post("/healthz", ""), 405, "openapi.json");
    assert_answer(&server.get("/v1/audit?limit=many"), 400, "limit");
    assert_answer(&server.post("/v1/tokens", "{"), 400, "line 1");
    assert_answer(&server.post("/v1/tokens", r#"{"name":"a","role":"boss"}"#), 400, "`deploy`");
    assert_answer(&server.post("/v1/tenants", r#"{"name":"a","quotas":{"memory":1}}"#), 400, "memory_bytes");
    assert_answer(&server.post("/v1/tokens", "\u{FEFF}{\"name\":\"a\",\r\n\"role\":\"read\"}\r\n"), 201, "arashi_");
}

#[test]
fn oversized_and_deeply_nested_requests_are_refused() {
    let server = Server::start();
    server.deploy(ECHO).output().succeeds();
    for route in ["POST /v1/tokens", "POST /v1/topologies", "POST /drpc/echo", "PUT /v1/secrets/key"] {
        assert_answer(&answer(begin(&server, route, "Content-Length: 10000000000\r\n")), 413, "limit");
    }
    let mut unannounced = begin(&server, "POST /v1/tokens", "Transfer-Encoding: chunked\r\n");
    let _ = write!(unannounced, "100001\r\n{}\r\n", " ".repeat(0x100001));
    assert_answer(&answer(unannounced), 413, "1 MiB");
    let long_head = begin(&server, "GET /v1/tokens", &format!("Padding: {}\r\n", "x".repeat(40_000)));
    assert_eq!(answer(long_head).status, 431);

    for nest in ["[", r#"{"source":"#, r#"{"name":"#] {
        for path in ["/v1/tokens", "/v1/tenants", "/v1/topologies"] {
            let refusal = server.post(path, nest.repeat(90_000));
            assert!(refusal.status == 400 && refusal.body.len() < 1000, "{refusal:?}");
        }
    }
    assert_eq!(server.get("/v1/tokens").json()["tokens"], json!([]));
}

#[test]
fn stalled_and_dripping_clients_are_cut_off() {
    let server = Server::start();
    let silent = connect(&server);
    let mut half_a_head = connect(&server);
    half_a_head.write_all(b"GET /healthz HTTP/1.1\r\nHo").unwrap();
    let no_body = begin_body(&server, "POST /v1/tokens", 10);
    let dripping = begin_body(&server, "POST /v1/tokens", 100_000);
    let mut tap = dripping.try_clone().unwrap();
    let drip = thread::spawn(move || {
        while tap.write_all(b" ").is_ok() {
            thread::sleep(Duration::from_millis(300));
        }
    });

    assert_eq!(server.get("/v1/tokens").status, 200);
    assert_answer(&answer(no_body), 408, "stalled");
    assert_answer(&answer(dripping), 408, "16 KiB a second");
    assert_eq!([rest(silent), rest(half_a_head)], ["", ""]);
    drip.join().unwrap();
}

#[test]
fn sockets_that_are_held_open_keep_nobody_out() {
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).unwrap();
    // The server raises its own limit.
    let server = Server::start_with(|serve| serve.in_shell(r#"ulimit -Sn 256; exec "$@""#));
    let body = r#"{"name":"a","role":"read"}"#;
    let mut under_way = begin_body(&server, "POST /v1/tokens", body.len());
    let mut held: Vec<_> = (0..1100).map(|_| connect(&server)).collect();

    assert_eq!(server.get("/v1/tokens").status, 200);
    under_way.write_all(body.as_bytes()).unwrap();
    assert_eq!(answer(under_way).status, 201);
    let ask = |mut connection: std::net::TcpStream| {
        let _ = connection.write_all(b"GET /healthz HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n");
        rest(connection)
    };
    assert_eq!(ask(held.remove(0)), "", "the oldest made way");
    assert!(ask(held.pop().unwrap()).ends_with("ok\n"));
}

#[test]
fn one_tenant_cannot_take_all_places() {
    let server = Server::start();
    let [greedy, other] = ["greedy", "other"].map(|name| server.tenant(name, &[]));
    greedy.deploy(ECHO).output().succeeds();

    let changes: Vec<_> = (0..32).map(|_| begin_body(&greedy, "POST /v1/tokens", 10)).collect();
    assert_answer(&greedy.post("/v1/tokens", ""), 429, "32 changes");
    let queries: Vec<_> = (32..128).map(|_| begin_body(&greedy, "POST /drpc/echo", 10)).collect();
    assert_answer(&greedy.get("/v1/whoami"), 429, "128 requests");
    assert_eq!(other.get("/v1/whoami").status, 200);
    assert_eq!(server.in_tenant("greedy").get("/v1/tokens").status, 200);

    drop((changes, queries));
    greedy.wait_until("places to be free", || greedy.post("/v1/tokens", "").status == 400);
}

#[test]
fn a_stream_whose_client_has_gone_frees_its_place() {
    let server = Server::start();
    server.deploy(ECHO).output().succeeds();
    server.wait_until_it_is("echo", "finished");
    let follow = || {
        let mut stream = begin(&server, "GET /v1/topologies/echo/logs?follow=true", "");
        (status(&mut stream), stream)
    };
    let mut streams: Vec<_> = (0..16).map(|_| follow()).collect();
    assert!(streams.iter().all(|(status, _)| *status == 200));
    assert_eq!(follow().0, 429);
    streams.pop();
    server.wait_until("a place to be free", || follow().0 == 200);
}

#[test]
fn the_request_quota_refuses_its_tenant_alone_and_is_named() {
    let server = Server::start();
    let [limited, other] = ["limited", "other"].map(|name| server.tenant(name, &[]));
    let limit = |quota: Value| {
        let change = json!({ "quotas": { "requests_per_second": quota } });
        server.request("PATCH", "/v1/tenants/limited", change.to_string()).json()
    };
    limit(json!(2));
    let refusal = (0..1000).map(|_| limited.get("/v1/whoami")).find(|answer| answer.status != 200).unwrap();
    assert_answer(&refusal, 429, "request quota of 2 a second");
    assert_eq!(refusal.json()["quota"], "requests_per_second");
    assert!((0..20).all(|_| other.get("/v1/whoami").status == 200));
    assert!((0..20).all(|_| server.in_tenant("limited").get("/v1/whoami").status == 200));
    limited.wait_until("the allowance to come back", || limited.get("/v1/whoami").status == 200);

    assert!(limit(Value::Null)["usage"]["requests_refused"].as_u64().unwrap() > 0);
    assert!((0..20).all(|_| limited.get("/v1/whoami").status == 200));
}

#[test]
fn a_change_is_finished_and_recorded_though_its_client_hangs_up() {
    let server = Server::start();
    let body = json!({ "source": { "text": ECHO } }).to_string();
    begin_body(&server, "POST /v1/topologies", body.len()).write_all(body.as_bytes()).unwrap();
    let entry = server.wait_for("an entry", || server.get("/v1/audit").json()["entries"].get(0).cloned());
    assert_eq!((&entry["path"], &entry["status"]), (&json!("/v1/topologies"), &json!(200)));
    server.wait_for_answer("echo", "a", r#"[["a"]]"#);
}
