//! Storm's DRPC routes, for the queries of the caller's tenant.

use axum::{Router, body::Body, extract::State, response::Response, routing::get};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Caller, role};
use crate::{ApiError, App, QueryError, http::drpc::Question, tenants::Tenant};

pub(super) fn routes() -> OpenApiRouter<App> {
    // OpenAPI cannot say that the arguments may hold slashes, so their route is described apart.
    let (_, described) = OpenApiRouter::<App>::new().routes(routes!(query_by_url)).split_for_parts();
    OpenApiRouter::with_openapi(described).routes(routes!(query_by_body))
}

/// The arguments in a URL may be empty, or hold slashes.
pub(super) fn other_spellings() -> Router<App> {
    Router::new()
        .route("/drpc/{name}", get(query_by_url))
        .route("/drpc/{name}/", get(query_by_url).post(query_by_body))
        .route("/drpc/{name}/{*args}", get(query_by_url))
}

pub(super) fn is_route(path: &str) -> bool {
    path.starts_with("/drpc/")
}

/// Runs a query on the rest of the path.
#[utoipa::path(get, path = "/drpc/{name}/{args}", tag = "queries", security(("token" = ["query"])),
    params(
        ("name" = String, Path),
        ("args" = String, Path),
        ("rows" = Option<String>, Query, description = "`arrays` of values (the default), or `objects`"),
    ),
    responses((status = 200, description = "The rows, such as `[[24]]`", body = Vec<serde_json::Value>)))]
async fn query_by_url(
    caller: Caller<role::Query>,
    State(app): State<App>,
    question: Question,
) -> Result<Response, ApiError> {
    ask(&app, &caller.tenant, question, None).await
}

/// Runs a query on the body.
#[utoipa::path(post, path = "/drpc/{name}", tag = "queries", security(("token" = ["query"])),
    params(
        ("name" = String, Path),
        ("rows" = Option<String>, Query, description = "`arrays` of values (the default), or `objects`"),
    ),
    request_body(content = String, content_type = "text/plain"),
    responses((status = 200, description = "The rows, such as `[[24]]`", body = Vec<serde_json::Value>)))]
async fn query_by_body(
    caller: Caller<role::Query>,
    State(app): State<App>,
    question: Question,
    body: Body,
) -> Result<Response, ApiError> {
    ask(&app, &caller.tenant, question, Some(body)).await
}

async fn ask(app: &App, tenant: &Tenant, question: Question, body: Option<Body>) -> Result<Response, ApiError> {
    let answer = match app.topologies.query(tenant, &question.name).await {
        Ok(query) => question.ask(&query, body).await,
        // It only repeats the request.
        Err(unknown @ QueryError::Unknown { .. }) => return Err(unknown.into()),
        Err(error) => Err(error.into()),
    };
    answer.map_err(|error| error.map_texts(|text| tenant.redact(text)))
}
