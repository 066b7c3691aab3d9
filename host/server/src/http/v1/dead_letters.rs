//! Listing, replaying and purging dead letters.

use axum::extract::State;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Caller, Json, Path, Query, Viewer, role};
use crate::{
    ApiError, App,
    api::{DeadLetterChoice, DeadLetterPage, DeadLetterRange, DeadLettersPurged, DeadLettersReplayed},
    inspect::dead_letters::{self, DeadLetters},
};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_dead_letters))
        .routes(routes!(replay_dead_letters))
        .routes(routes!(purge_dead_letters))
}

/// The tuples that a topology gave up on.
#[utoipa::path(get, path = "/v1/topologies/{topology}/dead-letters", tag = "inspecting",
    security(("token" = ["read"])), params(("topology" = String, Path), DeadLetterRange),
    responses((status = 200, description = "A page of them", body = DeadLetterPage)))]
pub(super) async fn list_dead_letters(
    viewer: Viewer,
    Query(range): Query<DeadLetterRange>,
) -> Result<Json<DeadLetterPage>, ApiError> {
    dead_letters::list(&viewer.subject, range).await.map(Json)
}

/// Gives dead letters to the component that failed them, once more.
#[utoipa::path(post, path = "/v1/topologies/{topology}/dead-letters/replay", tag = "inspecting",
    security(("token" = ["deploy"])), params(("topology" = String, Path)), request_body = DeadLetterChoice,
    responses((status = 200, description = "How many", body = DeadLettersReplayed)))]
async fn replay_dead_letters(
    caller: Caller<role::Deploy>,
    State(app): State<App>,
    Path(topology): Path<String>,
    Json(choice): Json<DeadLetterChoice>,
) -> Result<Json<DeadLettersReplayed>, ApiError> {
    let replayed = DeadLetters::of(&app, &caller.tenant, &topology)?.replay(choice).await?;
    caller.note(format!("{} replayed", replayed.replayed));
    Ok(Json(replayed))
}

/// Deletes dead letters.
#[utoipa::path(post, path = "/v1/topologies/{topology}/dead-letters/purge", tag = "inspecting",
    security(("token" = ["deploy"])), params(("topology" = String, Path)), request_body = DeadLetterChoice,
    responses((status = 200, description = "How many", body = DeadLettersPurged)))]
async fn purge_dead_letters(
    caller: Caller<role::Deploy>,
    State(app): State<App>,
    Path(topology): Path<String>,
    Json(choice): Json<DeadLetterChoice>,
) -> Result<Json<DeadLettersPurged>, ApiError> {
    let purged = DeadLetters::of(&app, &caller.tenant, &topology)?.purge(choice).await?;
    caller.note(format!("{} purged", purged.purged));
    Ok(Json(purged))
}
