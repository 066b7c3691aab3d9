//! What a tenant's uploads, paths and plugins can reach on a server.

mod components;
mod grants;
mod secrets;

use arashi_tests::{Client, Invocation};

/// Copies the lines of one file to another.
fn copy(client: &Client, from: &str, to: &str) -> Invocation {
    let topology = r#"
name: copy
spouts:
  lines: { use: file, config: { path: "${from}" } }
bolts:
  out: { use: file, config: { path: "${to}" }, inputs: [{ from: lines }] }
"#;
    client.deploy(topology).set("from", from).set("to", to)
}
