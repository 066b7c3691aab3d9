//! Patterns and rolled files on a server, inside a tenant's grants.

use std::os::unix::fs::symlink;

use crate::*;

#[test]
fn a_tenant_follows_a_pattern_into_rolled_files() {
    let server = Server::start();
    let tenant = server.tenant("acme", &[]);
    let spout = json!({"path": "in/**/*.log", "follow": true});
    let sink = json!({"path": "out/n.txt", "format": "lines", "roll-every": "50ms"});
    tenant.deploy(&to_file(&spout, &sink)).output().succeeds();
    tenant.write("in/a/one.log", "one\n");
    tenant.wait_until("a complete file", || rolled(&tenant.path("out")) == [("n-00000001.txt".into(), "one\n".into())]);
    server.crash_and_restart();
    tenant.write("in/two.log", "two\n");
    tenant.wait_until("another", || rolled(&tenant.path("out")).len() > 1);
    assert_eq!(rolled(&tenant.path("out"))[1].1, "two\n");
}

#[test]
fn a_pattern_reaches_nothing_outside_the_grants() {
    let (server, outside) = (Server::start(), Scratch::new());
    let (tenant, secret) = (server.tenant("acme", &[]), outside.write("secret.log", "secret\n"));
    let deploy = |path: &Value| tenant.deploy(&to_file(&json!({"path": path}), &json!({"path": "out"}))).output();
    assert!(!deploy(&json!(outside.path("*.log"))).says(&["may not read"]).exit.success());

    tenant.write("in/own/a.log", "own\n");
    symlink(outside.path(""), tenant.path("in/linked")).unwrap();
    deploy(&json!("in/*/*.log")).succeeds();
    tenant.wait_until_it_is("files", "finished");
    assert_eq!(tenant.rows("out").texts("line"), ["own"]);

    symlink(secret, tenant.path("in/own/b.log")).unwrap();
    let yaml =
        to_file(&json!({"path": "in/own/*.log"}), &json!({"path": "other"})).replace("name: files", "name: other");
    let ended = tenant.deploy(&yaml).output();
    let is_refused = |text: &str| text.contains("leads out of the folders");
    tenant.wait_until("the refusal", || is_refused(&ended.stderr) || is_refused(&tenant.status("other").0.to_string()));
    assert!(tenant.rows("other").is_empty());
}
