//! Keeps a tenant's changes off at every other node while one deletes it.
//!
//! A hold lasts as long as its tunnel, so a node that dies in the middle of a deletion leaves none behind.

use std::{io, sync::Arc};

use arashi_cluster::{Node, Tunnel};
use futures_util::future::try_join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::Shared;
use crate::{
    ApiError,
    tenants::{Tenant, tenant::busy},
};

const SERVICE: &str = "hold";

pub(super) fn serve(shared: &Arc<Shared>) {
    let served = shared.clone();
    shared.node.listen(SERVICE, move |tunnel| {
        let shared = served.clone();
        async move { drop(hold(&shared, tunnel).await) }
    });
}

/// A node that cannot be reached is passed over, since it cannot reach the vault either.
pub(super) async fn take(node: &Node, tenant: &Tenant) -> Result<Vec<Tunnel>, ApiError> {
    let others = node.up().into_iter().filter(|member| member.id != *node.id());
    try_join_all(others.map(|member| async move {
        let mut tunnel = node.dial(&member.id, SERVICE);
        let is_held = async { tunnel.write_u64(tenant.id()).await.and(tunnel.read_u8().await) };
        if matches!(is_held.await, Ok(0)) { Err(busy()) } else { Ok(tunnel) }
    }))
    .await
}

async fn hold(shared: &Shared, mut tunnel: Tunnel) -> io::Result<()> {
    let Ok(Some(tenant)) = shared.find(tunnel.read_u64().await?).await else { return Ok(()) };
    let hold = tenant.hold().await;
    tunnel.write_u8(hold.is_ok().into()).await?;
    tunnel.read_u8().await.map(drop)
}
