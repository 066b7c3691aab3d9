//! Reading the audit log.

use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Caller, Json, Query, role};
use crate::{
    ApiError, App,
    api::{AuditPage, AuditRange},
};

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 1000;

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(read_audit_log))
}

/// The tenant's latest changes.
#[utoipa::path(get, path = "/v1/audit", tag = "audit", security(("token" = ["admin"])), params(AuditRange),
    responses((status = 200, description = "Oldest first", body = AuditPage)))]
async fn read_audit_log(
    caller: Caller<role::Admin>,
    Query(range): Query<AuditRange>,
) -> Result<Json<AuditPage>, ApiError> {
    let limit = range.limit.unwrap_or(DEFAULT_LIMIT);
    if limit > MAX_LIMIT {
        return Err(ApiError::bad_request(format!("the limit can be at most {MAX_LIMIT}; page back with `before`")));
    }
    Ok(Json(AuditPage { entries: caller.tenant.audit.read(range.before.unwrap_or(u64::MAX), limit).await? }))
}
