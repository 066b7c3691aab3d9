//! Tenants, their tokens, and the audit log.

use std::{fs, io::Write, os::unix::fs::PermissionsExt, path::Path};

use arashi_tests::*;

use super::{
    requests::ECHO,
    wire::{answer, assert_answer, begin, begin_body, rest, status},
};

fn change(server: &Server, tenant: &str, change: Value) -> Answer {
    server.request("PATCH", &format!("/v1/tenants/{tenant}"), change.to_string())
}

pub fn set_secret(client: &Client, name: &str, value: &str) -> Answer {
    client.request("PUT", &format!("/v1/secrets/{name}"), json!({ "value": value }).to_string())
}

/// The names of the files under a folder that hold a text.
pub fn files_holding(folder: &Path, text: &str) -> Vec<String> {
    let holding = |path: &Path| match fs::read(path) {
        Ok(bytes) if String::from_utf8_lossy(&bytes).contains(text) => {
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600, "{}", path.display());
            vec![path.file_name().unwrap().to_string_lossy().into_owned()]
        }
        _ => files_holding(path, text),
    };
    fs::read_dir(folder).into_iter().flatten().flat_map(|entry| holding(&entry.unwrap().path())).collect()
}

#[test]
fn settings_tokens_and_usage_survive_restarts() {
    let server = Server::start();
    let tenant = server.tenant("acme", &[]);
    let revoked = tenant.with_token(tenant.ok(["token", "create", "old", "--role", "read"]).trim());
    tenant.ok(["token", "revoke", "old"]);
    let quotas = json!({ "memory_bytes": null, "cpu_cores": 0.5, "tasks": 7 });
    let shown = change(&server, "acme", json!({ "quotas": quotas, "grant": { "hosts": ["DB.example:5432"] } })).json();
    let expected = json!({
        "memory_bytes": null, "cpu_cores": 0.5, "stored_bytes": 10_u64 << 30,
        "tasks": 7, "topologies": 100, "requests_per_second": 1000,
    });
    assert_eq!((&shown["quotas"], &shown["grants"]["hosts"]), (&expected, &json!(["db.example:5432"])));

    server.crash_and_restart();
    let after = tenant.get("/v1/tenant").json();
    assert!(["created", "quotas", "grants"].iter().all(|key| after[key] == shown[key]), "{after}");
    assert_eq!(revoked.get("/v1/whoami").status, 401);
    assert!(server.get("/v1/tenant").json()["quotas"].as_object().unwrap().values().all(Value::is_null));

    tenant.deploy(ECHO).output().succeeds();
    tenant.wait_until_it_is("echo", "finished");
    let usage = || server.get("/v1/tenants/acme").json()["usage"].clone();
    let used = usage();
    assert!(["cpu_seconds", "requests", "stored_bytes"].iter().all(|key| used[key].as_f64().unwrap() > 0.0), "{used}");
    server.stop(Signal::TERM).succeeds();
    server.start_again();
    assert_eq!((&usage()["requests"], &usage()["topologies"]), (&used["requests"], &json!(1)));
    assert!(usage()["cpu_seconds"].as_f64() >= used["cpu_seconds"].as_f64());
}

