//! Secrets: where they go, and where they must not.

use std::fs;

use arashi_tests::*;

use super::{
    tenants::{files_holding, set_secret},
    wire::assert_answer,
};

#[test]
fn a_secret_reaches_its_plugin_and_is_shown_nowhere() {
    const VALUE: &str = "tr0ub4dor-and-3";
    let yaml = r#"
name: careless
plugins: { faulty: "${plugins}/faulty" }
max-attempts: 1
spouts: { lines: { use: file, config: { path: in.txt } } }
bolts:
  check: { use: faulty/misbehave, config: { when: "${secret:key}", action: ACTION }, inputs: [{ from: lines }] }
"#;
    let server = Server::start_with(|serve| serve.args(["--log", "debug"]));
    let tenant = server.tenant("acme", &[]);
    tenant.write("in.txt", format!("other\n{VALUE}\n"));
    assert_eq!(set_secret(&tenant, "key", VALUE).status, 204);
    assert_answer(&set_secret(&tenant, "key", ""), 400, "empty");
    assert_answer(&set_secret(&tenant, "key", &"x".repeat(20_000)), 413, "16 KiB");
    let mut shown = vec![tenant.request("PUT", "/v1/secrets/other", r#""tr0ub4dor-not-yet-set""#).body];

    let refused = tenant.deploy(&yaml.replace("ACTION", "\"${secret:key}\"")).output();
    assert!(refused.stderr.contains("unknown variant"), "{refused}");
    shown.push(refused.to_string());
    assert_eq!(files_holding(&server.path(Server::DATA_DIR), VALUE), ["secrets.json"]);

    tenant.deploy(&yaml.replace("ACTION", "panic")).output().succeeds();
    assert_eq!(tenant.wait_until_it_is("careless", "finished").count("check", "dead_letters"), 1);
    let about = ["", "/revisions", "/logs", "/dead-letters"].map(|path| format!("topologies/careless{path}"));
    for path in about.iter().map(String::as_str).chain(["secrets", "audit", "tenant", "topologies"]) {
        let answer = tenant.get(&format!("/v1/{path}"));
        assert_eq!(answer.status, 200);
        shown.push(answer.body);
    }
    assert!(tenant.get("/v1/topologies/careless/dead-letters").body.contains("[secret]"));
    shown.push(server.stop(Signal::TERM).stderr);
    for text in shown {
        assert!(!text.contains("tr0ub4dor"), "{text}");
    }
}

#[test]
fn a_plugins_error_is_masked_and_a_guess_is_not() {
    let yaml = r#"
name: asking
plugins: { faulty: "${plugins}/faulty" }
spouts: { one: { use: fixed-batch, config: { fields: { n: int }, rows: [[1]] } } }
pipelines: { counting: { from: one, steps: [{ persistent-aggregate: { use: count, as: rows, state: total } }] } }
queries:
  check: { steps: [{ each: { use: faulty/misbehave, fields: [args], config: { when: "${secret:key}", action: fail } } }] }
"#;
    let server = Server::start();
    set_secret(&server, "key", "hunter2");
    server.deploy(yaml).output().succeeds();
    let reader = server.with_role("read");
    assert_answer(&reader.post("/drpc/check", "hunter2"), 400, "told to fail on `[secret]`");
    for route in ["/drpc/", "/v1/topologies/", "/v1/topologies/asking/state/scan?state="] {
        for guess in ["hunter2", "hunt%E2%80%A6"] {
            let refusal = reader.get(&format!("{route}{guess}"));
            assert!(refusal.body.contains("hunt") && !refusal.body.contains("[secret]"), "{refusal:?}");
        }
    }
}

#[test]
fn masking_takes_no_more_memory_for_many_secrets() {
    let server = Server::start();
    for number in 0..128 {
        assert_eq!(set_secret(&server, &format!("key-{number}"), "q").status, 204);
    }
    server.deploy(super::requests::ECHO).output().succeeds();
    let peak_kib = || {
        let status = fs::read_to_string(format!("/proc/{}/status", server.process().pid().as_raw_nonzero())).unwrap();
        status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse::<u64>().unwrap()
    };
    let before = peak_kib();
    let request = json!({ "parallelism": { "q".repeat(200_000): 1 } });
    assert_answer(&server.post("/v1/topologies/echo/rebalance", request.to_string()), 422, "[secret]");
    assert!(peak_kib() - before < 50_000, "the peak went from {before} to {} KiB", peak_kib());
}
