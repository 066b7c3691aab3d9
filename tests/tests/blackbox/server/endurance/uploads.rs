//! Requests that would cost far more to serve than to send. They go over plain HTTP, past the client's own checks.

use std::time::Duration;

use arashi_tests::*;
use sha2::{Digest, Sha256};

use super::{
    crafted,
    neighbours::{cpu_time, peak_mib},
};
use crate::server::wire;

/// Runs `send` on a new server, which must refuse it with little work and memory, and go on serving.
fn assert_cheap(send: impl FnOnce(&Client)) {
    let server = Server::start();
    let rogue = server.tenant("rogue", &[]);
    let (cpu, peak) = (cpu_time(&server), peak_mib(&server));
    send(&rogue);
    let (cpu, growth) = (cpu_time(&server) - cpu, peak_mib(&server) - peak);
    assert!(cpu < Duration::from_secs(3) && growth < 100, "refusing took {cpu:?} of CPU and {growth} MiB");
    let usage = &rogue.get("/v1/tenant").json()["usage"];
    assert_eq!([&usage["topologies"], &usage["stored_bytes"]], [0, 0], "something was kept");
    server.stop(Signal::TERM).succeeds();
}

#[track_caller]
fn assert_refused(answer: Answer, status: u16, reason: &str) {
    let start: String = answer.body.chars().take(1000).collect();
    assert!(answer.status == status && answer.body.contains(reason), "{}: {start}", answer.status);
    assert!(answer.body.len() < 1 << 20, "the refusal takes {} bytes", answer.body.len());
}

fn deploy_text(client: &Client, text: &str) -> Answer {
    let folder = client.path("");
    let source = json!({ "file": "bomb.yaml", "text": text, "folder": folder, "working_folder": folder });
    client.post("/v1/topologies", json!({ "source": source }).to_string())
}

fn component_path(component: &[u8]) -> String {
    let hash: String = Sha256::digest(component).iter().map(|byte| format!("{byte:02x}")).collect();
    format!("/v1/components/{hash}")
}

#[test]
fn an_oversized_upload_is_refused_before_its_body_is_sent() {
    assert_cheap(|rogue| {
        for (method, path) in [("PUT", component_path(b"")), ("POST", "/v1/topologies".to_owned())] {
            let headers = format!("Content-Type: application/json\r\nContent-Length: {}\r\n", 1u64 << 36);
            let mut connection = wire::begin(rogue, &format!("{method} {path}"), &headers);
            assert_eq!(wire::status(&mut connection), 413, "{method} {path}");
        }
    });
}

#[test]
fn a_deeply_nested_component_is_refused() {
    assert_cheap(|rogue| {
        for depth in [20_000, 200_000] {
            let component = crafted::nested(depth);
            assert_refused(rogue.request("PUT", &component_path(&component), &component), 422, "nested");
        }
    });
}

#[test]
fn deeply_nested_json_and_yaml_are_refused() {
    assert_cheap(|rogue| {
        let brackets = "[".repeat(200_000) + &"]".repeat(200_000);
        assert_refused(rogue.post("/v1/topologies", format!(r#"{{"source":{{"sets":{brackets}}}}}"#)), 400, "error");
        let (flow, block) = ("{a: ".repeat(100_000), format!("\n  {}x", "- ".repeat(200_000)));
        for (nest, reason) in [(brackets, "recursion limit"), (flow, "nested more than"), (block, "nested more than")] {
            assert_refused(deploy_text(rogue, &format!("name: deep\nspouts: {nest}\n")), 422, reason);
        }
    });
}

#[test]
fn alias_bombs_are_refused() {
    let bomb = |seed: &str, level: fn(&str) -> String| {
        let levels =
            (1..30).map(|n| format!("      a{n}: &a{n} {}\n", level(&vec![format!("*a{}", n - 1); 9].join(", "))));
        let start = format!("name: bomb\nspouts:\n  s:\n    use: fixed-batch\n    config:\n      a0: &a0 {seed}\n");
        start + &levels.collect::<String>()
    };
    assert_cheap(|rogue| {
        for text in [
            bomb("laugh", |aliases| format!("[{aliases}]")),
            bomb("[]", |aliases| format!("[{aliases}]")),
            bomb(&"long".repeat(100_000), |aliases| format!("[{aliases}]")),
            bomb("{ k: v }", |aliases| format!("{{ <<: [{aliases}] }}")),
        ] {
            assert_refused(deploy_text(rogue, &text), 422, "aliases");
        }
    });
}
