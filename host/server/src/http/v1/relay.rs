//! In a cluster, takes each request about a topology to the node that has it.
//!
//! It comes after the gate, so the tenant's request quota is spent where a request arrives. The role is checked, and
//! a change is audited, where it is answered.

use std::{sync::Arc, time::Duration};

use axum::{
    Extension,
    body::{Body, Bytes, HttpBody, to_bytes},
    extract::{FromRequestParts, RawPathParams, Request, State},
    http::{Method, StatusCode, header::AUTHORIZATION, request::Parts},
    middleware::Next,
    response::{IntoResponse, Response},
};
use futures_util::stream;
use tokio::time::{Instant, sleep};

use super::{Caller, drpc, gate::Visit, role, topologies::MAX_DEPLOY_BYTES};
use crate::{
    ApiError, App,
    api::{Deploy, Role},
    cluster::{Cluster, Errand, Passage, Wanted},
    http::{body::without_mark, connections::Connection, listener::Passed},
    tenants::Tenant,
    topologies::Whereabouts,
};

/// How long a request waits for its topology to have a node that answers.
const PATIENCE: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(320);
/// A query up to this size is kept, to be asked again if its node is lost.
const MAX_KEPT_BYTES: u64 = 64 << 10;

struct Relay {
    app: App,
    cluster: Cluster,
    tenant: Arc<Tenant>,
    errand: Errand,
    deploy: Option<Deploy>,
    parts: Parts,
    next: Next,
}

pub(super) async fn relay(
    State((app, cluster)): State<(App, Cluster)>,
    Extension(visit): Extension<Arc<Visit>>,
    Extension(connection): Extension<Connection>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let (mut parts, body) = request.into_parts();
    let wanted = wanted(&mut parts, visit.credential.role).await;
    // Whatever is wrong with a request is for its route to say.
    let (Some(wanted), Ok(tenant)) = (wanted, visit.acts_in(&app, &parts.headers)) else {
        return Ok(next.run(Request::from_parts(parts, body)).await);
    };
    let is_read = parts.method.is_safe() || matches!(wanted, Wanted::Query(_));
    let (body, deploy, kept) = match wanted {
        Wanted::Deploy => match read_deploy(body).await {
            (body, None) => return Ok(next.run(Request::from_parts(parts, body)).await),
            (body, deploy) => (body, deploy, None),
        },
        _ if is_read && body.size_hint().exact().is_some_and(|bytes| bytes <= MAX_KEPT_BYTES) => {
            let bytes = to_bytes(body, usize::MAX).await?;
            (bytes.clone().into(), None, Some(bytes))
        }
        _ => (body, None, None),
    };
    let authorization = parts.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    let errand = Errand {
        client: connection.peer(),
        authorization: authorization.unwrap_or_default().to_owned(),
        tenant: tenant.name().to_owned(),
        wanted,
        is_change: visit.is_change,
    };
    Relay { app, cluster, tenant, errand, deploy, parts, next }.deliver(body, kept).await
}

/// None if any node can answer.
async fn wanted(parts: &mut Parts, role: Role) -> Option<Wanted> {
    if parts.extensions.get::<Passed>().is_some() {
        return None;
    }
    if parts.method == Method::POST && parts.uri.path() == "/v1/topologies" {
        return role.includes(Role::Deploy).then_some(Wanted::Deploy);
    }
    match RawPathParams::from_request_parts(parts, &()).await.ok()?.iter().next()? {
        ("topology", name) => Some(Wanted::Topology(name.to_owned())),
        (_, name) if drpc::is_route(parts.uri.path()) => Some(Wanted::Query(name.to_owned())),
        _ => None,
    }
}

/// Gives back a body that reads, or fails, as this one did.
async fn read_deploy(body: Body) -> (Body, Option<Deploy>) {
    if body.size_hint().lower() > MAX_DEPLOY_BYTES as u64 {
        return (body, None);
    }
    match to_bytes(body, MAX_DEPLOY_BYTES).await {
        Ok(bytes) => (bytes.clone().into(), serde_json::from_slice(&without_mark(bytes)).ok()),
        Err(error) => (Body::from_stream(stream::iter([Err::<Bytes, _>(error)])), None),
    }
}

impl Relay {
    /// A request is sent once, unless it only reads and its body has been `kept`.
    async fn deliver(mut self, mut body: Body, kept: Option<Bytes>) -> Result<Response, ApiError> {
        let (deadline, mut pause, mut waiting) = (Instant::now() + PATIENCE, FIRST_PAUSE, None);
        loop {
            let site = self.locate().await?;
            let reason = match self.approach(&site).await {
                Err(reason) => reason,
                Ok(passage) => {
                    let request = Request::from_parts(self.parts.clone(), body);
                    let (response, is_lost) = match passage {
                        None => (self.next.clone().run(request).await, false),
                        Some(passage) => match passage.send(request).await {
                            Ok(response) => (response, false),
                            Err(error) => (error.into_response(), true),
                        },
                    };
                    let status = response.status();
                    match &kept {
                        Some(bytes) if is_lost || self.has_left(&site, status).await => body = bytes.clone().into(),
                        _ => return Ok(response),
                    }
                    "its node was lost, or handed it over".to_owned()
                }
            };
            // Few may wait, so that a topology that is away does not take all of its tenant's requests.
            waiting = waiting.or_else(|| self.tenant.traffic.open_waits.take().ok());
            if waiting.is_none() || Instant::now() + pause >= deadline {
                return Err(self.give_up(&reason));
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    async fn locate(&mut self) -> Result<Whereabouts, ApiError> {
        let Some(deploy) = &self.deploy else { return Ok(self.errand.wanted.locate(&self.app, &self.tenant)) };
        let site = self.app.topologies.place(&self.tenant, deploy).await;
        if site.is_err() {
            // The refusal is audited here, as the route would have had it.
            Caller::<role::Deploy>::from_request_parts(&mut self.parts, &self.app).await?;
        }
        site
    }

    /// None if this node is to answer. An error says why none can yet.
    async fn approach(&mut self, site: &Whereabouts) -> Result<Option<Passage>, String> {
        match site {
            Whereabouts::Here | Whereabouts::Nowhere => Ok(None),
            Whereabouts::At(node) => Passage::open(&self.cluster, node, &self.errand).await.map(Some),
            Whereabouts::Between(reason) => Err(reason.clone()),
        }
    }

    /// Whether the topology moved under the request.
    async fn has_left(&mut self, site: &Whereabouts, status: StatusCode) -> bool {
        status == StatusCode::SERVICE_UNAVAILABLE
            && self.cluster.mirror.refresh().await.is_ok()
            && self.errand.wanted.locate(&self.app, &self.tenant) != *site
    }

    fn give_up(&self, reason: &str) -> ApiError {
        let what = match &self.errand.wanted {
            Wanted::Topology(name) => format!("`{name}` is unavailable"),
            Wanted::Query(name) => format!("the topology of the query `{name}` is unavailable"),
            Wanted::Deploy => "the topology cannot be deployed now".to_owned(),
        };
        ApiError::unavailable(format!("nothing was done, because {what}; try again: {reason}"))
    }
}
