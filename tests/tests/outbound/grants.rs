//! What a topology asks for must be within its tenant's grants.

use arashi_tests::{Scratch, Server};

use crate::{
    fetching,
    service::{Service, reply},
    sink::sending,
};

/// Reads the file `orders` and writes the file `out`, as a server has no standard input.
pub fn on_files(yaml: &str) -> String {
    yaml.replace("use: stdin", "use: file, config: { path: orders }")
        .replace("use: stdout", "use: file, config: { path: out }")
}

#[test]
fn a_plugin_gets_a_host_once_it_is_granted_and_until_it_is_revoked() {
    let (server, service) = (Server::start(), Service::start(|_| reply(200, "in")));
    let tenant = server.tenant("acme", &["--allow-host", "127.0.0.1:1"]);
    tenant.write("orders", format!("GET {}\n", service.url("/")));
    let query = "queries: { ask: { steps: [{ map: { use: fetch/send, fields: [args] } }] } }\n";
    let yaml = on_files(&fetching(&format!("'{}'", service.address), "")) + query;
    let remedy = format!("`arashi tenant update acme --allow-host {}`", service.address);
    tenant.deploy(&yaml).output().exits(2).says(&["topology.yaml:2", &remedy]);

    server.ok(["tenant", "update", "acme", "--allow-host", "127.0.0.0/8"]);
    tenant.deploy(&yaml).output().succeeds();
    tenant.wait_until_it_is("fetching", "finished");
    assert_eq!(tenant.rows("out").texts("line"), ["200 in"]);
    let ask = || tenant.post("/drpc/ask", format!("GET {}", service.url("/"))).status;
    assert_eq!(ask(), 200);

    server.ok(["tenant", "update", "acme", "--revoke", "127.0.0.0/8"]);
    assert_ne!(ask(), 200);
    assert!(tenant.ok(["status", "fetching"]).contains(&remedy));
    assert_eq!(service.paths().len(), 2);
}

#[test]
fn the_sink_is_refused_a_host_that_is_not_granted_even_in_a_secret_url() {
    let (server, service) = (Server::start(), Service::start(|_| reply(200, "")));
    let tenant = server.tenant("acme", &[]);
    tenant.write("in", "a\n");
    tenant.arashi(["secret", "set", "hook"]).feed(service.url("/hunter2")).succeeds();
    let yaml = sending("url: '${secret:hook}'");
    let refused = tenant.deploy(&yaml).output().exits(2).says(&[&format!("--allow-host {}", service.address)]);
    assert!(!refused.stderr.contains("hunter2"), "{refused}");
    server.ok(["tenant", "update", "acme", "--allow-host", &service.address.to_string()]);
    tenant.deploy(&yaml).output().succeeds();
    tenant.wait_until_it_is("sending", "finished");
    assert_eq!(service.paths(), ["/hunter2"]);
}

#[test]
fn a_request_that_is_miswritten_is_shown_at_its_line() {
    let yaml = r#"name: wrong
plugins:
  a: { path: "${fixtures}/fetch", hosts: ["https://a.example/v1"] }
  b: { path: "${fixtures}/fetch", host: [a.example] }
  c: { path: "${fixtures}/fetch", folders: { ./data: /data } }
  d: { path: "${fixtures}/fetch", folders: [./data] }
  e: { hosts: [a.example] }
spouts: { in: { use: stdin } }
"#;
    let problems =
        ["no scheme or path", "did you mean `hosts`", "`./data` must be an absolute", "a mapping", "needs `path`"];
    Scratch::new().on_yaml("validate", yaml).output().exits(2).says(&problems).says(&["topology.yaml:3"]);
}