#[test]
fn a_deleted_tenant_leaves_nothing_to_the_next_of_its_name() {
    let server = Server::start();
    let first = server.tenant("acme", &[]);
    set_secret(&first, "key", "first-value");
    first.deploy(ECHO).output().succeeds();
    let delete = |name: &str| server.request("DELETE", &format!("/v1/tenants/{name}"), "");
    assert_answer(&server.post("/v1/tenants", r#"{"name":"acme"}"#), 409, "already");
    assert_answer(&delete("acme"), 409, "topolog");
    assert_answer(&delete("default"), 409, "cannot be deleted");

    first.ok(["kill", "echo", "--delete-state"]);
    assert_eq!([delete("acme").status, delete("acme").status], [204, 404]);
    assert!(files_holding(&server.path(Server::DATA_DIR), "first-value").is_empty());
    let second = server.tenant("acme", &[]);
    assert_eq!(first.get("/v1/whoami").status, 401);
    assert_eq!(second.get("/v1/secrets").json()["secrets"], json!([]));
    assert!(!second.get("/v1/audit").body.contains("secrets"));
    second.deploy(ECHO).output().succeeds();
}

#[test]
fn hostile_names_reach_nothing() {
    let server = Server::start();
    let long = "a".repeat(65);
    for name in ["..", ".", "../default", "/abs", "a/b", "a\\b", ".transit", "-a", "a b", "a\0", "a\nb", "嵐", &long] {
        let encoded: String = name.bytes().map(|byte| format!("%{byte:02x}")).collect();
        assert_answer(&server.post("/v1/tenants", json!({ "name": name }).to_string()), 400, "cannot be the name");
        let token = json!({ "name": name, "role": "read" });
        assert_answer(&server.post("/v1/tokens", token.to_string()), 400, "cannot be the name");
        assert_answer(&set_secret(&server, &encoded, "value"), 400, "cannot be the name");
        for route in [
            "DELETE /v1/tenants/*",
            "DELETE /v1/tokens/*",
            "GET /v1/components/*",
            "GET /v1/topologies/*",
            "GET /v1/topologies/*/state",
            "POST /v1/topologies/*/kill",
            "POST /v1/backup?topology=*",
            "POST /drpc/*",
        ] {
            let refusal = answer(begin(&server, &route.replace('*', &encoded), ""));
            assert!([400, 404].contains(&refusal.status), "{route} with {name:?}: {refusal:?}");
        }
    }
    assert_answer(&server.post("/v1/tenants", r#"{"name":"Default"}"#), 400, "lower case");
    assert_answer(&server.in_tenant("../default").get("/v1/tokens"), 404, "no tenant");
    assert_eq!(fs::read_dir(server.path(Server::DATA_DIR).join("tenants")).unwrap().count(), 1);
}

#[test]
fn grants_are_checked_and_taking_one_away_stops_its_use() {
    let server = Server::start();
    let tenant = server.tenant("acme", &[]);
    let (data, input) = (server.path(Server::DATA_DIR), tenant.write("in.txt", "a\n"));
    std::os::unix::fs::symlink(&data, server.path("link")).unwrap();
    for (path, says) in [
        ("acme".into(), "absolute"),
        (server.path("missing"), "No such file"),
        (input, "is a file"),
        (server.path(""), "holds the server's data folder"),
        (data.join("tenants"), "part of the server's data folder"),
        (server.path("link"), "part of the server's data folder"),
    ] {
        let grant = json!({ "grant": { "folders": [{ "path": path, "access": "read" }] } });
        assert_answer(&change(&server, "acme", grant), 400, says);
    }
    assert_answer(&change(&server, "acme", json!({ "grant": { "hosts": ["http://a.example"] } })), 400, "HOST:PORT");
    assert_answer(&change(&server, "acme", json!({ "revoke": { "hosts": ["a.example"] } })), 400, "not granted");
    assert_answer(&change(&server, "acme", json!({ "quotas": { "cpu_cores": -1 } })), 400, "CPU quota");

    let copy = r#"
name: copy
plugins: { probes: "${fixtures}/probes" }
spouts: { pulse: { use: probes/numbers, config: { count: 1000000, rows-per-call: 1, pause-millis: 200 } } }
bolts: { out: { use: file, config: { path: out.jsonl }, inputs: [{ from: pulse }] } }
"#;
    tenant.deploy(copy).output().succeeds();
    tenant.wait_until_it_is("copy", "active");
    let folder = tenant.get("/v1/tenant").json()["grants"]["folders"][0]["path"].clone();
    assert_eq!(change(&server, "acme", json!({ "revoke": { "folders": [folder] } })).status, 200);
    assert!(tenant.wait_until_it_is("copy", "halted")["reason"].as_str().unwrap().contains("may not write"));
}

#[test]
fn tokens_are_kept_only_as_hashes() {
    let server = Server::start();
    let tenant = server.tenant("acme", &[]);
    assert_answer(&tenant.post("/v1/tokens", r#"{"name":"a","role":"server-admin"}"#), 400, "or admin");
    let issued = tenant.post("/v1/tokens", r#"{"name":"a","role":"read"}"#).json();
    let token = issued["token"].as_str().unwrap();
    assert_answer(&tenant.post("/v1/tokens", r#"{"name":"a","role":"admin"}"#), 409, "`a`");
    assert_eq!(
        tenant.with_token(token).get("/v1/whoami").json(),
        json!({ "tenant": "acme", "token": "a", "role": "read" })
    );

    let mistaken = tenant.request("DELETE", &format!("/v1/tokens/{token}"), "");
    let shown = [mistaken.body, tenant.get("/v1/tokens").body, tenant.get("/v1/audit").body, server.process().stderr()];
    assert!(!shown.concat().contains(token) && !shown.concat().contains(&server.token), "{shown:?}");
    assert!(files_holding(&server.path(Server::DATA_DIR), token).is_empty());
    assert_eq!(files_holding(&server.path(Server::DATA_DIR), &server.token), ["admin.token"]);
}

#[test]
fn revoking_a_token_ends_what_it_had_begun() {
    let server = Server::start();
    server.deploy(ECHO).output().succeeds();
    let thief = server.with_token(server.ok(["token", "create", "stolen", "--role", "admin"]).trim());
    let body = r#"{"name":"backdoor","role":"admin"}"#;
    let mut half_made = begin_body(&thief, "POST /v1/tokens", body.len());
    let mut stream = begin(&thief, "GET /v1/topologies/echo/logs?follow=true", "");
    assert_eq!(status(&mut stream), 200);

    server.ok(["token", "revoke", "stolen"]);
    half_made.write_all(body.as_bytes()).unwrap();
    assert_answer(&answer(half_made), 401, "revoked");
    rest(stream);
    assert_eq!(server.get("/v1/tokens").json()["tokens"], json!([]));
}

#[test]
fn the_audit_log_has_each_change_and_who_made_it() {
    let server = Server::start();
    server.post("/v1/tenants", r#"{"name":"acme"}"#);
    let issued = server.in_tenant("acme").post("/v1/tokens", r#"{"name":"ann","role":"admin"}"#).json();
    let ann = server.with_token(issued["token"].as_str().unwrap());
    set_secret(&ann, "key", "value");
    ann.get("/v1/secrets");
    ann.post("/drpc/any", "");
    server.crash_and_restart();
    ann.request("DELETE", "/v1/secrets/other", "");
    change(&server, "acme", json!({ "quotas": { "tasks": 3 } }));

    let read = |client: &Client, range: &str| {
        let line =
            |it: &Value| ["number", "token", "method", "path", "status"].map(|key| it[key].to_string()).join(" ");
        let page = client.get(&format!("/v1/audit{range}")).json();
        page["entries"].as_array().unwrap().iter().map(|it| line(it).replace('"', "")).collect::<Vec<_>>()
    };
    let expected = [
        "1 admin.token POST /v1/tenants 201",
        "2 admin.token POST /v1/tokens 201",
        "3 ann PUT /v1/secrets/key 204",
        "4 ann DELETE /v1/secrets/other 404",
        "5 admin.token PATCH /v1/tenants/acme 200",
    ];
    assert_eq!(read(&ann, ""), expected);
    assert_eq!(read(&ann, "?before=4&limit=2"), expected[1..3]);
    assert_eq!(read(&server, ""), [expected[0], "2 admin.token PATCH /v1/tenants/acme 200"]);
    let last = &ann.get("/v1/audit?limit=1").json()["entries"][0];
    assert!(last["from"] == "127.0.0.1" && last["detail"].as_str().unwrap().contains(r#""tasks":3"#), "{last}");
    server
        .process()
        .wait_for_log(r#"tenant=acme token=admin.token from=127.0.0.1 status=200 detail={"quotas":{"tasks":3}"#);
}
