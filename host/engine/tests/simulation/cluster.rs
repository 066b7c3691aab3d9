//! Runs each run on other nodes, over the real commit log, with a JetStream that loses requests and acknowledgements.

use std::{sync::Arc, time::Duration};

use arashi_cluster::{Faults, MemoryNats, ReplicatedStore};
use arashi_engine::{Replica, Spread, Topology};
use arashi_model::{Fault, FaultKind};
use arashi_state::MemoryBackend;
use tokio::time::sleep;

use crate::{
    graph,
    network::Network,
    site::{Running, Site},
    world::World,
};

const NODES: usize = 4;
const LOG: u64 = 1;
const SILENCE: Duration = Duration::from_secs(2);

pub struct Cluster {
    world: Arc<World>,
    nats: MemoryNats,
    /// In an order that changes. A run has the first few, so the last is never a member.
    disks: [Arc<MemoryBackend>; NODES],
    generation: u64,
    network: Option<Arc<Network>>,
    /// On the first disk, if that node has already taken over.
    successor: Option<Arc<ReplicatedStore>>,
}

impl Site for Cluster {
    fn new(world: Arc<World>) -> Self {
        let nats = MemoryNats::new(world.scenario.seed).with_page_bytes([2 << 10, 1 << 20][world.below(2) as usize]);
        let chance = || [0.0, 0.01, 0.05][world.below(3) as usize];
        let [lost_requests, lost_acks, late_writes, stale_answers] = [(); 4].map(|()| chance());
        nats.set_faults(Faults { lost_requests, lost_acks, late_writes, stale_answers });
        Self { world, nats, disks: Default::default(), generation: 0, network: None, successor: None }
    }

    async fn start(&mut self, will_be_interrupted: bool) -> Result<Running, String> {
        let leader = match self.successor.take() {
            Some(successor) => successor,
            None => self.take_over(self.world.below(NODES as u64) as usize).await?,
        };
        let (world, mut replicas) = (&self.world, vec![leader.clone()]);
        for disk in &self.disks[1..2 + world.below(NODES as u64 - 2) as usize] {
            let replica = ReplicatedStore::in_memory(&self.nats.vault(), disk.clone(), LOG);
            insist(|| replica.catch_up(leader.version())).await?;
            replicas.push(replica);
        }
        let network = Network::new(world.clone(), replicas.len(), will_be_interrupted && world.one_in(2));
        let (graph, id, mut members) = (graph::build(world), world.below(u64::MAX), Vec::new());
        let pinned = graph.nodes.iter().filter(|_| world.one_in(8)).map(|node| node.name.clone()).collect::<Vec<_>>();
        for (me, replica) in replicas.iter().enumerate() {
            world.dawdle().await;
            let spread = Spread {
                id,
                members: (0..replicas.len()).map(|member| member.to_string()).collect(),
                me,
                pinned: pinned.clone(),
                transport: network.connect(me),
                replica: replica.clone(),
                patience: SILENCE,
            };
            let started = Topology::start_spread(graph.clone(), world.environment(replica.store()), spread);
            members.push(started.map_err(|it| it.message)?);
        }
        self.network = Some(network);
        Ok(Running { members, store: leader.store() })
    }

    async fn crash(&mut self, running: &Running) -> Result<(), String> {
        let world = self.world.clone();
        if world.one_in(3) {
            // The old leader knows nothing of it, and goes on trying to commit.
            self.successor = Some(self.take_over(NODES - 1).await?);
            sleep(Duration::from_millis(world.below(500))).await;
        }
        if world.one_in(2) {
            self.network.iter().for_each(|network| network.cut());
        }
        running.members[world.below(running.members.len() as u64) as usize].abort();
        Ok(())
    }
}

impl Cluster {
    async fn take_over(&mut self, node: usize) -> Result<Arc<ReplicatedStore>, String> {
        self.disks.swap(0, node);
        if self.world.one_in(3) {
            self.disks[self.world.below(NODES as u64) as usize] = Arc::default();
        }
        self.generation += 1;
        let leader = ReplicatedStore::in_memory(&self.nats.vault(), self.disks[0].clone(), LOG);
        insist(|| leader.lead(self.generation)).await?;
        Ok(leader)
    }
}

async fn insist<F: Future<Output = Result<(), Fault>>>(attempt: impl Fn() -> F) -> Result<(), String> {
    for _ in 0..100 {
        match attempt().await {
            Err(fault) if fault.kind == FaultKind::Unavailable => sleep(Duration::from_millis(100)).await,
            result => return result.map_err(|fault| fault.message),
        }
    }
    Err("the commit log stayed unavailable".to_owned())
}
