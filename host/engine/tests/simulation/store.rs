//! A store whose writes take time and sometimes fail. A crash may land on either side of one.

use std::{ops::Range, sync::Arc};

use arashi_model::{Clock, Commit, Committed, Fault, KeyedSchema, Record, Store, TaskState};
use arashi_state::KvStore;
use async_trait::async_trait;
use tokio::time::{Duration, sleep};

use crate::world::World;

pub struct ShakyStore {
    inner: KvStore,
    world: Arc<World>,
}

impl ShakyStore {
    pub fn new(inner: KvStore, world: Arc<World>) -> Self {
        Self { inner, world }
    }
}

#[async_trait]
impl Store for ShakyStore {
    fn declare(&self, nodes: &[(&str, &KeyedSchema)], clock: Arc<dyn Clock>) -> Result<(), Fault> {
        self.inner.declare(nodes, clock)
    }

    fn task_state(&self, node: &str, groups: Range<u16>, cache_bytes: usize) -> Result<Arc<dyn TaskState>, Fault> {
        self.inner.task_state(node, groups, cache_bytes)
    }

    fn committed(&self) -> Result<Arc<dyn Committed>, Fault> {
        self.inner.committed()
    }

    fn records(&self, prefix: &[u8], after: Option<&[u8]>, limit: usize) -> Result<Vec<Record>, Fault> {
        self.inner.records(prefix, after, limit)
    }

    async fn commit(&self, commit: Arc<Commit>) -> Result<(), Fault> {
        sleep(Duration::from_millis(self.world.below(8))).await;
        if self.world.one_in(20) {
            return Err(Fault::unavailable("the disk is full"));
        }
        self.inner.commit(commit).await?;
        self.world.dawdle().await;
        Ok(())
    }
}
