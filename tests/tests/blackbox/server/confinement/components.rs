//! Uploads, the compiler's limits, and what plugins may use before they run.

use std::fs;

use arashi_tests::{Answer, Client, Server};
use sha2::{Digest, Sha256};

const COMPONENT: &[u8] = b"\0asm\x0d\0\x01\0";
const MODULE: &[u8] = b"\0asm\x01\0\0\0";

const OFFENDER: &str = r#"
name: offender
plugins: { hostile: "${fixtures}/hostile" }
spouts:
  rows: { use: fixed-batch, config: { fields: { line: text }, rows: [[one]] } }
bolts:
  offend: { use: hostile/offend, config: { how: "${how}" }, limits: { call-time: 10m }, inputs: [{ from: rows }] }
"#;

fn route(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().fold("/v1/components/".to_owned(), |route, byte| route + &format!("{byte:02x}"))
}

fn upload(client: &Client, bytes: &[u8]) -> Answer {
    client.request("PUT", &route(bytes), bytes)
}

#[track_caller]
fn assert_refused(answer: Answer, status: u16, says: &str) {
    assert!(answer.status == status && answer.body.contains(says), "{} {}", answer.status, answer.body);
}

fn number(value: usize) -> Vec<u8> {
    if value < 0x80 { vec![value as u8] } else { [vec![value as u8 | 0x80], number(value >> 7)].concat() }
}

fn sized(content: &[u8]) -> Vec<u8> {
    [&number(content.len()), content].concat()
}

fn section(id: u8, content: &[u8]) -> Vec<u8> {
    [vec![id], sized(content)].concat()
}

/// A valid component of 100 functions, each a run of `loops` loops.
fn laborious(loops: usize) -> Vec<u8> {
    let body = sized(&[&[0][..], &[0x03, 0x40, 0x20, 0, 0x0D, 0, 0x0B].repeat(loops), &[0x0B]].concat());
    let (types, functions) = (section(1, &[1, 0x60, 1, 0x7F, 0]), section(3, &sized(&[0; 100])));
    let module = [MODULE, &types, &functions, &section(10, &[number(100), body.repeat(100)].concat())].concat();
    [COMPONENT, &section(1, &module)].concat()
}

#[test]
fn a_bad_upload_is_refused_and_leaves_nothing() {
    let server = Server::start();
    let tenant = server.tenant("a", &["--storage", "1MiB"]);
    assert_refused(tenant.request("PUT", &route(b"other"), COMPONENT), 400, "SHA-256 is");
    assert_refused(tenant.request("PUT", "/v1/components/..%2Ftenant.json", COMPONENT), 400, "not a component's hash");
    assert_refused(upload(&tenant, b""), 422, "not a WebAssembly file");
    assert_refused(upload(&tenant, MODULE), 422, "core WebAssembly module");
    assert_refused(upload(&tenant, COMPONENT), 422, "not an Arashi plugin");
    let nested = (0..2000).fold(COMPONENT.to_vec(), |inner, _| [COMPONENT, &section(4, &inner)].concat());
    assert_refused(upload(&tenant, &nested), 422, "nested more than 100 deep");

    tenant.write("large.wasm", vec![0; 2 << 20]);
    let large = OFFENDER.replace("${fixtures}/hostile", "large.wasm");
    tenant.deploy(&large).set("how", "").output().exits(1).says(&["stored-bytes quota"]);
    assert_eq!(fs::read_dir(server.dir().path("server/tenants/a/components")).unwrap().count(), 0);
}

#[test]
fn the_compiler_is_held_to_its_time() {
    let server = Server::start_with(|serve| serve.args(["--compile-time", "1s"]));
    assert_refused(upload(&server, &laborious(2_000)), 422, "limit of 1s to compile");
}

#[test]
fn the_compiler_is_held_to_its_memory() {
    let server = Server::start_with(|serve| serve.args(["--compile-memory", "256MiB"]));
    assert_refused(upload(&server, &laborious(30_000)), 422, "limit of 256.0 MiB of memory");
    server.deploy(OFFENDER).set("how", "need-memory").output().succeeds();
}

#[test]
fn a_component_is_its_tenants_alone_and_outlives_its_machine_code() {
    let server = Server::start();
    let (owner, other) = (server.tenant("a", &[]), server.tenant("b", &[]));
    owner.deploy(OFFENDER).set("how", "need-memory").args(["--inactive"]).output().succeeds();
    let hash = owner.get("/v1/components").json()["components"][0]["hash"].clone();
    let found = |client: &Client| client.get(&format!("/v1/components/{}", hash.as_str().unwrap())).status;
    assert_eq!([&owner, &other].map(found), [200, 404]);

    server.kill();
    let code: Vec<_> = fs::read_dir(server.dir().path("server/compiled")).unwrap().flatten().collect();
    assert_eq!(code.len(), 1);
    fs::write(code[0].path(), "damaged").unwrap();
    server.start_again();
    owner.ok(["activate", "offender"]);
    assert_eq!(owner.wait_until_it_is("offender", "finished").count("offend", "emitted"), 1);
}

#[test]
fn a_plugin_waits_for_the_memory_quota_and_cannot_describe_itself_for_ever() {
    let server = Server::start();
    let tenant = server.tenant("a", &["--memory", "32MiB"]);
    tenant.deploy(OFFENDER).set("how", "spin-in-describe").output().exits(2).says(&["5s, the most for"]);

    tenant.deploy(OFFENDER).set("how", "need-memory").output().succeeds();
    tenant.wait_for_status("offender", "the quota to fill", |status| status.waiting().contains("memory quota"));
    server.ok(["tenant", "update", "a", "--memory", "128MiB"]);
    let finished = tenant.wait_until_it_is("offender", "finished");
    assert_eq!(finished.counts("offend", ["emitted", "dead_letters"]), [1, 0]);
}
