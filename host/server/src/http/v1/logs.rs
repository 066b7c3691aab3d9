//! Watching a topology: its log, and a sample of a stream.

use axum::{extract::State, response::Response};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Caller, Path, Query, long_answer::LongAnswer, role};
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
async fn read_log(
    caller: Caller<role::Read>,
    State(app): State<App>,
    Path(topology): Path<String>,
    Query(filter): Query<LogFilter>,
) -> Result<Response, ApiError> {
    app.topologies.get(&caller.tenant, &topology)?;
    let (answer, follows) = (LongAnswer::new(&caller)?, filter.follow.unwrap_or(false));
    let (lines, mut reader) = app.logs.read(&caller.tenant, &topology, filter);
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
async fn tap_stream(
    caller: Caller<role::Read>,
    State(app): State<App>,
    Path(topology): Path<String>,
    Query(filter): Query<TapFilter>,
) -> Result<Response, ApiError> {
    let (topology, answer) = (app.topologies.get(&caller.tenant, &topology)?, LongAnswer::new(&caller)?);
    let tap = Tap::open(caller.tenant.clone(), topology, filter)?;
    Ok(answer.json_lines(|feed| async move { tap.send(&feed).await }))
}
