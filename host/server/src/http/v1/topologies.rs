//! Deploying topologies, and changing their status.

use arashi_plan::MAX_FILE_BYTES;
use axum::extract::State;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Caller, Json, JsonUpTo, Path, Viewer, role};
use crate::{
    ApiError, App,
    api::{
        ChangeKind, Deactivate, Deploy, Deployed, Kill, Rebalance, RevisionList, Rollback, TopologyList, TopologyStatus,
    },
};

/// Leaves room for JSON's escapes, and for the values of placeholders.
pub(super) const MAX_DEPLOY_BYTES: usize = 3 * MAX_FILE_BYTES;

type Answer<T> = Result<Json<T>, ApiError>;

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_topologies, deploy))
        .routes(routes!(show_topology))
        .routes(routes!(list_revisions))
        .routes(routes!(rollback))
        .routes(routes!(rebalance))
        .routes(routes!(activate))
        .routes(routes!(deactivate))
        .routes(routes!(kill))
}

/// The tenant's topologies.
#[utoipa::path(get, path = "/v1/topologies", tag = "topologies", security(("token" = ["read"])),
    responses((status = 200, description = "By name", body = TopologyList)))]
async fn list_topologies(caller: Caller<role::Read>, State(app): State<App>) -> Answer<TopologyList> {
    Ok(Json(TopologyList { topologies: app.summaries(&caller.tenant).await? }))
}

/// Deploys a new topology, or upgrades the one that the file names. Its components must have been uploaded.
#[utoipa::path(post, path = "/v1/topologies", tag = "topologies", security(("token" = ["deploy"])),
    request_body = Deploy, responses((status = 200, description = "What changed", body = Deployed)))]
async fn deploy(
    caller: Caller<role::Deploy>,
    State(app): State<App>,
    JsonUpTo(request): JsonUpTo<Deploy, MAX_DEPLOY_BYTES>,
) -> Answer<Deployed> {
    Ok(noted(&caller, app.topologies.of(&caller.tenant).deploy(request).await?))
}

/// A topology's status, why it waits or has halted, and its counts.
#[utoipa::path(get, path = "/v1/topologies/{topology}", tag = "topologies", security(("token" = ["read"])),
    params(("topology" = String, Path)), responses((status = 200, description = "Its status", body = TopologyStatus)))]
pub(super) async fn show_topology(viewer: Viewer) -> Json<TopologyStatus> {
    Json(viewer.subject.status())
}

/// The revisions that a topology can be rolled back to.
#[utoipa::path(get, path = "/v1/topologies/{topology}/revisions", tag = "topologies", security(("token" = ["read"])),
    params(("topology" = String, Path)),
    responses((status = 200, description = "The oldest first", body = RevisionList)))]
async fn list_revisions(
    caller: Caller<role::Read>,
    State(app): State<App>,
    Path(name): Path<String>,
) -> Answer<RevisionList> {
    Ok(Json(RevisionList { revisions: app.topologies.get(&caller.tenant, &name)?.revisions() }))
}

/// Returns to an earlier revision, with the state as it is now.
#[utoipa::path(post, path = "/v1/topologies/{topology}/rollback", tag = "topologies", security(("token" = ["deploy"])),
    params(("topology" = String, Path)), request_body = Rollback,
    responses((status = 200, description = "What changed", body = Deployed)))]
async fn rollback(
    caller: Caller<role::Deploy>,
    State(app): State<App>,
    Path(name): Path<String>,
    Json(request): Json<Rollback>,
) -> Answer<Deployed> {
    Ok(noted(&caller, app.topologies.of(&caller.tenant).rollback(&name, request).await?))
}

/// Changes parallelism, as a new revision. State follows its keys.
#[utoipa::path(post, path = "/v1/topologies/{topology}/rebalance", tag = "topologies", security(("token" = ["deploy"])),
    params(("topology" = String, Path)), request_body = Rebalance,
    responses((status = 200, description = "What changed", body = Deployed)))]
async fn rebalance(
    caller: Caller<role::Deploy>,
    State(app): State<App>,
    Path(name): Path<String>,
    Json(request): Json<Rebalance>,
) -> Answer<Deployed> {
    Ok(noted(&caller, app.topologies.of(&caller.tenant).rebalance(&name, request).await?))
}

/// Runs a topology that is inactive, finished, halted or killed, from its last commit.
#[utoipa::path(post, path = "/v1/topologies/{topology}/activate", tag = "topologies", security(("token" = ["deploy"])),
    params(("topology" = String, Path)), responses((status = 200, description = "Its status", body = TopologyStatus)))]
async fn activate(
    caller: Caller<role::Deploy>,
    State(app): State<App>,
    Path(name): Path<String>,
) -> Answer<TopologyStatus> {
    let topology = app.topologies.get(&caller.tenant, &name)?;
    topology.activate().await.map(|()| Json(topology.status()))
}

/// Drains a topology and stops it. Its queries go on answering.
#[utoipa::path(post, path = "/v1/topologies/{topology}/deactivate", tag = "topologies",
    security(("token" = ["deploy"])), params(("topology" = String, Path)), request_body = Deactivate,
    responses((status = 200, description = "Its status", body = TopologyStatus)))]
async fn deactivate(
    caller: Caller<role::Deploy>,
    State(app): State<App>,
    Path(name): Path<String>,
    Json(request): Json<Deactivate>,
) -> Answer<TopologyStatus> {
    let topology = app.topologies.get(&caller.tenant, &name)?;
    topology.deactivate(request).await.map(|()| Json(topology.status()))
}

/// Drains a topology, and frees its tasks and the names of its queries. Its state is kept unless it is to be deleted.
#[utoipa::path(post, path = "/v1/topologies/{topology}/kill", tag = "topologies", security(("token" = ["deploy"])),
    params(("topology" = String, Path)), request_body = Kill,
    responses((status = 200, description = "Its last status", body = TopologyStatus)))]
async fn kill(
    caller: Caller<role::Deploy>,
    State(app): State<App>,
    Path(name): Path<String>,
    Json(request): Json<Kill>,
) -> Answer<TopologyStatus> {
    caller.note(if request.delete_state { "state deleted" } else { "state kept" });
    Ok(Json(app.topologies.of(&caller.tenant).kill(&name, request).await?))
}

/// Tells the audit log which revision it was, and what became of state.
fn noted(caller: &Caller<role::Deploy>, deployed: Deployed) -> Json<Deployed> {
    let mut note = format!("{} revision {}", deployed.name, deployed.revision);
    for change in &deployed.changes {
        match (change.kind, &change.to) {
            (ChangeKind::Rename, Some(to)) => note += &format!(", {} renamed to {to}", change.name),
            (ChangeKind::Drop, _) => note += &format!(", {} dropped", change.name),
            _ => {}
        }
    }
    caller.note(if deployed.dry_run { format!("dry run of {note}") } else { note });
    Json(deployed)
}
