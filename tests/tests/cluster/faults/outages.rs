//! Nodes and NATS servers that hang, die, come and go, one after another on one cluster.

use std::{fs, thread};

use arashi_tests::{services::NatsCluster, *};

use super::{trial::Trial, wire, workloads::*};

fn trial() -> Trial {
    Trial::start(Cluster::on(NatsCluster::start(3)).with_nodes(3), ALL)
}

/// Calls `strike` until it has hit the owner of each workload. It is given a name for the fault.
pub fn strike_each_owner(trial: &Trial, fault: &str, strike: impl Fn(&Server, &str)) {
    let mut spared = ALL.to_vec();
    while let Some(&next) = spared.first() {
        let node = trial.owner(next);
        spared.retain(|&workload| workload != next && trial.owner(workload).name() != node.name());
        strike(node, &format!("{fault} `{}`", node.name()));
        trial.watcher.wait_for_answers(node);
        trial.settle(&format!("the return of `{}`", node.name()));
    }
    trial.assert_exact(&format!("{fault} each owner"));
}

#[test]
#[ignore = "needs Kafka and nats-server"]
fn counts_stay_exact_when_nodes_hang_lose_their_disks_join_and_leave() {
    let mut trial = trial();
    strike_each_owner(&trial, "a pause of", |node, fault| pause_past_the_lease(&trial, node, fault));
    wipe_every_disk(&trial);
    replace_a_node(&mut trial);
    trial.finish();
}

#[test]
#[ignore = "needs Kafka and nats-server"]
fn counts_stay_exact_when_nats_loses_its_leader_and_then_all_its_servers() {
    let trial = trial();
    kill_the_leader(&trial);
    kill_all_of_nats(&trial);
    trial.finish();
}

fn pause_past_the_lease(trial: &Trial, node: &Server, fault: &str) {
    node.process().signal(Signal::STOP);
    trial.go_on_without(node, fault);
    // These wait in its socket, so it meets them before it can have learnt what it has lost.
    thread::scope(|scope| {
        for &workload in ALL {
            scope.spawn(move || trial.watcher.ask(node, workload));
        }
        trial.watcher.wait_for_progress(fault);
        node.process().signal(Signal::CONT);
    });
}

/// One disk while the others work, and then all at once, which leaves nothing but what NATS has.
fn wipe_every_disk(trial: &Trial) {
    let wipe = |node: &Server| {
        node.kill();
        fs::remove_dir_all(node.dir().path(node.name())).unwrap();
    };
    let owner = trial.owner(SPREAD_COUNT);
    wipe(owner);
    owner.start_again();
    trial.watcher.wait_for_answers(owner);
    trial.settle("the loss of one disk");
    trial.cluster.nodes().iter().for_each(wipe);
    trial.cluster.nodes().iter().for_each(Server::start_again);
    trial.settle("the loss of every disk");
    trial.assert_exact("the loss of disks");
}

fn replace_a_node(trial: &mut Trial) {
    trial.watcher.watch(trial.cluster.add("d"));
    let (trial, new) = (&*trial, trial.cluster.node("d"));
    wait_until("the new node to be given work", || ALL.iter().any(|&it| trial.homes(it).contains(&"d".to_owned())));
    trial.watcher.wait_for_answers(new);
    trial.assert_exact("a node was added");

    let old = ALL.iter().map(|&workload| trial.owner(workload)).find(|owner| owner.name() != "d").unwrap();
    new.ok(["node", "drain", old.name()]);
    trial.go_on_without(old, "a drain");
    wait_until("the node to be listed as drained", || {
        let listed = new.json(["node", "list"]);
        listed.as_array().unwrap().iter().any(|node| node["name"] == old.name() && node["status"] == "drained")
    });
    old.stop(Signal::TERM).succeeds();
    trial.assert_exact("a drain");
}

/// One server is made to lead every stream, so that commits, leases and queries all lose theirs.
fn kill_the_leader(trial: &Trial) {
    let (nats, fault) = (&trial.cluster.nats, "the loss of the NATS leader");
    let (leader, streams) = (nats.leader(wire::LOGS), nats.streams());
    streams.iter().for_each(|stream| nats.elect(stream, leader));
    trial.settle("the elections");
    nats[leader].service().stop(Signal::KILL);
    wait_until("other leaders", || streams.iter().all(|stream| nats.leader(stream) != leader));
    trial.settle(fault);
    trial.assert_exact(fault);
    nats[leader].start_again();
    nats.wait_until_ready();
    trial.settle("its return");
}

fn kill_all_of_nats(trial: &Trial) {
    let Cluster { nats, .. } = &trial.cluster;
    nats.iter().for_each(|server| server.service().signal(Signal::KILL));
    for node in trial.cluster.nodes() {
        let is_lapsed = || node.try_request("GET", "/readyz", "").is_some_and(|answer| answer.status == 503);
        wait_until(&format!("the lease of `{}` to lapse", node.name()), is_lapsed);
        assert_eq!(trial.watcher.ask(node, LONE_TRIDENT), None, "`{}` cannot know that it is current", node.name());
    }
    nats.iter().for_each(|server| server.start_again());
    trial.cluster.nodes().iter().for_each(|node| trial.watcher.wait_for_answers(node));
    trial.settle("the loss of all of NATS");
    trial.assert_exact("the loss of all of NATS");
}
