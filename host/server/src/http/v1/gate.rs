//! What every request with a token goes through: authentication, the tenant's limits and the audit log.

use std::{
    pin::Pin,
    sync::{Arc, OnceLock},
    task::{Context, Poll},
};

use arashi_model::shorten;
use axum::{
    Extension,
    body::{Body, Bytes, HttpBody},
    extract::{Request, State},
    http::{HeaderMap, StatusCode, Uri, header::AUTHORIZATION},
    middleware::Next,
    response::Response,
};
use hyper::body::{Frame, SizeHint};
use parking_lot::Mutex;

use super::{drpc, spouts};
use crate::{
    ApiError, App,
    api::{AuditEntry, Role, TENANT_HEADER},
    app::Stage,
    files::blocking,
    http::{body::Holding, connections::Connection, listener::Passed},
    tenants::{Credential, Presence, Tenant, looks_like_token},
    timestamp,
};

/// Of an audit entry's path, and of its detail.
const MAX_AUDIT_TEXT_BYTES: usize = 1024;

/// One request with a good token. Its [`Caller`](super::Caller) fills in the rest.
pub(super) struct Visit {
    pub credential: Credential,
    pub is_change: bool,
    /// The tenant that it acts in, once it has been found to have the right to.
    pub tenant: OnceLock<Arc<Tenant>>,
    /// The tenants in whose audit logs it goes.
    pub audited: Mutex<Vec<(Arc<Tenant>, Presence)>>,
    pub detail: Mutex<Option<String>>,
}

impl Visit {
    /// The token's own tenant, or the one that the server's admin names.
    pub fn acts_in(&self, app: &App, headers: &HeaderMap) -> Result<Arc<Tenant>, ApiError> {
        let (role, own) = (self.credential.role, &self.credential.tenant);
        let named = headers.get(TENANT_HEADER).map(|name| String::from_utf8_lossy(name.as_bytes()));
        match named.filter(|name| name != own.name()) {
            None => Ok(own.clone()),
            Some(name) if role == Role::ServerAdmin => app.tenants.get(&name),
            Some(_) => {
                let message = format!("the token belongs to the tenant `{}`, and cannot act in another", own.name());
                Err(ApiError::forbidden(message))
            }
        }
    }
}

pub(super) async fn admit(
    State(app): State<App>,
    Extension(connection): Extension<Connection>,
    mut request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    app.tenants.expect_current().await?;
    let credential = authenticate(&app, request.headers())?;
    let path = request.uri().path();
    let is_change = !request.method().is_safe() && !drpc::is_route(path) && !spouts::is_route(path);
    if is_change && app.stage() == Stage::Stopping {
        return Err(ApiError::unavailable("the server is shutting down"));
    }
    // The server's admin must get through to a tenant that is over its limits.
    let (mut request_place, mut change_place) = (None, None);
    if credential.role != Role::ServerAdmin {
        let tenant = &credential.tenant;
        if request.extensions().get::<Passed>().is_none() {
            tenant.traffic.count(tenant.quotas().requests_per_second)?;
        }
        request_place = Some(tenant.traffic.open_requests.take()?);
        change_place = is_change.then(|| tenant.traffic.open_changes.take()).transpose()?;
    }
    let busy = connection.occupy().ok_or_else(|| ApiError::unavailable("the connection is being closed"))?;

    let visit =
        Visit { credential, is_change, tenant: OnceLock::new(), audited: Mutex::default(), detail: None.into() };
    let visit = Arc::new(visit);
    request.extensions_mut().insert(visit.clone());
    let response = if is_change {
        // In a task of its own, so that a client that hangs up leaves no change half made or unrecorded.
        let change = change(visit.clone(), connection, request, next);
        tokio::spawn(async move {
            let _place = change_place;
            change.await
        })
        .await?
    } else {
        next.run(request).await
    };
    if let Some(error) = response.extensions().get::<ApiError>()
        && error.status() == StatusCode::INTERNAL_SERVER_ERROR
    {
        let tenant = visit.tenant.get().unwrap_or(&visit.credential.tenant);
        tracing::error!(tenant = tenant.name(), "a request failed: {error}");
    }
    Ok(response.map(|body| Holding::wrap(body, (busy, request_place))))
}

fn authenticate(app: &App, headers: &HeaderMap) -> Result<Credential, ApiError> {
    let header = headers.get(AUTHORIZATION).and_then(|header| header.to_str().ok()?.split_once(' '));
    let Some((_, token)) = header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) else {
        return Err(ApiError::unauthorized("a token is needed, in the header `Authorization: Bearer TOKEN`"));
    };
    app.tenants.authenticate(token.trim()).ok_or_else(bad_token)
}

fn bad_token() -> ApiError {
    ApiError::unauthorized("the token is unknown or has been revoked")
}

async fn change(visit: Arc<Visit>, connection: Connection, request: Request, next: Next) -> Response {
    let (time, method, path) = (timestamp::now(), request.method().to_string(), audited_path(request.uri()));
    let request = request.map(|body| Body::new(Revocable { body, visit: visit.clone() }));
    let mut response = next.run(request).await;
    // A change may run a plugin or read a config. Whoever may make one has no need to guess at secrets.
    if let Some(tenant) = visit.tenant.get().cloned()
        && let Some(error) = response.extensions_mut().remove::<ApiError>()
    {
        let (Ok(error) | Err(error)) = blocking(move || Ok(error.map_texts(|text| tenant.redact(text)))).await;
        response.extensions_mut().insert(error);
    }

    let audited = std::mem::take(&mut *visit.audited.lock());
    let detail = visit.detail.lock().take();
    for (tenant, _presence) in audited {
        let entry = AuditEntry {
            number: 0,
            time: time.clone(),
            token: visit.credential.name.clone(),
            from: connection.peer().ip().to_canonical().to_string(),
            method: method.clone(),
            path: path.clone(),
            status: response.status().as_u16(),
            detail: detail.as_deref().map(|detail| shorten(tenant.redact(detail), MAX_AUDIT_TEXT_BYTES)),
        };
        // The server's own log has a copy that no tenant can push out.
        let AuditEntry { token, from, status, detail, .. } = &entry;
        tracing::info!(tenant = tenant.name(), token, from, status, detail = detail.as_deref(), "{method} {path}");
        if let Err(error) = tenant.audit.append(entry).await {
            tracing::error!(tenant = tenant.name(), "a change is missing from the audit log: {error}");
        }
    }
    response
}

/// A token that was given in place of its name is left out.
fn audited_path(uri: &Uri) -> String {
    let parts = uri.path_and_query().map_or("", |path| path.as_str()).split('/');
    let parts: Vec<_> = parts.map(|part| if looks_like_token(part) { "[token]" } else { part }).collect();
    shorten(parts.join("/"), MAX_AUDIT_TEXT_BYTES)
}

/// Keeps a change that was begun with a token from being finished after its revocation.
struct Revocable {
    body: Body,
    visit: Arc<Visit>,
}

impl HttpBody for Revocable {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        if self.visit.credential.is_revoked() {
            return Poll::Ready(Some(Err(axum::Error::new(bad_token()))));
        }
        Pin::new(&mut self.body).poll_frame(cx)
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
