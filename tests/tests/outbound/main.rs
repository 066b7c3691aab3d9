//! Plugins that reach out, `concurrency`, and the `http` sink. Every service is the test's own, on loopback.

mod concurrency;
mod folders;
mod grants;
mod requests;
mod secrets;
mod service;
mod sink;
mod sink_outages;

/// Each line of standard input is an order for `fetch/send`. `bolt` is more keys for it, in YAML's flow style.
fn fetching(hosts: &str, bolt: &str) -> String {
    format!(
        r#"name: fetching
plugins: {{ fetch: {{ path: "${{fixtures}}/fetch", hosts: [{hosts}] }} }}
spouts: {{ orders: {{ use: stdin }} }}
bolts:
  send: {{ use: fetch/send, inputs: [{{ from: orders }}], {bolt} }}
  out: {{ use: stdout, inputs: [{{ from: send }}] }}
"#
    )
}
