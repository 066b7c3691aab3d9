//! Where a scenario runs, and what can cut a run short there.

use std::sync::Arc;

use arashi_engine::Topology;
use arashi_model::Store;
use arashi_state::{KvStore, MemoryBackend};

use crate::{graph, store::ShakyStore, world::World};

pub struct Running {
    /// The first leads.
    pub members: Vec<Topology>,
    pub store: Arc<dyn Store>,
}

pub trait Site {
    fn new(world: Arc<World>) -> Self;

    /// A run that is not to be interrupted meets only the faults that it must get over.
    async fn start(&mut self, will_be_interrupted: bool) -> Result<Running, String>;

    async fn crash(&mut self, running: &Running) -> Result<(), String>;
}

pub struct Server {
    world: Arc<World>,
    disk: Arc<MemoryBackend>,
}

impl Site for Server {
    fn new(world: Arc<World>) -> Self {
        Self { world, disk: Arc::default() }
    }

    async fn start(&mut self, _: bool) -> Result<Running, String> {
        let store = Arc::new(ShakyStore::new(KvStore::new(self.disk.clone()), self.world.clone()));
        let environment = self.world.environment(store.clone());
        let topology = Topology::start(graph::build(&self.world), environment).map_err(|it| it.message)?;
        Ok(Running { members: vec![topology], store })
    }

    async fn crash(&mut self, running: &Running) -> Result<(), String> {
        running.members[0].abort();
        Ok(())
    }
}
