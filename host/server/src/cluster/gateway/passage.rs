//! One HTTP request, from the node that took it to the node that can answer.
//!
//! The first asks before it sends, so a request that the second cannot take is still whole, and may go elsewhere.
//! The second never passes it on.

use std::{error::Error, io, iter, net::SocketAddr, sync::Arc, time::Duration};

use arashi_cluster::{NodeId, Tunnel};
use axum::{
    body::Body,
    extract::Request,
    http::{
        HeaderMap, HeaderValue, StatusCode, Uri, Version,
        header::{AUTHORIZATION, CONNECTION, EXPECT, TRANSFER_ENCODING},
    },
    response::Response,
};
use futures_util::{StreamExt, stream};
use hyper::{client::conn::http1, ext::on_informational};
use hyper_util::rt::TokioIo;
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    sync::Notify,
    time::timeout,
};

use crate::{ApiError, App, app::Stage, cluster::Cluster, tenants::Tenant, topologies::Whereabouts};

const SERVICE: &str = "http";
const GREETING_TIME: Duration = Duration::from_secs(2);
const WELCOME: u8 = 1;

/// What a request is about.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Wanted {
    Topology(String),
    Query(String),
    /// The first node has chosen where it goes.
    Deploy,
}

/// It travels encrypted, so that a token is not there to be read in NATS.
#[derive(Serialize, Deserialize)]
pub(crate) struct Errand {
    pub client: SocketAddr,
    pub authorization: String,
    pub tenant: String,
    pub wanted: Wanted,
    pub is_change: bool,
}

/// A tunnel whose other end has agreed to answer.
pub(crate) struct Passage {
    node: NodeId,
    tunnel: Tunnel,
}

impl Wanted {
    pub fn locate(&self, app: &App, tenant: &Tenant) -> Whereabouts {
        match self {
            Self::Topology(name) => app.topologies.locate(tenant, name),
            Self::Query(name) => app.topologies.locate_query(tenant, name),
            Self::Deploy => Whereabouts::Here,
        }
    }
}

impl Errand {
    pub fn authorize(&self, headers: &mut HeaderMap) {
        headers.extend(HeaderValue::from_str(&self.authorization).ok().map(|value| (AUTHORIZATION, value)));
    }
}

impl Passage {
    /// If it fails, nothing has been asked of the node. The error says why.
    pub async fn open(cluster: &Cluster, node: &NodeId, errand: &Errand) -> Result<Self, String> {
        let mut tunnel = cluster.node.dial(node, SERVICE);
        let greeting = async {
            let sealed = cluster.nats.seal().encrypt(SERVICE, &serde_json::to_vec(errand)?);
            let length = u16::try_from(sealed.len()).map_err(io::Error::other)?;
            tunnel.write_all(&[&length.to_be_bytes(), &sealed[..]].concat()).await?;
            tunnel.read_u8().await
        };
        match timeout(GREETING_TIME, greeting).await {
            Ok(Ok(WELCOME)) => Ok(Self { node: node.clone(), tunnel }),
            Ok(Ok(_)) => Err(format!("its node `{node}` is taking it up or handing it over")),
            Ok(Err(error)) => Err(format!("its node `{node}` cannot be reached: {error}")),
            Err(_) => Err(format!("its node `{node}` does not answer")),
        }
    }

    /// Both bodies stream. If it fails, the node may or may not have acted.
    pub async fn send(self, request: Request) -> Result<Response, ApiError> {
        let exchange = async {
            let (mut sender, connection) = http1::handshake(TokioIo::new(self.tunnel)).await?;
            // It ends with the answer's body, or when that is dropped.
            tokio::spawn(connection);
            sender.send_request(onward(request)).await
        };
        let mut response = exchange.await.map_err(|error| explain(&self.node, &error))?;
        remove_hop_headers(response.headers_mut());
        Ok(response.map(Body::new))
    }
}

/// Has `serve` speak HTTP on each tunnel whose errand this node can answer.
pub(crate) fn admit_passed<F>(app: App, serve: impl Fn(Errand, Tunnel) -> F + Clone + Send + Sync + 'static)
where
    F: Future<Output = ()> + Send,
{
    let Some(cluster) = app.cluster.clone() else { return };
    cluster.node.clone().listen(SERVICE, move |mut tunnel| {
        let (app, cluster, serve) = (app.clone(), cluster.clone(), serve.clone());
        async move {
            let Some(errand) = read_errand(&cluster, &mut tunnel).await else { return };
            let is_welcome = can_answer(&app, &cluster, &errand);
            if tunnel.write_u8(if is_welcome { WELCOME } else { 0 }).await.is_ok() && is_welcome {
                serve(errand, tunnel).await;
            }
        }
    });
}

async fn read_errand(cluster: &Cluster, tunnel: &mut Tunnel) -> Option<Errand> {
    let mut sealed = vec![0; tunnel.read_u16().await.ok()?.into()];
    tunnel.read_exact(&mut sealed).await.ok()?;
    serde_json::from_slice(&cluster.nats.seal().decrypt(SERVICE, &sealed).ok()?).ok()
}

fn can_answer(app: &App, cluster: &Cluster, errand: &Errand) -> bool {
    let is_here = |tenant: Arc<Tenant>| matches!(errand.wanted.locate(app, &tenant), Whereabouts::Here);
    let would_refuse = !cluster.node.is_current() || (errand.is_change && app.stage() == Stage::Stopping);
    !would_refuse && app.tenants.get(&errand.tenant).is_ok_and(is_here)
}

fn onward(mut request: Request) -> Request {
    *request.uri_mut() = request.uri().path_and_query().cloned().map_or_else(Uri::default, Uri::from);
    *request.version_mut() = Version::HTTP_11;
    remove_hop_headers(request.headers_mut());
    request.headers_mut().remove(AUTHORIZATION);
    if !request.headers().get(EXPECT).is_some_and(|value| value.as_bytes().eq_ignore_ascii_case(b"100-continue")) {
        return request;
    }
    // Reading the body tells the client to go on, so that waits for the word of the node that may refuse it.
    let asked = Arc::new(Notify::new());
    let notify = asked.clone();
    on_informational(&mut request, move |answer| {
        if answer.status() == StatusCode::CONTINUE {
            notify.notify_one();
        }
    });
    request.map(|body| {
        let held = stream::once(async move {
            asked.notified().await;
            body.into_data_stream()
        });
        Body::from_stream(held.flatten())
    })
}

fn remove_hop_headers(headers: &mut HeaderMap) {
    headers.remove(CONNECTION);
    headers.remove(TRANSFER_ENCODING);
}

fn explain(node: &NodeId, error: &hyper::Error) -> ApiError {
    let causes = || iter::successors(Some(error as &dyn Error), |&error| error.source());
    let cause = causes().last().map(ToString::to_string).unwrap_or_default();
    match causes().find_map(|error| error.downcast_ref::<ApiError>()) {
        Some(refusal) => refusal.clone(),
        None if error.is_user() => ApiError::bad_request(format!("the body is broken: {cause}")),
        None => ApiError::new(
            StatusCode::GATEWAY_TIMEOUT,
            format!("the node `{node}` took the request and gave no answer, so it may or may not have acted: {cause}"),
        ),
    }
}
