//! Tenants, their quotas and their backups are the cluster's, whichever node is asked.

mod backups;
mod folders;
mod quotas;
mod tenants;

use std::{fs, path::Path};

use arashi_tests::*;

/// Sums numbers by their last digit. Any one commit has the numbers from 0 up to some end.
const SUMS: &str = "name: NAME
guarantee: exactly-once
plugins: { probes: '${fixtures}/probes' }
spouts:
  numbers: { use: probes/numbers, config: { count: '${count:-1000000000}', pause-millis: 20 } }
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
    steps: [{ persistent-aggregate: { use: count, as: count, state: counts } }]
queries:
  NAME-sum:
    steps: [{ state-scan: { state: sums, as: [digit, part] } }, { aggregate: { use: sum, fields: [part], as: all } }]
  NAME-count:
    steps: [{ state-scan: { state: counts, as: count } }, { project: [count] }]
";

fn deploy_sums(client: &Client, name: &str) -> Invocation {
    client.deploy(&SUMS.replace("NAME", name))
}

/// How many numbers a topology of [`SUMS`] has counted.
#[track_caller]
fn counted(client: &Client, name: &str) -> i64 {
    ask(client, &format!("{name}-count"))
}

/// For one that is not running: its count, which its sums must agree with.
#[track_caller]
fn checked_count(client: &Client, name: &str) -> i64 {
    let count = counted(client, name);
    assert_eq!(ask(client, &format!("{name}-sum")), (0..count).sum::<i64>(), "`{name}` has {count} numbers");
    count
}

#[track_caller]
fn ask(client: &Client, query: &str) -> i64 {
    let answer = || Some(client.post(&format!("/drpc/{query}"), "")).filter(|answer| answer.status == 200);
    client.wait_for(&format!("`{query}` to answer"), answer).json()[0][0].as_i64().unwrap_or(0)
}

/// A tenant's token at each node.
fn everywhere(cluster: &Cluster, tenant: &Client) -> Vec<Client> {
    cluster.nodes().iter().map(|node| node.with_token(&tenant.token)).collect()
}

/// Every file below a folder, with its content.
fn files(folder: &Path) -> Vec<(String, Vec<u8>)> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let read = |path: &Path| vec![(path.display().to_string(), fs::read(path).unwrap_or_default())];
    sorted(paths.flat_map(|path| if path.is_dir() { files(&path) } else { read(&path) }))
}
