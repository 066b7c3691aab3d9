//! Gets a topology's snapshot from the node that owns it.
//!
//! Each way, a tunnel carries the length of some JSON and that JSON. The store's export follows the answer.

use std::{io, sync::Arc, time::Duration};

use arashi_cluster::{Node, NodeId, Tunnel};
use axum::http::StatusCode;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{
    snapshot::Snapshot,
    writer::{CHUNK_BYTES, Content},
};
use crate::{ApiError, App, cluster::Cluster, tenants::Tenant, topologies::Saved};

const SERVICE: &str = "snapshot";
const MAX_JSON_BYTES: u64 = 64 << 20;
/// An export holds on to its store's tables, so it must not wait for ever on a client that reads nothing.
const READER_PATIENCE: Duration = Duration::from_secs(600);

#[derive(Serialize, Deserialize)]
struct Question {
    tenant: u64,
    topology: String,
}

#[derive(Serialize, Deserialize)]
enum Answer {
    Taken { saved: Saved, bytes: u64 },
    Gone,
    Refused { status: u16, message: String },
}

pub fn serve_snapshots(app: &App, cluster: &Cluster) {
    let app = app.clone();
    cluster.node.listen(SERVICE, move |tunnel| {
        let app = app.clone();
        async move {
            if let Err(error) = answer(&app, tunnel).await {
                tracing::warn!("a topology's backup did not reach the node that asked for it: {error}");
            }
        }
    });
}

/// None if it has been deleted.
pub(super) async fn fetch(
    node: &Node,
    owner: &NodeId,
    tenant: &Tenant,
    topology: &str,
) -> Result<Option<Snapshot>, ApiError> {
    let mut tunnel = node.dial(owner, SERVICE);
    let asked = async {
        write(&mut tunnel, &Question { tenant: tenant.id(), topology: topology.to_owned() }).await?;
        read(&mut tunnel).await
    };
    match asked.await.map_err(|error| ApiError::unavailable(format!("its node `{owner}` does not answer: {error}")))? {
        Answer::Taken { saved, bytes } => Ok(Some(Snapshot { saved, bytes, store: Content::Remote(tunnel) })),
        Answer::Gone => Ok(None),
        Answer::Refused { status, message } => {
            Err(ApiError::new(StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR), message))
        }
    }
}

async fn answer(app: &App, mut tunnel: Tunnel) -> anyhow::Result<()> {
    let Question { tenant, topology } = read(&mut tunnel).await?;
    let taken = async {
        let Some(tenant) = find(app, tenant).await? else { return Ok(None) };
        Ok::<_, ApiError>(Snapshot::take_here(app, &tenant, &topology).await?.map(|snapshot| (tenant, snapshot)))
    };
    match taken.await {
        Ok(Some((tenant, Snapshot { saved, bytes, store }))) => {
            write(&mut tunnel, &Answer::Taken { saved, bytes }).await?;
            send(app, &tenant, store, &mut tunnel).await?;
        }
        Ok(None) => write(&mut tunnel, &Answer::Gone).await?,
        Err(error) => {
            write(&mut tunnel, &Answer::Refused { status: error.status().as_u16(), message: error.to_string() })
                .await?;
        }
    }
    Ok(tunnel.shutdown().await?)
}

async fn find(app: &App, id: u64) -> Result<Option<Arc<Tenant>>, ApiError> {
    match app.tenants.shared() {
        Some(shared) => shared.find(id).await,
        None => Ok(None),
    }
}

async fn send(app: &App, tenant: &Tenant, mut store: Content, tunnel: &mut Tunnel) -> anyhow::Result<()> {
    loop {
        let chunk;
        (store, chunk) = store.read(&app.readers, tenant, CHUNK_BYTES).await?;
        if chunk.is_empty() {
            return Ok(());
        }
        tokio::time::timeout(READER_PATIENCE, tunnel.write_all(&chunk)).await??;
    }
}

async fn write(tunnel: &mut Tunnel, value: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_vec(value)?;
    tunnel.write_u64(json.len() as u64).await?;
    tunnel.write_all(&json).await
}

async fn read<T: DeserializeOwned>(tunnel: &mut Tunnel) -> io::Result<T> {
    let (length, mut json) = (tunnel.read_u64().await?, Vec::new());
    tunnel.take(length.min(MAX_JSON_BYTES)).read_to_end(&mut json).await?;
    Ok(serde_json::from_slice(&json)?)
}
