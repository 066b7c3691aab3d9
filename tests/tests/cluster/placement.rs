//! Where topologies run, and that changing them works as on a single server.

use std::{collections::BTreeSet, fs, thread};

use arashi_tests::*;

/// Counts the lines that are posted to it, but for `bad`, which becomes a dead letter.
const COUNTS: &str = r#"
name: ${name}
plugins: { faulty: "${plugins}/faulty" }
spouts:
  door: { use: http }
bolts:
  picky:
    use: faulty/misbehave
    parallelism: ${tasks:-1}
    config: { when: "${bad:-bad}", action: fail }
    inputs: [{ from: door, grouping: fields, by: [line] }]
pipelines:
  counting:
    from: picky
    parallelism: ${tasks:-1}
    steps: [{ group-by: [line] }, { persistent-aggregate: { use: count, as: count, state: STATE } }]
queries:
  QUERY:
    steps: [{ state-scan: { state: STATE } }, { aggregate: { use: sum, fields: [count], as: sum } }]
"#;

const COPY: &str = r#"
name: copy
spouts:
  lines: { use: file, config: { path: in.txt, follow: true } }
bolts:
  out: { use: file, config: { path: out.jsonl }, inputs: [{ from: lines }] }
"#;

fn deploy_as(client: &Client, name: &str, query: &str, state: &str) -> Invocation {
    let file = client.write(&format!("{name}.yaml"), COUNTS.replace("QUERY", query).replace("STATE", state));
    client.deploy_file(file).set("name", name)
}

fn deploy(client: &Client, name: &str) -> Invocation {
    deploy_as(client, name, name, "counts")
}

/// Posts 20 different lines once, and expects them to bring the sum to `sum`.
#[track_caller]
fn count(client: &Client, name: &str, sum: u32) {
    let (door, body) = (format!("/v1/topologies/{name}/spouts/door"), lines(0..20));
    client.wait_until("the lines to be taken", || {
        let answer = client.post(&door, &body);
        assert!(answer.status == 200 || answer.body.contains("nothing was taken"), "{}", answer.body);
        answer.status == 200
    });
    assert_eq!(client.post(&format!("/drpc/{name}"), "").body.trim(), format!("[[{sum}]]"));
}

#[track_caller]
fn wait_for_width(cluster: &Cluster, name: &str, nodes: usize) {
    wait_until(&format!("`{name}` to run on {nodes} nodes"), || cluster.homes(name).len() == nodes);
}

fn copies(cluster: &Cluster, name: &str) -> usize {
    let has_it = |node: &&Server| cluster.dir().path(node.name()).join("tenants/default/state").join(name).exists();
    cluster.nodes().iter().filter(has_it).count()
}

