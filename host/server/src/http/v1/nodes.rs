//! Managing the nodes of a cluster.

use axum::{extract::State, http::StatusCode};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Caller, Json, Path, role};
use crate::{
    ApiError, App,
    api::{NodeInfo, NodeList},
};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_nodes))
        .routes(routes!(drain_node))
        .routes(routes!(undrain_node))
        .routes(routes!(remove_node))
}

/// Every node, with those that are down.
#[utoipa::path(get, path = "/v1/nodes", tag = "nodes", security(("token" = ["server-admin"])),
    responses((status = 200, description = "By name", body = NodeList)))]
async fn list_nodes(_: Caller<role::ServerAdmin>, State(app): State<App>) -> Json<NodeList> {
    Json(NodeList { nodes: app.nodes() })
}

/// Begins to move a node's work to the others, and gives it no more.
#[utoipa::path(post, path = "/v1/nodes/{node}/drain", tag = "nodes", security(("token" = ["server-admin"])),
    params(("node" = String, Path)), responses((status = 200, description = "The node", body = NodeInfo)))]
async fn drain_node(
    _: Caller<role::ServerAdmin>,
    State(app): State<App>,
    Path(name): Path<String>,
) -> Result<Json<NodeInfo>, ApiError> {
    app.set_draining(&name, true).await.map(Json)
}

/// Lets a node take work again.
#[utoipa::path(post, path = "/v1/nodes/{node}/undrain", tag = "nodes", security(("token" = ["server-admin"])),
    params(("node" = String, Path)), responses((status = 200, description = "The node", body = NodeInfo)))]
async fn undrain_node(
    _: Caller<role::ServerAdmin>,
    State(app): State<App>,
    Path(name): Path<String>,
) -> Result<Json<NodeInfo>, ApiError> {
    app.set_draining(&name, false).await.map(Json)
}

/// Takes a node that is down, and has no topologies, off the list.
#[utoipa::path(delete, path = "/v1/nodes/{node}", tag = "nodes", security(("token" = ["server-admin"])),
    params(("node" = String, Path)), responses((status = 204, description = "Removed")))]
async fn remove_node(
    _: Caller<role::ServerAdmin>,
    State(app): State<App>,
    Path(name): Path<String>,
) -> Result<StatusCode, ApiError> {
    app.remove_node(&name).await.map(|()| StatusCode::NO_CONTENT)
}
