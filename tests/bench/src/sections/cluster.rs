//! What a cluster costs, and how soon it gets over the death of a node. All its processes share this machine's cores.

use std::{
    fs,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use arashi_tests::{Status, services::NatsCluster};
use tempfile::TempDir;

use super::{
    counting::{WARM_UP_COPIES, warm_flink},
    deploys::{check_word_count, deploy_word_count},
    word_count::SPEED,
};
use crate::{
    Bench,
    inputs::Text,
    report::Figure,
    server::{Server, Tenant, wait_until},
};

const NODES: [&str; 3] = ["a", "b", "c"];
const LOOK_EVERY: Duration = Duration::from_millis(50);
const TRIDENT: &str = "trident-word-count";
/// In each cycle of the Trident example, these words come six times.
const ASKED: (&str, u64) = ("cat the dog jumped", 6);

pub fn measure(bench: &Bench) -> Result<Vec<Figure>> {
    let copies = (bench.copies() / 2).next_multiple_of(2);
    let (text, halves) = (bench.inputs.bibles(copies)?, bench.inputs.halves(copies)?);
    let peer = warm_flink(bench, "plain", WARM_UP_COPIES)?;
    let on_nodes = |nodes| speed(bench, &Cluster::start(bench)?.nodes[0], &text, nodes);
    let [single, one, two, flink] = bench.interleave([
        &|| speed(bench, &Server::start(bench)?, &text, &[]),
        &|| on_nodes(&NODES[..1]),
        &|| on_nodes(&NODES[..2]),
        &|| Ok(text.million_words_a_second(peer.count(&["plain"], &halves, &text)?.seconds)),
    ])?;
    let [failover] = bench.interleave([&|| fail_over(bench)])?;
    Ok(vec![
        Figure::new("a single server", &single, SPEED),
        Figure::new("on one node of a cluster", &one, SPEED),
        Figure::new("across two nodes", &two, SPEED),
        Figure::new("Flink plain", &flink, SPEED),
        Figure::ratio("one node / a single server", &one, &single).at_least(0.7),
        Figure::ratio("two nodes / Flink plain", &two, &flink).at_least(1.0),
        Figure::new("from a node's death to new counts", &failover, "s").at_most(25.0),
    ])
}

/// Three nodes with the default lease, on three NATS servers.
struct Cluster {
    nodes: Vec<Server>,
    _nats: NatsCluster,
    _folder: TempDir,
}

impl Cluster {
    fn start(bench: &Bench) -> Result<Self> {
        let folder = bench.arashi.scratch()?;
        let (nats, key) = (NatsCluster::start_under(folder.path(), 3), folder.path().join("cluster.key"));
        fs::write(&key, "the key of a cluster that lives for one measurement")?;
        let node = |name| {
            let serve = bench.arashi.server()?.option("--cluster", nats.urls()).option("--cluster-key", key.display());
            Server::start_as(bench, serve.option("--node-name", name))
        };
        Ok(Self { nodes: NODES.map(node).into_iter().collect::<Result<_>>()?, _nats: nats, _folder: folder })
    }
}

/// From `activate` to the end of the word count, on exactly these nodes. A single server has none.
fn speed(bench: &Bench, server: &Server, text: &Text, nodes: &[&str]) -> Result<f64> {
    let (tenant, count) = (server.tenant(bench, "counting", &[])?, nodes.len().to_string());
    let placement = nodes.first().map(|owner| ["--node", owner, "--nodes", &count]);
    let flags = Vec::from_iter(placement.into_iter().flatten().chain(["--inactive"]));
    warm_up(bench, &tenant, nodes.first().copied())?;
    deploy_word_count(&tenant, text, &flags)?;

    let began = Instant::now();
    tenant.run(["activate", "word-count"])?;
    wait_until("the count to finish", LOOK_EVERY / 5, || {
        let status = Status(tenant.status("word-count")?);
        let is_placed = status["status"] != "active" || status.nodes().len() == nodes.len();
        ensure!(is_placed, "it ran on {:?}, and was to run on {} nodes", status.nodes(), nodes.len());
        Ok(status["status"] == "finished")
    })?;
    let seconds = began.elapsed().as_secs_f64();
    check_word_count(&tenant, text)?;
    Ok(text.million_words_a_second(seconds))
}

/// Has every node compile the plugin. A run begins without a node that is slow to get ready.
fn warm_up(bench: &Bench, tenant: &Tenant, owner: Option<&str>) -> Result<()> {
    let input = format!("input={}", bench.inputs.ten_lines()?.path.display());
    let sets = ["name=warm-up", "output=warm-up.jsonl", &input].map(str::to_owned);
    let flags = Vec::from_iter(owner.into_iter().flat_map(|owner| ["--node", owner, "--nodes", "3"]));
    tenant.deploy("tests/bench/served-word-count.yaml", &sets, &flags)?;
    tenant.wait_until_finished("warm-up")
}

/// The topology has one node, so its next owner begins with neither its state nor its plugin.
fn fail_over(bench: &Bench) -> Result<f64> {
    let mut cluster = Cluster::start(bench)?;
    let tenant = cluster.nodes[0].tenant(bench, "trident", &[])?;
    deploy_trident(&tenant, "forever")?;
    let owner = Status(tenant.status(TRIDENT)?).nodes().into_iter().next();
    let owner = NODES.iter().position(|&name| Some(name) == owner.as_deref()).context("it has no owner")?;
    let owner = cluster.nodes.remove(owner);
    let tenant = tenant.at(&cluster.nodes[0]);
    let before = wait_for_more(&tenant, 0)?;

    drop(owner);
    let died = Instant::now();
    // The first answer may show only what the dead node had committed.
    let recovered = wait_for_more(&tenant, 0)?;
    wait_for_more(&tenant, recovered)?;
    let seconds = died.elapsed().as_secs_f64();

    ensure!(recovered >= before, "the answer went back from {before} to {recovered}");
    tenant.run(["deactivate", TRIDENT])?;
    let cycles = tenant.http.sum_of(ASKED.0)? / ASKED.1 + 100;
    deploy_trident(&tenant, &cycles.to_string())?;
    tenant.wait_until_finished(TRIDENT)?;
    let sum = tenant.http.sum_of(ASKED.0)?;
    ensure!(sum == cycles * ASKED.1, "after {cycles} cycles the answer is {sum}");
    Ok(seconds)
}

fn deploy_trident(tenant: &Tenant, cycles: &str) -> Result<()> {
    tenant.deploy("plugins/words/trident-word-count.yaml", &[format!("cycles={cycles}")], &["--nodes", "1"]).map(drop)
}

/// While the topology has no owner, queries are refused.
fn wait_for_more(tenant: &Tenant, than: u64) -> Result<u64> {
    let mut sum = 0;
    wait_until("the counts to grow", LOOK_EVERY, || {
        sum = tenant.http.sum_of(ASKED.0).unwrap_or(0);
        Ok(sum > than)
    })?;
    Ok(sum)
}
