//! A quota is for all nodes together.

use std::{
    thread,
    time::{Duration, Instant},
};

use arashi_tests::*;

use super::everywhere;

const GREEDY: &str = r#"
name: ${name}
plugins: { hostile: "${fixtures}/hostile" }
spouts:
  lines: { use: file, config: { path: input.txt } }
bolts:
  offend: { use: hostile/offend, config: { how: "${how}" }, limits: { call-time: 10m }, inputs: [{ from: lines }] }
"#;

/// It is named after its node.
fn deploy(tenant: &Client, node: &str, how: &str) {
    tenant.deploy(GREEDY).set("name", node).set("how", how).args(["--node", node]).output().succeeds();
}

fn usage(node: &Server, tenant: &str, what: &str) -> f64 {
    node.get(&format!("/v1/tenants/{tenant}")).json()["usage"][what].as_f64().unwrap()
}

fn wait_for_pause(tenant: &Client, topology: &str, quota: &str) {
    tenant.wait_for_status(topology, &format!("a wait for the {quota}"), |status| {
        assert_ne!(status["status"], "finished", "{}", status.0);
        status.waiting().contains(quota)
    });
}

const fn mib(count: u32) -> f64 {
    (count << 20) as f64
}

#[test]
#[ignore = "needs nats-server"]
fn bytes_that_one_node_holds_are_not_there_for_another() {
    let cluster = Cluster::start(2);
    let hoarder = cluster[0].tenant("hoarder", &["--storage", "24MiB"]);
    // 15 MiB for each topology.
    hoarder.write("input.txt", lines(0..60));
    deploy(&hoarder, "a", "flood-state");
    hoarder.wait_until_it_is("a", "finished");
    let stored = |node| usage(node, "hoarder", "stored_bytes");
    wait_until("both nodes to agree", || stored(&cluster[1]) == stored(&cluster[0]));
    assert!((mib(12)..mib(20)).contains(&stored(&cluster[1])));
    deploy(&hoarder, "b", "flood-state");
    wait_for_pause(&hoarder, "b", "stored-bytes quota of 24.0 MiB");
    hoarder.ok(["kill", "a", "--delete-state"]);
    hoarder.wait_until_it_is("b", "finished");

    // 48 MiB for each topology, for as long as it runs.
    let glutton = cluster[0].tenant("glutton", &["--memory", "90MiB"]);
    glutton.write("input.txt", "one\n");
    let following = GREEDY.replace("input.txt", "input.txt, follow: true");
    let deploy = |node| glutton.deploy(&following).set("name", node).set("how", "need-memory").args(["--node", node]);
    deploy("a").output().succeeds();
    wait_until("the other node to hear", || usage(&cluster[1], "glutton", "memory_bytes") > mib(48));
    deploy("b").output().succeeds();
    wait_for_pause(&glutton, "b", "memory quota of 90 MiB");
    glutton.ok(["kill", "a"]);
    glutton.wait_for_status("b", "its line to be taken", |status| status.count("offend", "emitted") == 1);
}

#[test]
#[ignore = "needs nats-server"]
fn rates_are_divided_between_nodes_and_their_totals_add_up() {
    const WINDOW: Duration = Duration::from_secs(3);
    let cluster = Cluster::start(3);
    let spinner = cluster[0].tenant("spinner", &[]);
    spinner.write("input.txt", "one\n");
    ["a", "b", "c"].iter().for_each(|node| deploy(&spinner, node, "spin-in-execute"));
    cluster[0].ok(["tenant", "update", "spinner", "--cpu", "0.06"]);
    let clients = everywhere(&cluster, &cluster[0].tenant("caller", &["--request-rate", "9"]));

    let call = |client: &Client, began: Instant| {
        let mut statuses = Vec::new();
        while began.elapsed() < WINDOW {
            statuses.push(client.get("/v1/whoami").status);
            thread::sleep(Duration::from_millis(20));
        }
        statuses
    };
    let mut statuses = Vec::<u16>::new();
    // Each node on its own would allow three times the quotas.
    wait_until("a window in which the nodes keep to the quotas", || {
        let (began, cpu) = (Instant::now(), usage(&cluster[0], "spinner", "cpu_seconds"));
        let answered = thread::scope(|scope| {
            let threads = Vec::from_iter(clients.iter().map(|client| scope.spawn(move || call(client, began))));
            Vec::from_iter(threads.into_iter().flat_map(|thread| thread.join().unwrap()))
        });
        let per_second = |amount: f64| amount / began.elapsed().as_secs_f64();
        let cores = per_second(usage(&cluster[0], "spinner", "cpu_seconds") - cpu);
        let admitted = per_second(answered.iter().filter(|status| **status == 200).count() as f64);
        eprintln!("{cores:.3} cores; {admitted:.1} of {:.1} requests a second", per_second(answered.len() as f64));
        statuses.extend(&answered);
        answered.contains(&429) && (0.04..0.08).contains(&cores) && (7.0..11.0).contains(&admitted)
    });

    let totals = [statuses.len(), statuses.iter().filter(|status| **status == 429).count()].map(|count| count as f64);
    let totals_at = |node| ["requests", "requests_refused"].map(|what| usage(node, "caller", what));
    wait_until("every node to have the totals", || cluster.nodes().iter().all(|node| totals_at(node) == totals));
    ["a", "b", "c"].iter().for_each(|name| drop(spinner.ok(["kill", name, "--grace", "0s"])));
    cluster.nodes().iter().for_each(|node| drop(node.stop(Signal::TERM)));
    cluster[1].start_again();
    assert_eq!(totals_at(&cluster[1]), totals);
}
