//! The way into `http` spouts.

use axum::{body::Body, extract::State, http::HeaderMap};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Caller, Json, Path, role};
use crate::{
    ApiError, App,
    api::{Phase, Receipt},
    http::ingest::ingest,
    topologies::Topology,
};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(post_records))
}

/// Records are data, as a query's argument is, and not a change to audit.
pub(super) fn is_route(path: &str) -> bool {
    matches!(path.split('/').take(7).collect::<Vec<_>>()[..], ["", "v1", "topologies", _, "spouts", _])
}

/// Gives records to an `http` spout, and answers once they are committed.
#[utoipa::path(post, path = "/v1/topologies/{topology}/spouts/{spout}", tag = "spouts",
    security(("token" = ["ingest"])),
    params(
        ("topology" = String, Path),
        ("spout" = String, Path),
        ("Idempotency-Key" = Option<String>, Header, description = "A request that repeats one is taken only once"),
    ),
    request_body(content = String, content_type = "text/plain", description = "Records, in the spout's format"),
    responses((status = 200, description = "The records are committed", body = Receipt)))]
async fn post_records(
    caller: Caller<role::Ingest>,
    State(app): State<App>,
    Path((topology, spout)): Path<(String, String)>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Receipt>, ApiError> {
    let topology = app.topologies.get(&caller.tenant, &topology)?;
    ingest(topology.engine(), &spout, &headers, body, || not_running(&topology)).await.map(Json)
}

/// A sender's role may not see why a topology halted.
fn not_running(topology: &Topology) -> ApiError {
    let (name, status) = (topology.name(), topology.status().summary.status);
    let what = match status {
        Phase::Starting | Phase::Draining | Phase::Active => "is starting, stopping or being upgraded; try again",
        Phase::Inactive => "is inactive; try again once it is activated",
        Phase::Halted => "has halted; `arashi status` says why",
        Phase::Finished | Phase::Killed | Phase::Deleted => "has ended; try again once it is deployed",
    };
    ApiError::unavailable(format!("nothing was taken, because `{name}` {what}")).with("status", status)
}
