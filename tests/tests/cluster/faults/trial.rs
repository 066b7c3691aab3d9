//! A cluster at work, for a test to strike.

use std::{collections::BTreeMap, sync::Arc, thread, time::Instant};

use arashi_tests::*;

use super::{feed::Feed, watcher::Watcher, wire::Log, workloads::Workload};

pub struct Trial {
    pub watcher: Arc<Watcher>,
    pub cluster: Cluster,
    workloads: &'static [Workload],
    logs: BTreeMap<Workload, Log>,
    feed: Feed,
    began: Instant,
}

impl Trial {
    pub fn start(cluster: Cluster, workloads: &'static [Workload]) -> Self {
        let (began, feed, watcher) = (Instant::now(), Feed::start(), Watcher::new(workloads));
        cluster.wait_until_up();
        let deploy = |workload: Workload| Log::begun_by(&cluster.nats, || workload.deploy(&cluster[0], &feed));
        let logs = workloads.iter().map(|&workload| (workload, deploy(workload))).collect();
        cluster.nodes().iter().for_each(|node| watcher.watch(node));
        let trial = Self { watcher, cluster, workloads, logs, feed, began };
        trial.settle("the start");
        trial
    }

    pub fn log(&self, workload: Workload) -> Log {
        self.logs[&workload].clone()
    }

    /// Waits until it runs on as many nodes as it asked for, and gives them. The first is its owner.
    #[track_caller]
    pub fn homes(&self, workload: Workload) -> Vec<String> {
        let nodes = || self.nodes_of(workload, self.cluster.any());
        let what = format!("{} to run on {} nodes", workload.tenant, workload.nodes);
        wait_for(&what, || nodes().filter(|nodes| nodes.len() == workload.nodes))
    }

    #[track_caller]
    pub fn owner(&self, workload: Workload) -> &Server {
        self.cluster.node(&self.homes(workload)[0])
    }

    /// Where it is active, as far as `asked` can tell.
    #[track_caller]
    pub fn nodes_of(&self, workload: Workload, asked: &Server) -> Option<Vec<String>> {
        workload.status(asked).filter(|status| status["status"] == "active").map(|status| status.nodes())
    }

    /// Waits until every workload has left a node, and goes on without it.
    #[track_caller]
    pub fn go_on_without(&self, node: &Server, after: &str) {
        let (name, asked) = (node.name(), self.cluster.other_than(node.name()));
        for &workload in self.workloads {
            wait_until(&format!("{} to leave `{name}` after {after}", workload.tenant), || {
                self.nodes_of(workload, asked).is_some_and(|nodes| nodes.iter().all(|node| node != name))
            });
        }
        self.watcher.wait_for_progress(&format!("after {after}"));
        self.note(&format!("goes on without `{name}` after {after}"));
    }

    /// Waits until every workload has all its nodes, and is at work.
    #[track_caller]
    pub fn settle(&self, after: &str) {
        self.workloads.iter().for_each(|&workload| drop(self.homes(workload)));
        self.watcher.wait_for_progress(&format!("after {after}"));
        self.note(&format!("has settled after {after}"));
    }

    /// Leaves the cluster settled, for the next fault.
    #[track_caller]
    pub fn assert_exact(&self, after: &str) {
        self.workloads.iter().for_each(|&workload| self.assert_exact_in(workload, after));
        self.note(&format!("is exact after {after}"));
        self.settle("that check");
    }

    #[track_caller]
    pub fn assert_exact_in(&self, workload: Workload, after: &str) {
        workload.assert_exact(self.cluster.any(), &self.feed, after);
    }

    #[track_caller]
    pub fn finish(self) {
        self.workloads.iter().for_each(|workload| workload.assert_output_exact(&self.feed));
        self.watcher.assert_no_fault("at the end");
    }

    /// A test that fails shows these as its history.
    pub fn note(&self, what: &str) {
        eprintln!("at {:5.1} s the cluster {what}", self.began.elapsed().as_secs_f64());
    }
}

impl Drop for Trial {
    /// A test that fails shows what each workload has to say.
    fn drop(&mut self) {
        let Some(node) = self.cluster.running().next().filter(|_| thread::panicking()) else { return };
        for workload in self.workloads {
            eprintln!("--- {}, whose newest answer showed {}", workload.tenant, self.watcher.newest(*workload));
            for route in ["", "/logs"] {
                let path = format!("/v1/topologies/{}{route}", workload.topology());
                let answer = node.in_tenant(workload.tenant).try_request("GET", &path, "");
                eprintln!("{}", answer.map_or("no answer".to_owned(), |answer| answer.body));
            }
        }
    }
}
