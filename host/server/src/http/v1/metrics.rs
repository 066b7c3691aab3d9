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

use super::{Caller, Json, Path, Query, role};
use crate::{
    ApiError, App,
    api::{History, Overview, Role, TENANT_HEADER, TopologyMetrics, TopologyOverview},
    files::blocking,
    http::body::Holding,
    metrics::prometheus::{self, Scrape, Scraped},
    topologies::Topology,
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
struct Focus {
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
    let glance = |topology: &Topology| {
        let (activity, bottleneck) = topology.monitor.glance(topology.sample());
        TopologyOverview { summary: topology.status().summary, activity, bottleneck }
    };
    let all = app.topologies.all(&caller.tenant);
    blocking(move || Ok(Json(Overview { topologies: all.iter().map(|it| glance(it)).collect() }))).await
}

/// A topology's graph, with its rates, totals and latencies. With `component`, that one's tasks too.
#[utoipa::path(get, path = "/v1/topologies/{topology}/metrics", tag = "metrics", security(("token" = ["read"])),
    params(("topology" = String, Path), Focus),
    responses((status = 200, description = "Of the last few seconds", body = TopologyMetrics)))]
async fn show_metrics(
    caller: Caller<role::Read>,
    State(app): State<App>,
    Path(name): Path<String>,
    Query(focus): Query<Focus>,
) -> Result<Json<TopologyMetrics>, ApiError> {
    let topology = app.topologies.get(&caller.tenant, &name)?;
    Ok(Json(topology.monitor.report(topology.sample(), focus.component.as_deref())))
}

/// The last hour of a topology, or of one of its components.
#[utoipa::path(get, path = "/v1/topologies/{topology}/history", tag = "metrics", security(("token" = ["read"])),
    params(("topology" = String, Path), Focus), responses((status = 200, description = "Its points", body = History)))]
async fn show_history(
    caller: Caller<role::Read>,
    State(app): State<App>,
    Path(name): Path<String>,
    Query(focus): Query<Focus>,
) -> Result<Json<History>, ApiError> {
    Ok(Json(app.topologies.get(&caller.tenant, &name)?.monitor.history(focus.component.as_deref())))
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
    let (turn, tenant) = (caller.tenant.traffic.open_scrapes.take()?, caller.tenant.clone());
    let text = blocking(move || {
        let (_turn, mut scrape) = (turn, Scrape::default());
        for tenant in tenants {
            let all = app.topologies.all(&tenant);
            let wanted = all.iter().filter(|it| only.topology.as_ref().is_none_or(|name| name == it.name()));
            scrape.topologies.extend(wanted.map(|topology| Scraped {
                tenant: tenant.name().to_owned(),
                name: topology.name().to_owned(),
                phase: topology.status().summary.status,
                sample: topology.sample(),
            }));
            scrape.tenants.push(app.describe_tenant(&tenant));
        }
        scrape.into_text()
    });
    let (text, mut charge) = (text.await?, Charge::new(tenant.memory.clone()));
    // A small one always goes out, since a full quota is just when it is wanted.
    charge.try_set(text.len().saturating_sub(1 << 20))?;
    Ok(([(CONTENT_TYPE, prometheus::CONTENT_TYPE)], Holding::wrap(Body::from(text), charge)).into_response())
}
