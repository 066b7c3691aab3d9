//! A node's data folder is a cache, and no other folder is taken for one.

use std::fs;

use arashi_tests::{services::NatsCluster, *};

use super::{checked_count, counted, deploy_sums, files};

const SECRETIVE: &str = "name: secretive
plugins: { probes: '${fixtures}/probes' }
spouts: { idle: { use: probes/numbers, config: { stays-open: true } } }
bolts:
  risky: { use: probes/stumble, config: { aliases: { unused: '${secret:key}' } }, inputs: [{ from: idle }] }
";

#[test]
#[ignore = "needs nats-server"]
fn a_node_comes_back_whole_from_a_wiped_or_damaged_folder() {
    let cluster = Cluster::start(1);
    let (node, acme) = (&cluster[0], cluster[0].tenant("acme", &["--memory", "300MiB"]));
    acme.arashi(["secret", "set", "key"]).feed("hunter2").succeeds();
    acme.deploy(SECRETIVE).output().succeeds();
    deploy_sums(&acme, "sums").output().succeeds();
    let kept = || {
        let tenant = acme.get("/v1/tenant").json();
        let lists = ["tokens", "secrets", "components", "audit"].map(|list| acme.get(&format!("/v1/{list}")).json());
        json!([tenant["created"], tenant["quotas"], tenant["grants"], lists])
    };
    let before = kept();
    let wipe = || fs::remove_dir_all(cluster.dir().path("a")).unwrap();
    let damage = || {
        fs::remove_dir_all(cluster.dir().path("a/compiled")).unwrap();
        let components = files(&cluster.dir().path("a/tenants/acme/components"));
        assert_eq!(components.len(), 1);
        fs::write(&components[0].0, "not a plugin").unwrap();
    };
    for harm in [&wipe as &dyn Fn(), &damage] {
        let count = counted(&acme, "sums");
        node.stop(Signal::TERM).succeeds();
        harm();
        node.start_again();
        assert_eq!((cluster.dir().read("a/admin.token").trim(), kept()), (&*node.token, before.clone()));
        assert!(counted(&acme, "sums") >= count);
        acme.wait_until("more numbers", || counted(&acme, "sums") > count);
        acme.wait_until_it_is("secretive", "active");
    }
    acme.ok(["deactivate", "sums"]);
    checked_count(&acme, "sums");
}

#[test]
#[ignore = "needs nats-server"]
fn a_folder_of_another_kind_or_cluster_is_refused_and_left_as_it_is() {
    let (cluster, single) = (Cluster::start(1), Server::start());
    for server in [&cluster[0], &single] {
        deploy_sums(server, "sums").set("count", 10).output().succeeds();
        server.wait_until_it_is("sums", "finished");
        server.stop(Signal::TERM).succeeds();
    }
    let (folder, dir) = (single.path(Server::DATA_DIR), cluster.dir());
    let as_node = dir.arashi(["serve", "--cluster", &cluster.nats.urls(), "--cluster-key", "cluster.key"]).listen();
    let other = NatsCluster::start(1);
    for (invocation, folder, says) in [
        (as_node.args(["--data-dir"]).args([&folder]), &folder, "belongs to a single server"),
        (dir.arashi(["serve", "--data-dir", "a"]).listen(), &dir.path("a"), "belongs to a node of a cluster"),
        (dir.run(&super::SUMS.replace("NAME", "sums")).args(["--data-dir", "a"]), &dir.path("a"), "belongs to a node"),
        (cluster.serve("a", &other.urls()), &dir.path("a"), "belongs to another cluster"),
    ] {
        let before = files(folder);
        invocation.output().exits(1).says(&[says]);
        assert!(files(folder) == before, "{says}, and was changed");
    }
    for server in [&cluster[0], &single] {
        server.start_again();
        assert_eq!(checked_count(server, "sums"), 10);
    }
}
