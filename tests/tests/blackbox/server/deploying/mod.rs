//! Deploying topologies, changing them while they run, and finding them again after a restart.

mod migrations;
mod quotas;
mod restarts;
mod statuses;
mod upgrades;

use arashi_tests::{Client, Invocation};

/// Counts the numbers below `count` by their last digit. Its spout then waits for a larger `count`.
const DIGITS: &str = r#"
name: ${name:-digits}
plugins: { probes: "${fixtures}/probes", words: "${plugins}/words" }
spouts:
  numbers: { use: probes/numbers, config: { count: "${count}", stays-open: true, pause-millis: "${pause:-0}" } }
bolts:
  bucket: { use: probes/bucket, config: { release: "${release:-1}" }, inputs: [{ from: numbers }] }
  counter:
    use: words/count
    parallelism: 2
    inputs: [{ from: bucket, grouping: fields, by: [bucket], fields: [bucket] }]
  out: { use: file, config: { path: "${name:-digits}.jsonl" }, inputs: [{ from: bucket }] }
queries:
  ending-in:
    steps:
      - state-query: { state: counter/count, fields: [args], as: count }
      - project: [count]
"#;

fn deploy(client: &Client, yaml: &str, count: u64) -> Invocation {
    client.deploy(yaml).set("count", count)
}

/// Waits until every number below `count`, a multiple of ten, has been counted once.
#[track_caller]
fn wait_for_count(client: &Client, count: u64) {
    (0..10).for_each(|digit| client.wait_for_answer("ending-in", &digit.to_string(), &format!("[[{}]]", count / 10)));
}

/// Checks that the sink has each number below `count` once, and in order.
#[track_caller]
fn expect_output(client: &Client, count: u64) {
    let lines =
        || std::fs::read(client.path("digits.jsonl")).map_or(0, |it| it.iter().filter(|it| **it == b'\n').count());
    client.wait_until("all of the output", || lines() as u64 >= count);
    assert_eq!(client.rows("digits.jsonl").ints("number"), Vec::from_iter(0..count as i64));
}
