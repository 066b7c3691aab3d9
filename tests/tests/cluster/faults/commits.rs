//! SIGKILL at each step of a commit. A wiretap stops the step's message, which both times the kill and shows that a
//! commit was under way.

use std::collections::BTreeMap;

use arashi_tests::{services::*, *};
use async_nats::{HeaderMap, jetstream::Context};

use super::{
    trial::Trial,
    wire::{Log, has_notice, notice},
    workloads::*,
};

const WRONG_LAST_SEQUENCE: u32 = 10071;
const ANOTHER_WRITE_IN_FLIGHT: u32 = 10164;

/// Each is named for the message that has been sent, and does not arrive.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    RequestForSnapshots,
    Barrier,
    Snapshots,
    /// Of a commit that takes several messages.
    CommitPage,
    Entry,
    /// The commit counts, and its owner does not know.
    Acknowledgement,
    /// The owner's sinks may deliver, and the others' may not yet.
    Announcement,
    ReadOfTheEntry,
    CompactionPage,
    Purge,
}

const SPREAD_STEPS: [Step; 7] = [
    Step::RequestForSnapshots,
    Step::Barrier,
    Step::Snapshots,
    Step::Entry,
    Step::Acknowledgement,
    Step::Announcement,
    Step::ReadOfTheEntry,
];

impl Step {
    fn is_at_a_follower(self) -> bool {
        matches!(self, Self::Barrier | Self::ReadOfTheEntry)
    }

    fn trap(self, log: Log) -> impl FnMut(&Message) -> bool + Send {
        let mut inbox = None;
        move |message| match self {
            Self::RequestForSnapshots => message.is_sent && has_notice(message, notice::GATHER),
            Self::Barrier => !message.is_sent && has_notice(message, notice::BARRIER),
            Self::Snapshots => !message.is_sent && has_notice(message, notice::SNAPSHOTS),
            Self::CommitPage => log.is_second_page("commits", message),
            Self::Entry => log.is_entry(message),
            Self::Acknowledgement => {
                if log.is_entry(message) {
                    inbox.clone_from(&message.reply);
                }
                inbox.as_ref() == Some(&message.subject) && !String::from_utf8_lossy(&message.payload).contains("error")
            }
            Self::Announcement => message.is_sent && has_notice(message, notice::CATCH_UP),
            Self::ReadOfTheEntry => log.is_read(message),
            Self::CompactionPage => log.is_second_page("snapshots", message),
            Self::Purge => log.is_purge(message),
        }
    }
}

struct Tapped {
    trial: Trial,
    /// By node.
    wiretaps: BTreeMap<String, Wiretap>,
}

impl Tapped {
    /// Frames do not say whose they are, so at most one workload may be spread.
    fn start(workloads: &'static [Workload]) -> Self {
        let (mut cluster, mut wiretaps) = (Cluster::on(NatsCluster::start(3)), BTreeMap::new());
        for name in ["a", "b", "c"] {
            let wiretap = Wiretap::new(&cluster.nats);
            cluster.add_as(name, cluster.serve(name, &wiretap.urls()));
            wiretaps.insert(name.to_owned(), wiretap);
        }
        Self { trial: Trial::start(cluster, workloads), wiretaps }
    }

    /// Stops a commit at a step. Gives the workload's nodes, which have not changed meanwhile.
    fn stop_at(&self, workload: Workload, step: Step) -> (Vec<String>, Hold) {
        loop {
            let homes = self.trial.homes(workload);
            let tapped = &homes[usize::from(step.is_at_a_follower())];
            let hold = self.wiretaps[tapped].hold(step.trap(self.trial.log(workload)));
            let asked = self.trial.cluster.node(&homes[0]);
            let has_moved = || self.trial.nodes_of(workload, asked).is_some_and(|nodes| nodes != homes);
            wait_until(&format!("{step:?} of {}", workload.tenant), || hold.has_caught() || has_moved());
            if hold.has_caught() {
                return (homes, hold);
            }
        }
    }

