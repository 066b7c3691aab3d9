//! Setting and listing secrets.

use axum::http::StatusCode;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Caller, Json, Path, role};
use crate::{
    ApiError, App,
    api::{SecretList, SecretValue},
};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(list_secrets)).routes(routes!(set_secret, remove_secret))
}

/// The names of the tenant's secrets.
#[utoipa::path(get, path = "/v1/secrets", tag = "secrets", security(("token" = ["deploy"])),
    responses((status = 200, description = "By name", body = SecretList)))]
async fn list_secrets(caller: Caller<role::Deploy>) -> Json<SecretList> {
    Json(SecretList { secrets: caller.tenant.list_secrets() })
}

/// Sets or replaces a secret. A topology reads its secrets when it starts.
#[utoipa::path(put, path = "/v1/secrets/{secret}", tag = "secrets", security(("token" = ["admin"])),
    params(("secret" = String, Path)), request_body = SecretValue, responses((status = 204, description = "Set")))]
async fn set_secret(
    caller: Caller<role::Admin>,
    Path(name): Path<String>,
    body: Result<Json<SecretValue>, ApiError>,
) -> Result<StatusCode, ApiError> {
    // The parser's complaint might quote the value.
    let Json(SecretValue { value }) = body.map_err(|error| match error.status() {
        StatusCode::BAD_REQUEST => ApiError::bad_request(r#"the body must be {"value": "TEXT"}"#),
        _ => error,
    })?;
    caller.tenant.set_secret(&name, value).await.map(|()| StatusCode::NO_CONTENT)
}

/// Removes a secret.
#[utoipa::path(delete, path = "/v1/secrets/{secret}", tag = "secrets", security(("token" = ["admin"])),
    params(("secret" = String, Path)), responses((status = 204, description = "Removed")))]
async fn remove_secret(caller: Caller<role::Admin>, Path(name): Path<String>) -> Result<StatusCode, ApiError> {
    caller.tenant.remove_secret(&name).await.map(|()| StatusCode::NO_CONTENT)
}
