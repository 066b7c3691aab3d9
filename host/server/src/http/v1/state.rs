//! Reading a topology's state.

use axum::{extract::State, response::Response};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Caller, Json, Path, Query, long_answer::LongAnswer, role};
use crate::{
    ApiError, App,
    api::{StateKey, StateList, StateRow, StateScan},
    inspect::state::{self, Rows, Selection},
};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(list_states)).routes(routes!(get_state)).routes(routes!(scan_state))
}

/// The states that a topology has stored.
#[utoipa::path(get, path = "/v1/topologies/{topology}/state", tag = "inspecting", security(("token" = ["read"])),
    params(("topology" = String, Path)),
    responses((status = 200, description = "As of its last commit", body = StateList)))]
async fn list_states(
    caller: Caller<role::Read>,
    State(app): State<App>,
    Path(topology): Path<String>,
) -> Result<Json<StateList>, ApiError> {
    let store = app.topologies.get(&caller.tenant, &topology)?.store().await?;
    app.readers.read(&caller.tenant, move || state::list(&store)).await.map(Json)
}

/// The value under one key, or the entries of its map.
#[utoipa::path(get, path = "/v1/topologies/{topology}/state/get", tag = "inspecting", security(("token" = ["read"])),
    params(("topology" = String, Path), StateKey),
    responses((status = 200, description = "One on each line", body = StateRow, content_type = "application/jsonl")))]
async fn get_state(
    caller: Caller<role::Read>,
    State(app): State<App>,
    Path(topology): Path<String>,
    Query(pairs): Query<Vec<(String, String)>>,
) -> Result<Response, ApiError> {
    let wanted =
        state_key(pairs).ok_or_else(|| ApiError::bad_request("give one `state`, and a `key` for each field"))?;
    send_rows(caller, app, &topology, wanted.state, Selection::Under(wanted.key)).await
}

/// A whole state, as of one commit however long it takes to read.
#[utoipa::path(get, path = "/v1/topologies/{topology}/state/scan", tag = "inspecting", security(("token" = ["read"])),
    params(("topology" = String, Path), StateScan),
    responses((status = 200, description = "One on each line", body = StateRow, content_type = "application/jsonl")))]
async fn scan_state(
    caller: Caller<role::Read>,
    State(app): State<App>,
    Path(topology): Path<String>,
    Query(scan): Query<StateScan>,
) -> Result<Response, ApiError> {
    send_rows(caller, app, &topology, scan.state, Selection::All(scan.limit.unwrap_or(u64::MAX))).await
}

async fn send_rows(
    caller: Caller<role::Read>,
    app: App,
    topology: &str,
    state: String,
    selection: Selection,
) -> Result<Response, ApiError> {
    let (topology, answer) = (app.topologies.get(&caller.tenant, topology)?, LongAnswer::new(&caller)?);
    let (tenant, store) = (caller.tenant.clone(), topology.store().await?);
    let rows = app.readers.read(&caller.tenant, move || Rows::open(tenant, &store, &state, selection)).await?;
    Ok(answer.json_lines(|feed| async move { rows.send(&app.readers, &feed).await }))
}

/// The parser of queries puts no repeated parameter in a struct.
fn state_key(pairs: Vec<(String, String)>) -> Option<StateKey> {
    let (mut state, mut key) = (None, Vec::new());
    for (name, value) in pairs {
        match name.as_str() {
            "state" if state.is_none() => state = Some(value),
            "key" => key.push(value),
            _ => return None,
        }
    }
    Some(StateKey { state: state?, key })
}
