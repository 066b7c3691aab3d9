//! The routes of `arashi serve`. Each is registered together with its description, so the OpenAPI document has all.

mod audit;
mod backups;
mod caller;
mod components;
mod dead_letters;
mod document;
mod drpc;
mod extract;
mod gate;
mod health;
mod logs;
mod long_answer;
mod metrics;
mod nodes;
pub(super) mod own;
mod profile;
mod relay;
mod secrets;
mod spouts;
mod state;
mod tenants;
mod tokens;
mod topologies;
mod viewer;

use axum::{Router, extract::Request, http::StatusCode, middleware, middleware::Next, response::Response};
use utoipa_axum::router::OpenApiRouter;

use self::{
    caller::{Caller, role},
    extract::{Json, JsonUpTo, Path, Query},
    viewer::Viewer,
};
use super::refusal;
use crate::{ApiError, App};

/// All of them are behind the gate, so a route that is added cannot be reached without a token.
fn guarded_routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .merge(audit::routes())
        .merge(components::routes())
        .merge(backups::routes())
        .merge(dead_letters::routes())
        .merge(drpc::routes())
        .merge(logs::routes())
        .merge(metrics::routes())
        .merge(nodes::routes())
        .merge(profile::routes())
        .merge(secrets::routes())
        .merge(spouts::routes())
        .merge(state::routes())
        .merge(tenants::routes())
        .merge(tokens::routes())
        .merge(topologies::routes())
}

pub(super) fn routes(app: App) -> Router {
    let see = "GET /v1/openapi.json lists the routes";
    let wrong_method = async move || ApiError::new(StatusCode::METHOD_NOT_ALLOWED, format!("wrong method; {see}"));
    let (guarded, mut described) = guarded_routes().split_for_parts();
    let (open, open_described) = health::routes().merge(document::routes()).split_for_parts();
    described.merge(open_described);
    let mut guarded = guarded.merge(drpc::other_spellings());
    if let Some(cluster) = app.cluster.clone() {
        guarded = guarded.route_layer(middleware::from_fn_with_state((app.clone(), cluster), relay::relay));
    }
    guarded
        .method_not_allowed_fallback(wrong_method)
        .fallback(async move || ApiError::not_found(format!("there is no such route; {see}")))
        .layer(middleware::from_fn_with_state(app.clone(), gate::admit))
        .merge(open.method_not_allowed_fallback(wrong_method).layer(document::complete(described)))
        .layer(middleware::from_fn(write_errors))
        .with_state(app)
}

async fn write_errors(request: Request, next: Next) -> Response {
    let as_storm = drpc::is_route(request.uri().path());
    refusal::write(next.run(request).await, as_storm)
}
