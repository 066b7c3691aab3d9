//! Three machines, each with a node and a NATS server. One at a time is cut off from the others, but not from Kafka
//! or from those who query it.

use std::{env, process::Command, thread};

use arashi_tests::{services::*, *};

use super::{outages::strike_each_owner, trial::Trial, workloads::ALL};

const NAMES: [&str; 3] = ["a", "b", "c"];

#[test]
#[ignore = "needs Kafka, nats-server and iproute2"]
fn counts_stay_exact_when_an_owner_is_cut_off_with_the_nats_leader() {
    if !rustix::process::geteuid().is_root() {
        return run_again_in_a_user_namespace();
    }
    let network = Network::new(NAMES.len());
    let mut cluster = Cluster::on(NatsCluster::start_on(&network.machines));
    for (index, (name, machine)) in NAMES.into_iter().zip(&network.machines).enumerate() {
        let (port, own_server) = (free_port(), format!("nats://{}", cluster.nats[index].address()));
        machine.export(port);
        machine.import(Kafka::shared().port);
        let on_machine = format!("exec {} \"$@\"", machine.enter().join(" "));
        cluster.add_as(name, cluster.serve_on(name, &own_server, port).in_shell(&on_machine));
    }
    let trial = Trial::start(cluster, ALL);
    let nats = &trial.cluster.nats;

    strike_each_owner(&trial, "a partition around", |node, fault| {
        let machine = NAMES.iter().position(|name| *name == node.name()).unwrap();
        // For some seconds after the cut, that server still believes that it leads, and answers reads.
        nats.streams().iter().for_each(|stream| nats.elect(stream, machine));
        trial.settle("the elections");
        network.cut(machine);
        trial.go_on_without(node, fault);
        thread::scope(|scope| {
            for workload in ALL {
                scope.spawn(|| assert_eq!(trial.watcher.ask(node, *workload), None, "the minority answered"));
            }
        });
        network.mend(machine);
        nats.wait_until_ready();
    });
    trial.finish();
}

/// Only root can make network namespaces, and anyone is root in a user namespace of their own.
fn run_again_in_a_user_namespace() {
    let mut again = Command::new("unshare");
    again.args(["--user", "--map-root-user"]).arg(env::current_exe().unwrap());
    let exit = again.args(["--ignored", "--exact", thread::current().name().unwrap()]).status().unwrap();
    assert!(exit.success(), "it failed in a user namespace, or none could be made; see above");
}
