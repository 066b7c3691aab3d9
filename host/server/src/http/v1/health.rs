//! Probes for whatever supervises the server. They need no token, and tell nothing else.

use axum::extract::State;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{ApiError, App, app::Stage};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(check_health)).routes(routes!(check_readiness))
}

/// Whether the process answers.
#[utoipa::path(get, path = "/healthz", tag = "server", responses((status = 200, description = "Alive", body = str)))]
async fn check_health() -> &'static str {
    "ok\n"
}

/// Whether every topology is back in its former status.
#[utoipa::path(get, path = "/readyz", tag = "server", responses(
    (status = 200, description = "Ready", body = str),
    (status = 503, description = "Starting, shutting down, or cut off from its cluster"),
))]
async fn check_readiness(State(app): State<App>) -> Result<&'static str, ApiError> {
    match app.stage() {
        Stage::Starting => Err(ApiError::unavailable("the server is starting")),
        Stage::Ready if app.cluster.as_ref().is_some_and(|cluster| !cluster.node.is_current()) => {
            Err(ApiError::unavailable("this node's lease has run out, because it cannot write to NATS"))
        }
        Stage::Ready => Ok("ok\n"),
        Stage::Stopping => Err(ApiError::unavailable("the server is shutting down")),
    }
}
