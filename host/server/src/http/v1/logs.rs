//! Watching a topology: its log, and a sample of a stream.

use axum::response::Response;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Query, Viewer};
use crate::{
    ApiError, App,
    api::{LogFilter, LogLine, TapFilter, TapRow},
    inspect::Tap,
};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(read_log)).routes(routes!(tap_stream))
}

/// A topology's latest log lines.
#[utoipa::path(get, path = "/v1/topologies/{topology}/logs", tag = "inspecting", security(("token" = ["read"])),
    params(("topology" = String, Path), LogFilter),
    responses((status = 200, description = "One on each line, oldest first", body = LogLine,
        content_type = "application/jsonl")))]
pub(super) async fn read_log(viewer: Viewer, Query(filter): Query<LogFilter>) -> Result<Response, ApiError> {
    let (answer, follows) = (viewer.long_answer()?, filter.follow.unwrap_or(false));
    let (lines, mut reader) = viewer.subject.log().read(filter);
    Ok(answer.json_lines(|feed| async move {
        feed.send_lines(lines).await?;
        while follows && let Some(lines) = reader.next().await {
            feed.send_lines(lines).await?;
        }
        Ok(())
    }))
}

/// A live sample of what a component emits.
#[utoipa::path(get, path = "/v1/topologies/{topology}/tap", tag = "inspecting", security(("token" = ["read"])),
    params(("topology" = String, Path), TapFilter),
    responses((status = 200, description = "One on each line", body = TapRow, content_type = "application/jsonl")))]
pub(super) async fn tap_stream(viewer: Viewer, Query(filter): Query<TapFilter>) -> Result<Response, ApiError> {
    let (answer, tap) = (viewer.long_answer()?, Tap::open(viewer.subject, filter)?);
    Ok(answer.json_lines(|feed| async move { tap.send(&feed).await }))
}
