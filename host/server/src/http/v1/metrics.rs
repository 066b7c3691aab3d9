//! What topologies are doing, as JSON and for Prometheus.

use arashi_model::Charge;
use axum::{
    body::Body,
    extract::State,
    http::{HeaderMap, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Caller, Json, Query, Viewer, role};
use crate::{
    ApiError, App,
    api::{History, Overview, Role, TENANT_HEADER, TopologyMetrics},
    http::body::Holding,
    metrics::prometheus::{self, Scrape},
};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(overview))
        .routes(routes!(show_metrics))
        .routes(routes!(show_history))
        .routes(routes!(scrape))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Focus {
    /// One of the topology's components.
    component: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Only {
    /// Leaves out the topologies with other names.
    topology: Option<String>,
}

/// The tenant's topologies, with their rates and bottlenecks.
#[utoipa::path(get, path = "/v1/overview", tag = "metrics", security(("token" = ["read"])),
    responses((status = 200, description = "By name", body = Overview)))]
async fn overview(caller: Caller<role::Read>, State(app): State<App>) -> Result<Json<Overview>, ApiError> {
    Ok(Json(Overview { topologies: app.overviews(&caller.tenant).await? }))
}

/// A topology's graph, with its rates, totals and latencies. With `component`, that one's tasks too.
#[utoipa::path(get, path = "/v1/topologies/{topology}/metrics", tag = "metrics", security(("token" = ["read"])),
    params(("topology" = String, Path), Focus),
    responses((status = 200, description = "Of the last few seconds", body = TopologyMetrics)))]
pub(super) async fn show_metrics(viewer: Viewer, Query(focus): Query<Focus>) -> Json<TopologyMetrics> {
    Json(viewer.subject.monitor().report(viewer.subject.sample(), focus.component.as_deref()))
}

/// The last hour of a topology, or of one of its components.
#[utoipa::path(get, path = "/v1/topologies/{topology}/history", tag = "metrics", security(("token" = ["read"])),
    params(("topology" = String, Path), Focus), responses((status = 200, description = "Its points", body = History)))]
pub(super) async fn show_history(viewer: Viewer, Query(focus): Query<Focus>) -> Json<History> {
    Json(viewer.subject.monitor().history(focus.component.as_deref()))
}

/// The tenant's metrics, in Prometheus's text format. The server's admin gets every tenant's, unless it names one.
#[utoipa::path(get, path = "/metrics", tag = "metrics", security(("token" = ["read"])), params(Only),
    responses((status = 200, description = "The metrics", body = String, content_type = "text/plain")))]
async fn scrape(
    caller: Caller<role::Read>,
    State(app): State<App>,
    headers: HeaderMap,
    Query(only): Query<Only>,
) -> Result<Response, ApiError> {
    let sees_all = caller.role() == Role::ServerAdmin && !headers.contains_key(TENANT_HEADER);
    let tenants = if sees_all { app.tenants.all() } else { vec![caller.tenant.clone()] };
    let scrape = Scrape { nodes: if sees_all { app.nodes() } else { Vec::new() }, ..Scrape::default() };
    let turn = caller.tenant.traffic.open_scrapes.take()?;
    // In a task of its own, so that hanging up does not free the turn while the work goes on.
    let text = tokio::spawn(async move {
        let _turn = turn;
        app.scrape(tenants, only.topology, scrape).await
    });
    let (text, mut charge) = (text.await??, Charge::new(caller.tenant.memory.clone()));
    // A small one always goes out, since a full quota is just when it is wanted.
    charge.try_set(text.len().saturating_sub(1 << 20))?;
    Ok(([(CONTENT_TYPE, prometheus::CONTENT_TYPE)], Holding::wrap(Body::from(text), charge)).into_response())
}
