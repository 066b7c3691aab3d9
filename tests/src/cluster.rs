//! Several `arashi serve --cluster` on real NATS servers.

use std::{ops::Index, sync::Arc, thread};

use crate::{
    Invocation, Scratch, Server, Signal, Status, Value,
    services::{NatsCluster, free_port},
    wait_for, wait_until,
};

const KEY_FILE: &str = "cluster.key";
const SHOWN_LINES: usize = 60;

/// Its nodes share one scratch folder, where each keeps its own files under its name. If the test fails, their logs
/// are printed.
pub struct Cluster {
    nodes: Vec<Server>,
    dir: Arc<Scratch>,
    pub nats: NatsCluster,
    /// Of the nodes that are added from now on.
    pub lease: &'static str,
}

impl Cluster {
    /// The nodes `a`, `b` and so on, on one NATS server.
    #[track_caller]
    pub fn start(nodes: usize) -> Self {
        Self::on(NatsCluster::start(1)).with_nodes(nodes)
    }

    /// It has no nodes yet.
    pub fn on(nats: NatsCluster) -> Self {
        let dir = Arc::new(Scratch::new());
        dir.write(KEY_FILE, String::from_iter((0..48).map(|_| fastrand::alphanumeric())));
        Self { nodes: Vec::new(), dir, nats, lease: "4s" }
    }

    #[track_caller]
    pub fn with_nodes(mut self, count: usize) -> Self {
        for name in ('a'..).take(count) {
            self.add(&name.to_string());
        }
        self.wait_until_up();
        self
    }

    /// Starts one more node, and waits until it is ready.
    #[track_caller]
    pub fn add(&mut self, name: &str) -> &Server {
        self.add_as(name, self.serve(name, &self.nats.urls()))
    }

    /// `serve` is what [`Self::serve`] gave for this name, with any changes.
    #[track_caller]
    pub fn add_as(&mut self, name: &str, serve: Invocation) -> &Server {
        self.nodes.push(Server::start_in(Arc::clone(&self.dir), name, serve));
        self.node(name)
    }

    /// The command of a node that reaches NATS at `urls`. It keeps its port through restarts.
    pub fn serve(&self, name: &str, urls: &str) -> Invocation {
        self.serve_on(name, urls, free_port())
    }

    pub fn serve_on(&self, name: &str, urls: &str, port: u16) -> Invocation {
        let serve = self.dir.arashi(["serve", "--data-dir", name, "--listen", &format!("127.0.0.1:{port}")]);
        serve.args(["--cluster", urls, "--cluster-key", KEY_FILE, "--node-name", name, "--lease", self.lease])
    }

    pub fn dir(&self) -> &Scratch {
        &self.dir
    }

    /// In the order of their first start, running or not.
    pub fn nodes(&self) -> &[Server] {
        &self.nodes
    }

    #[track_caller]
    pub fn node(&self, name: &str) -> &Server {
        let Some(node) = self.nodes.iter().find(|node| node.name() == name) else { panic!("no node is `{name}`") };
        node
    }

    /// The first node whose process has not exited.
    #[track_caller]
    pub fn any(&self) -> &Server {
        self.running().next().expect("a node is running")
    }

    /// The first node but `name` whose process has not exited.
    #[track_caller]
    pub fn other_than(&self, name: &str) -> &Server {
        self.running().find(|node| node.name() != name).expect("another node is running")
    }

    /// Waits until a topology of the tenant `default` is active, and gives its nodes. The first is its owner.
    #[track_caller]
    pub fn homes(&self, topology: &str) -> Vec<String> {
        let path = format!("/v1/topologies/{topology}");
        wait_for(&format!("`{topology}` to be active"), || {
            let answer = self.running().find_map(|node| node.try_request("GET", &path, ""))?;
            let status = (answer.status == 200).then(|| Status(answer.json()))?;
            (status["status"] == "active").then(|| status.nodes())
        })
    }

    #[track_caller]
    pub fn owner(&self, topology: &str) -> &Server {
        self.node(&self.homes(topology)[0])
    }

    /// Waits until each node that is running lists all of them as up.
    #[track_caller]
    pub fn wait_until_up(&self) {
        for node in self.running() {
            wait_until(&format!("`{}` to see every node", node.name()), || {
                let listed = node.arashi(["node", "list", "--json"]).output();
                let listed: Vec<Value> = serde_json::from_str(&listed.stdout).unwrap_or_default();
                let is_up = |name| listed.iter().any(|entry| entry["name"] == name && entry["status"] == "up");
                self.running().map(Server::name).all(is_up)
            });
        }
    }

    /// The nodes whose processes have not exited.
    pub fn running(&self) -> impl Iterator<Item = &Server> {
        self.nodes.iter().filter(|node| !node.process().has_exited())
    }
}

impl Index<usize> for Cluster {
    type Output = Server;

    fn index(&self, index: usize) -> &Server {
        &self.nodes[index]
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // A thread that still has a client would keep its node alive, even past the end of the tests.
        self.nodes.iter().for_each(|node| node.process().signal(Signal::KILL));
        for node in &self.nodes {
            let log = node.process().stderr();
            let panicked = log.lines().any(|line| line.starts_with("thread '") && line.contains("panicked"));
            if thread::panicking() || panicked {
                let shown = log.lines().skip(log.lines().count().saturating_sub(SHOWN_LINES));
                eprintln!("--- node {}\n{}", node.name(), crate::lines(shown));
            }
            assert!(thread::panicking() || !panicked, "the node `{}` panicked", node.name());
        }
    }
}
