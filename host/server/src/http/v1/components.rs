//! Uploading and finding components.

use axum::{
    body::{Body, HttpBody},
    extract::State,
};
use futures_util::TryStreamExt;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Caller, Json, Path, role};
use crate::{
    ApiError, App,
    api::{Component, ComponentList},
};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(list_components)).routes(routes!(find_component, upload_component))
}

/// The tenant's components.
#[utoipa::path(get, path = "/v1/components", tag = "components", security(("token" = ["read"])),
    responses((status = 200, description = "By hash", body = ComponentList)))]
async fn list_components(caller: Caller<role::Read>, State(app): State<App>) -> Json<ComponentList> {
    Json(ComponentList { components: app.components.list(&caller.tenant) })
}

/// Whether the tenant has a component. If so, it is kept for at least 10 minutes more.
#[utoipa::path(get, path = "/v1/components/{hash}", tag = "components", security(("token" = ["deploy"])),
    params(("hash" = String, Path, description = "Its SHA-256, in lowercase hexadecimal")),
    responses((status = 200, description = "It need not be uploaded", body = Component)))]
async fn find_component(
    caller: Caller<role::Deploy>,
    State(app): State<App>,
    Path(hash): Path<String>,
) -> Result<Json<Component>, ApiError> {
    let found = app.components.find(&caller.tenant, &hash).await?;
    found.map(Json).ok_or_else(|| ApiError::not_found("there is no such component; upload it with PUT"))
}

/// Uploads a WebAssembly component, and answers once it is compiled.
///
/// It is kept while a revision uses it, and otherwise for at least 10 minutes.
#[utoipa::path(put, path = "/v1/components/{hash}", tag = "components", security(("token" = ["deploy"])),
    params(("hash" = String, Path, description = "Its SHA-256, in lowercase hexadecimal")),
    request_body(content_type = "application/wasm"),
    responses((status = 200, description = "Kept", body = Component)))]
async fn upload_component(
    caller: Caller<role::Deploy>,
    State(app): State<App>,
    Path(hash): Path<String>,
    body: Body,
) -> Result<Json<Component>, ApiError> {
    app.components.tidy(&caller.tenant, || app.topologies.plugins_in_use(&caller.tenant)).await?;
    let expected_bytes = body.size_hint().lower();
    let body = body.into_data_stream().map_err(ApiError::from);
    app.components.upload(&caller.tenant, &hash, expected_bytes, body).await.map(Json)
}
