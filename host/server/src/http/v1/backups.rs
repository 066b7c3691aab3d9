//! Backing up and restoring one tenant, or all.

use axum::{body::Body, extract::State, response::Response};
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Caller, Json, Query, long_answer::LongAnswer, role};
use crate::{
    ApiError, App,
    api::{BackupOptions, RestoreOptions, Restored, ServerRestoreOptions},
    backup::{self, Backup, Target},
};

/// A tar archive.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
struct Archive(#[expect(dead_code, reason = "it only describes a body")] Vec<u8>);

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(back_up_tenant))
        .routes(routes!(restore_tenant))
        .routes(routes!(back_up_server))
        .routes(routes!(restore_server))
}

/// The tenant's topologies, with their state, revisions and plugins.
#[utoipa::path(post, path = "/v1/backup", tag = "backups", security(("token" = ["deploy"])), params(BackupOptions),
    responses((status = 200, description = "The backup", body = Archive, content_type = "application/x-tar")))]
async fn back_up_tenant(
    caller: Caller<role::Deploy>,
    State(app): State<App>,
    Query(options): Query<BackupOptions>,
) -> Result<Response, ApiError> {
    let backup = Backup::of_tenant(app, caller.tenant.clone(), options.topology.as_deref())?;
    Ok(LongAnswer::new(&caller)?.archive(|feed| async move { backup.send(&feed).await }))
}

/// Every tenant, with its quotas, grants and topologies.
#[utoipa::path(post, path = "/v1/server/backup", tag = "backups", security(("token" = ["server-admin"])),
    responses((status = 200, description = "The backup", body = Archive, content_type = "application/x-tar")))]
async fn back_up_server(caller: Caller<role::ServerAdmin>, State(app): State<App>) -> Result<Response, ApiError> {
    let backup = Backup::of_server(app, caller.tenant.clone());
    Ok(LongAnswer::new(&caller)?.archive(|feed| async move { backup.send(&feed).await }))
}

/// Adds all of a backup's topologies to the tenant, or none.
#[utoipa::path(post, path = "/v1/restore", tag = "backups", security(("token" = ["deploy"])), params(RestoreOptions),
    request_body(content = Archive, content_type = "application/x-tar"),
    responses((status = 200, description = "What was restored", body = Restored)))]
async fn restore_tenant(
    caller: Caller<role::Deploy>,
    State(app): State<App>,
    Query(options): Query<RestoreOptions>,
    body: Body,
) -> Result<Json<Restored>, ApiError> {
    let target = Target::Tenant { from: options.from_tenant, only: options.topology };
    restore(caller, app, target, options.inactive, body).await
}

/// Adds all of a backup's tenants and topologies to the server, or none.
#[utoipa::path(post, path = "/v1/server/restore", tag = "backups", security(("token" = ["server-admin"])),
    params(ServerRestoreOptions), request_body(content = Archive, content_type = "application/x-tar"),
    responses((status = 200, description = "What was restored", body = Restored)))]
async fn restore_server(
    caller: Caller<role::ServerAdmin>,
    State(app): State<App>,
    Query(options): Query<ServerRestoreOptions>,
    body: Body,
) -> Result<Json<Restored>, ApiError> {
    restore(caller, app, Target::Server, options.inactive, body).await
}

async fn restore<R>(
    caller: Caller<R>,
    app: App,
    target: Target,
    inactive: Option<bool>,
    body: Body,
) -> Result<Json<Restored>, ApiError> {
    let restored = backup::restore(&app, &caller.tenant, target, inactive.unwrap_or(false), body).await?;
    let names: Vec<_> = restored.topologies.iter().map(|it| format!("{}/{}", it.tenant, it.name)).collect();
    caller.note(format!("the backup of {}: {}", restored.backed_up_at, names.join(", ")));
    Ok(Json(restored))
}
