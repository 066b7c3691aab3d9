//! Logs, taps, state, dead letters and backups.

mod archives;
mod backups;
mod dead_letters;
mod state;
mod watching;

use arashi_tests::*;

/// Counts and sums numbers by their last digit. Any one commit has the numbers from 0 up to some end.
const SUMS: &str = "name: ${name:-sums}
guarantee: exactly-once
plugins: { probes: '${fixtures}/probes' }
spouts:
  numbers: { use: probes/numbers, config: { count: '${count:-1000000000}', pause-millis: 5 } }
bolts:
  bucket: { use: probes/bucket, config: { release: '${release:-1}' }, inputs: [{ from: numbers }] }
pipelines:
  summing:
    from: bucket
    parallelism: 2
    steps:
      - group-by: [bucket]
      - persistent-aggregate: { use: sum, fields: [number], as: sum, state: sums }
  counting:
    from: bucket
    steps:
      - group-by: [bucket]
      - persistent-aggregate: { use: count, as: count, state: counts }
queries:
  sum:
    steps:
      - state-query: { state: sums, fields: [args], as: sum }
      - project: [sum]
";

/// Keeps a total of the lines of `in.txt` that it does not stumble on, and never finishes.
const STUMBLING: &str = "name: stumbling
guarantee: exactly-once
max-attempts: 1
plugins: { probes: '${fixtures}/probes' }
spouts:
  lines: { use: file, config: { path: in.txt } }
  idle: { use: probes/numbers, config: { stays-open: true } }
bolts:
  risky:
    use: probes/stumble
    config: { mended: '${mended:-false}', aliases: { unused: '${secret:password}' } }
    inputs: [{ from: lines, grouping: global }, { from: idle, grouping: global }]
  out: { use: file, config: { path: out.jsonl }, inputs: [{ from: risky }] }
";

/// A tenant that runs [`STUMBLING`] on these lines. Its secret `password` is `hunter2`.
fn stumbling(server: &Server, lines: &str) -> Client {
    let acme = server.tenant("acme", &[]);
    acme.arashi(["secret", "set", "password"]).feed("hunter2").succeeds();
    acme.write("in.txt", lines);
    acme.deploy(STUMBLING).output().succeeds();
    acme
}

/// A file is read to its end, so more of it takes another run.
fn add_line(acme: &Client, line: &str) {
    acme.ok(["deactivate", "stumbling"]);
    acme.append("in.txt", lines([line]));
    // It may halt before this is answered.
    acme.post("/v1/topologies/stumbling/activate", "");
}

/// An answer in JSON Lines.
#[track_caller]
fn rows(client: &Client, path: &str) -> Rows {
    let answer = client.get(&format!("/v1/topologies/{path}"));
    assert_eq!(answer.status, 200, "{}", answer.body);
    Rows::parse(&answer.body)
}

/// Each of the tenant's topologies, with its status.
#[track_caller]
fn listed(client: &Client) -> Vec<String> {
    let list = client.get("/v1/topologies").json();
    let topologies = list["topologies"].as_array().unwrap();
    topologies.iter().map(|it| format!("{} {}", it["name"].as_str().unwrap(), it["status"].as_str().unwrap())).collect()
}
