//! Where a plugin's time goes.

use axum::response::Response;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Query, Viewer};
use crate::{
    ApiError, App,
    api::{Profile, ProfileRequest},
    inspect::Profiling,
};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(take_profile))
}

/// Samples the plugin that a component runs, for some seconds.
#[utoipa::path(get, path = "/v1/topologies/{topology}/profile", tag = "inspecting", security(("token" = ["read"])),
    params(("topology" = String, Path), ProfileRequest),
    responses((status = 200, description = "One line, when the time is up", body = Profile,
        content_type = "application/jsonl")))]
pub(super) async fn take_profile(viewer: Viewer, Query(request): Query<ProfileRequest>) -> Result<Response, ApiError> {
    let (answer, profiling) = (viewer.long_answer()?, Profiling::start(&viewer.subject, request)?);
    Ok(answer.json_lines(|feed| async move { profiling.send(&feed).await }))
}
