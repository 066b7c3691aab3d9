//! Managing tenants.

use axum::{extract::State, http::StatusCode};
use serde_json::json;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Caller, Json, Path, role};
use crate::{
    ApiError, App,
    api::{NewTenant, TenantChange, TenantInfo, TenantList},
};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(show_own_tenant)).routes(routes!(list_tenants, create_tenant)).routes(routes!(
        show_tenant,
        change_tenant,
        delete_tenant
    ))
}

/// The quotas, usage and grants of the caller's tenant.
#[utoipa::path(get, path = "/v1/tenant", tag = "tenants", security(("token" = ["read"])),
    responses((status = 200, description = "The tenant", body = TenantInfo)))]
async fn show_own_tenant(caller: Caller<role::Read>, State(app): State<App>) -> Json<TenantInfo> {
    Json(app.describe_tenant(&caller.tenant))
}

/// Every tenant.
#[utoipa::path(get, path = "/v1/tenants", tag = "tenants", security(("token" = ["server-admin"])),
    responses((status = 200, description = "By name", body = TenantList)))]
async fn list_tenants(_: Caller<role::ServerAdmin>, State(app): State<App>) -> Json<TenantList> {
    Json(TenantList { tenants: app.tenants.all().iter().map(|tenant| app.describe_tenant(tenant)).collect() })
}

/// Makes a tenant. It has no token yet.
#[utoipa::path(post, path = "/v1/tenants", tag = "tenants", security(("token" = ["server-admin"])),
    request_body = NewTenant, responses((status = 201, description = "The tenant", body = TenantInfo)))]
async fn create_tenant(
    caller: Caller<role::ServerAdmin>,
    State(app): State<App>,
    Json(new): Json<NewTenant>,
) -> Result<(StatusCode, Json<TenantInfo>), ApiError> {
    caller.note(json!(new).to_string());
    let tenant = app.tenants.create(new).await?;
    caller.audit_in(&tenant)?;
    Ok((StatusCode::CREATED, Json(app.describe_tenant(&tenant))))
}

/// A tenant's quotas, usage and grants.
#[utoipa::path(get, path = "/v1/tenants/{tenant}", tag = "tenants", security(("token" = ["server-admin"])),
    params(("tenant" = String, Path)), responses((status = 200, description = "The tenant", body = TenantInfo)))]
async fn show_tenant(
    _: Caller<role::ServerAdmin>,
    State(app): State<App>,
    Path(name): Path<String>,
) -> Result<Json<TenantInfo>, ApiError> {
    Ok(Json(app.describe_tenant(&*app.tenants.get(&name)?)))
}

/// Changes quotas and grants. Taking a grant away restarts the tenant's active topologies.
#[utoipa::path(patch, path = "/v1/tenants/{tenant}", tag = "tenants", security(("token" = ["server-admin"])),
    params(("tenant" = String, Path)), request_body = TenantChange,
    responses((status = 200, description = "The tenant", body = TenantInfo)))]
async fn change_tenant(
    caller: Caller<role::ServerAdmin>,
    State(app): State<App>,
    Path(name): Path<String>,
    Json(change): Json<TenantChange>,
) -> Result<Json<TenantInfo>, ApiError> {
    let tenant = app.tenants.get(&name)?;
    caller.audit_in(&tenant)?;
    caller.note(json!(change).to_string());
    app.change_tenant(&tenant, change).await?;
    Ok(Json(app.describe_tenant(&tenant)))
}

/// Deletes a tenant that has no topologies, with its tokens, secrets, plugins and audit log.
#[utoipa::path(delete, path = "/v1/tenants/{tenant}", tag = "tenants", security(("token" = ["server-admin"])),
    params(("tenant" = String, Path)), responses((status = 204, description = "Deleted")))]
async fn delete_tenant(
    _: Caller<role::ServerAdmin>,
    State(app): State<App>,
    Path(name): Path<String>,
) -> Result<StatusCode, ApiError> {
    app.delete_tenant(&app.tenants.get(&name)?).await.map(|()| StatusCode::NO_CONTENT)
}