    fn kill_the_owner(&self, workload: Workload, step: Step) {
        let Self { trial, .. } = self;
        let ((homes, hold), fault) = (self.stop_at(workload, step), format!("a kill of the owner at {step:?}"));
        let owner = trial.cluster.node(&homes[0]);
        owner.kill();
        let lost = hold.lose();
        trial.go_on_without(owner, &fault);
        if step == Step::Entry {
            assert_eq!(self.deliver_late(lost)["error"]["err_code"], WRONG_LAST_SEQUENCE, "it was not fenced");
        }
        self.bring_back(owner, workload, &fault);
    }

    /// The owner lives, so its commit goes on if it can. The follower is back before its lease has lapsed.
    fn kill_a_follower(&self, workload: Workload, step: Step) {
        let (homes, hold) = self.stop_at(workload, step);
        let follower = self.trial.cluster.node(&homes[1]);
        follower.kill();
        if step.is_at_a_follower() {
            hold.lose();
        } else {
            hold.release();
        }
        self.bring_back(follower, workload, &format!("a kill of a follower at {step:?}"));
    }

    /// The second dies when it has claimed the log, and has yet to begin its term in it.
    fn kill_the_owner_and_its_successor(&self, workload: Workload) {
        let (Self { trial, .. }, fault) = (self, "a kill of the owner and of its successor");
        let owner = trial.owner(workload);
        let others = self.wiretaps.iter().filter(|(name, _)| *name != owner.name());
        let holds = Vec::from_iter(others.map(|(name, tap)| (name, tap.hold(Step::Entry.trap(trial.log(workload))))));
        owner.kill();
        let successor = wait_for("a successor", || holds.iter().find(|(_, hold)| hold.has_caught())).0;
        let successor = trial.cluster.node(successor);
        successor.kill();
        drop(holds);
        trial.go_on_without(successor, fault);
        successor.start_again();
        self.bring_back(owner, workload, fault);
    }

    fn bring_back(&self, node: &Server, workload: Workload, fault: &str) {
        node.start_again();
        self.trial.watcher.wait_for_answers(node);
        self.trial.settle(fault);
        if workload.is_fed() {
            self.trial.assert_exact_in(workload, fault);
        }
    }

    /// As a slow network might. Gives the server's answer.
    fn deliver_late(&self, Message { subject, headers, payload, .. }: Message) -> Value {
        let mut map = HeaderMap::new();
        headers.into_iter().for_each(|(name, value)| map.insert(name, value));
        let send = async |context: Context| {
            let client = context.client();
            let answer = client.request_with_headers(subject.clone(), map.clone(), payload.clone().into());
            Ok(serde_json::from_slice::<Value>(&answer.await?.payload)?)
        };
        let is_judged = |answer: &Value| answer["error"]["err_code"] != ANOTHER_WRITE_IN_FLIGHT;
        wait_for("NATS to judge a late entry", || self.trial.cluster.nats[0].attempt(send).ok().filter(is_judged))
    }
}

fn kill_at_each_step(workloads: &'static [Workload; 2]) {
    let (tapped, &[spread, lone]) = (Tapped::start(workloads), workloads);
    for step in SPREAD_STEPS {
        tapped.kill_the_owner(spread, step);
        tapped.kill_a_follower(spread, step);
    }
    tapped.trial.assert_exact("kills at each step of the spread one");
    tapped.kill_the_owner(lone, Step::Entry);
    tapped.kill_the_owner(lone, Step::Acknowledgement);
    tapped.kill_the_owner_and_its_successor(spread);
    tapped.trial.assert_exact("all the kills");
    tapped.trial.finish();
}

#[test]
#[ignore = "needs Kafka and nats-server"]
fn a_spread_word_count_and_trident_on_one_node_outlive_a_kill_at_each_step() {
    kill_at_each_step(&[SPREAD_COUNT, LONE_TRIDENT]);
}

#[test]
#[ignore = "needs Kafka and nats-server"]
fn spread_trident_and_a_word_count_on_one_node_outlive_a_kill_at_each_step() {
    kill_at_each_step(&[SPREAD_TRIDENT, LONE_COUNT]);
}

#[test]
#[ignore = "needs Kafka and nats-server"]
fn large_commits_and_compactions_outlive_a_kill_half_way() {
    let tapped = Tapped::start(&[BULKY]);
    for step in [Step::CommitPage, Step::CompactionPage, Step::Purge] {
        tapped.kill_the_owner(BULKY, step);
    }
    tapped.trial.assert_exact("all the kills");
    tapped.trial.finish();
}