#[test]
#[ignore = "needs nats-server"]
fn a_spread_topology_is_upgraded_rolled_back_replayed_and_deleted() {
    let cluster = Cluster::start(3);
    let (a, b, c) = (&cluster[0], &cluster[1], &cluster[2]);
    deploy(a, "it").args(["--nodes", "4"]).output().exits(2).says(&["from 1 to 3"]);
    deploy(a, "it").set("tasks", 3).args(["--nodes", "3"]).output().succeeds();
    assert_eq!(b.status("it").nodes().len(), 3);
    count(b, "it", 20);

    b.ok(["rebalance", "it", "counting=5"]);
    assert_eq!(c.status("it").nodes().len(), 3);
    count(c, "it", 40);

    let renamed = || deploy_as(c, "it", "it", "totals").set("tasks", 3).args(["--nodes", "2"]);
    renamed().output().exits(2).says(&["`counts` would be orphaned"]);
    renamed().args(["--rename", "counts=totals"]).output().succeeds();
    wait_for_width(&cluster, "it", 2);
    count(a, "it", 60);
    a.ok(["rollback", "it", "--rename", "totals=counts"]);
    wait_for_width(&cluster, "it", 2);
    count(b, "it", 80);

    assert_eq!(b.post("/v1/topologies/it/spouts/door", "bad\n").status, 200);
    deploy(b, "it").set("tasks", 3).set("bad", "worse").args(["--nodes", "3"]).output().succeeds();
    assert_eq!(c.post("/v1/topologies/it/dead-letters/replay", r#"{"all": true}"#).json()["replayed"], 1);
    a.wait_for_answer("it", "", "[[81]]");

    a.ok(["kill", "it"]);
    cluster.node(&a.status("it").nodes()[0]).crash_and_restart();
    assert_eq!(b.status("it")["status"], "killed");
    b.ok(["activate", "it"]);
    count(c, "it", 101);

    wait_until("each node to have a copy", || copies(&cluster, "it") == 3);
    c.ok(["kill", "it", "--delete-state"]);
    assert!(cluster.nodes().iter().all(|node| node.get("/v1/topologies/it").status == 404));
    wait_until("the copies to go", || copies(&cluster, "it") == 0);
    deploy(a, "it").output().succeeds();
    assert_eq!(cluster.homes("it").len(), 1);
    count(a, "it", 20);
}

#[test]
#[ignore = "needs nats-server"]
fn of_deploys_that_race_on_different_nodes_only_those_that_fit_succeed() {
    let cluster = Cluster::start(3);
    // Each topology has three tasks.
    let races =
        [("topologies", "2", None, 2, "quota"), ("tasks", "5", None, 1, "quota"), ("tasks", "99", Some("q"), 1, "`q`")];
    for (race, (quota, limit, query, winners, refusal)) in races.into_iter().enumerate() {
        let tenant = cluster[0].tenant(&format!("t{race}"), &[&format!("--{quota}"), limit]);
        // So that no racer is held up by compiling.
        for node in ["a", "b", "c"] {
            deploy(&tenant, "trial").args(["--dry-run", "--node", node]).output().succeeds();
        }
        let racers = ["a", "b", "c"]
            .map(|node| deploy_as(&tenant, node, query.unwrap_or(node), "counts").args(["--node", node, "--inactive"]));
        let ended = thread::scope(|scope| racers.each_ref().map(|it| scope.spawn(|| it.output())).map(|it| it.join()));
        let refused = ended.iter().flatten().filter(|ended| ended.stderr.contains(refusal)).count();
        let listed = tenant.get("/v1/topologies").json()["topologies"].as_array().unwrap().len();
        assert_eq!((listed, refused), (winners, 3 - winners), "{quota} {limit}");
    }
}

#[test]
#[ignore = "needs nats-server"]
fn a_topology_that_uses_files_stays_with_its_node() {
    let cluster = Cluster::start(2);
    let (client, b) = (cluster[0].tenant("acme", &[]), &cluster[1]);
    client.write("in.txt", "1\n");
    client.deploy(COPY).output().exits(2).says(&["`lines` uses files", "--node"]);
    client.deploy(COPY).args(["--node", "z"]).output().exits(2).says(&["no node `z`"]);
    client.deploy(COPY).args(["--node", "b"]).output().succeeds();
    let wait_for_lines = |count| client.wait_until("the lines", || client.rows("out.jsonl").len() == count);
    wait_for_lines(1);

    b.stop(Signal::TERM).succeeds();
    client.append("in.txt", "2\n");
    client.wait_for_status("copy", "it to wait", |it| it.waiting().contains("pinned to the node `b`, which is down"));
    client.arashi(["rebalance", "copy", "out=1"]).output().exits(1).says(&["pinned to the node `b`"]);
    assert_eq!(client.rows("out.jsonl").len(), 1);
    b.start_again();
    wait_for_lines(2);
    assert_eq!(client.status("copy").nodes(), ["b"]);

    client.deploy(COPY).args(["--node", "a"]).output().succeeds();
    assert_eq!(client.status("copy").nodes(), ["a"]);
    client.append("in.txt", "3\n");
    wait_for_lines(3);
    assert_eq!(
        fs::read_to_string(client.path("out.jsonl")).unwrap(),
        lines((1..=3).map(|n| json!({ "line": n.to_string() })))
    );
}

#[test]
#[ignore = "needs nats-server"]
fn a_new_node_gets_its_share_and_a_large_topology_spreads_by_itself() {
    let mut cluster = Cluster::start(1);
    let names = ["one", "two", "three", "four"];
    for name in names {
        deploy(&cluster[0], name).output().succeeds();
        count(&cluster[0], name, 20);
    }
    cluster.add("b");
    let on_b = || BTreeSet::from_iter(names.into_iter().filter(|name| cluster.homes(name) == ["b"]));
    let moved = wait_for("half of them to move", || Some(on_b()).filter(|moved| moved.len() == 2));
    names.iter().for_each(|name| count(&cluster[1], name, 40));

    let cores = thread::available_parallelism().unwrap().get();
    deploy(&cluster[0], "large").set("tasks", 2 * cores).output().succeeds();
    assert_eq!(cluster.homes("large").len(), 2);
    count(&cluster[0], "large", 20);
    assert_eq!(on_b(), moved);
}
