//! This server as one node of several.

pub(crate) mod placement;

mod catalog;
mod gateway;

use std::{path::Path, time::Duration};

use anyhow::{Context, anyhow};
use arashi_cluster::{Applicant, Nats, Node, NodeId, Options};
use arashi_model::{Fault, FaultKind};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, timeout};

#[cfg(test)]
pub(crate) use self::catalog::testing;
pub(crate) use self::catalog::{Conflicts, Mirror, Record, Version, await_restarts, take_up_duties};
pub(crate) use self::gateway::{Errand, Passage, Wanted, admit_passed};
use crate::files::{read_json, write_json};

const IDENTITY_FILE: &str = "node.json";
const CONNECT_PATIENCE: Duration = Duration::from_secs(30);
const CONNECT_PAUSE: Duration = Duration::from_secs(2);
const FAREWELL_TIME: Duration = Duration::from_secs(2);

/// Which cluster to join, and as whom.
pub struct Membership {
    pub nats: Options,
    pub name: Option<String>,
    pub lease: Duration,
}

#[derive(Clone)]
pub struct Cluster {
    pub(crate) nats: Nats,
    pub(crate) node: Node,
    pub(crate) mirror: Mirror,
}

/// What a data folder remembers of its node.
#[derive(Serialize, Deserialize)]
struct Identity {
    name: String,
    mark: String,
}

impl Cluster {
    /// `data_dir` must be locked by this process. The node keeps the name that it was last given.
    pub async fn join(Membership { nats, name, lease }: Membership, data_dir: &Path) -> anyhow::Result<Self> {
        let Identity { name, mark } = Identity::keep(data_dir, name)?;
        let nats = connect(&nats).await?;
        let node = Node::join(nats.clone(), Applicant { name, folder: mark, lease }).await?;
        tracing::info!("joined the cluster as the node `{}`", node.id());
        let mirror = Mirror::start(&nats, &node).await?;
        Ok(Self { nats, node, mirror })
    }

    /// Returns only if another process takes this node's name.
    pub async fn replaced(&self) -> anyhow::Error {
        self.node.replaced().await;
        anyhow!("another process has joined the cluster as `{}`; give each its own --node-name", self.node.id())
    }

    pub(crate) async fn begin_leaving(&self) {
        // Without NATS there is nobody to tell, and `leave` says so.
        let _ = timeout(FAREWELL_TIME, self.node.begin_leaving()).await;
    }

    /// Gives up its lease, so that whatever it has not handed over is taken at once.
    pub async fn leave(&self) {
        if !matches!(timeout(FAREWELL_TIME, self.node.leave()).await, Ok(Ok(()))) {
            tracing::warn!("cannot tell the cluster that this node has left; it will know when the lease runs out");
        }
    }
}

/// NATS may be starting at the same time.
async fn connect(options: &Options) -> Result<Nats, Fault> {
    let began = Instant::now();
    loop {
        match Nats::connect(options).await {
            Err(fault) if fault.kind == FaultKind::Unavailable && began.elapsed() < CONNECT_PATIENCE => {
                tracing::warn!("{fault}; trying again");
                sleep(CONNECT_PAUSE).await;
            }
            connected => return connected,
        }
    }
}

impl Identity {
    fn keep(data_dir: &Path, given: Option<String>) -> anyhow::Result<Self> {
        let path = data_dir.join(IDENTITY_FILE);
        let mut identity = match read_json(&path)? {
            Some(identity) => identity,
            None => Self::new()?,
        };
        identity.name = given.unwrap_or(identity.name);
        NodeId::check_name(&identity.name).map_err(anyhow::Error::msg)?;
        write_json(&path, &identity).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(identity)
    }

    fn new() -> anyhow::Result<Self> {
        let mark = format!("{:016x}", getrandom::u64().context("cannot name this node")?);
        Ok(Self { name: format!("node-{}", &mark[..6]), mark })
    }
}
