//! Reading a topology's state.

use axum::response::Response;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Json, Query, Viewer};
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
pub(super) async fn list_states(viewer: Viewer) -> Result<Json<StateList>, ApiError> {
    let store = viewer.subject.store().await?;
    viewer.subject.read(move || state::list(&store)).await.map(Json)
}

/// The value under one key, or the entries of its map.
#[utoipa::path(get, path = "/v1/topologies/{topology}/state/get", tag = "inspecting", security(("token" = ["read"])),
    params(("topology" = String, Path), StateKey),
    responses((status = 200, description = "One on each line", body = StateRow, content_type = "application/jsonl")))]
pub(super) async fn get_state(
    viewer: Viewer,
    Query(pairs): Query<Vec<(String, String)>>,
) -> Result<Response, ApiError> {
    let wanted =
        state_key(pairs).ok_or_else(|| ApiError::bad_request("give one `state`, and a `key` for each field"))?;
    send_rows(viewer, wanted.state, Selection::Under(wanted.key)).await
}

/// A whole state, as of one commit however long it takes to read.
#[utoipa::path(get, path = "/v1/topologies/{topology}/state/scan", tag = "inspecting", security(("token" = ["read"])),
    params(("topology" = String, Path), StateScan),
    responses((status = 200, description = "One on each line", body = StateRow, content_type = "application/jsonl")))]
pub(super) async fn scan_state(viewer: Viewer, Query(scan): Query<StateScan>) -> Result<Response, ApiError> {
    send_rows(viewer, scan.state, Selection::All(scan.limit.unwrap_or(u64::MAX))).await
}

async fn send_rows(viewer: Viewer, state: String, selection: Selection) -> Result<Response, ApiError> {
    let (answer, subject, store) = (viewer.long_answer()?, viewer.subject.clone(), viewer.subject.store().await?);
    let rows = viewer.subject.read(move || Rows::open(subject, &store, &state, selection)).await?;
    Ok(answer.json_lines(|feed| async move { rows.send(&feed).await }))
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
