//! One deployment's queries, spouts and inspection. With no token, they are for this machine's own programs only.
//!
//! Binding to loopback keeps other machines out, but not the pages in a browser on this one. They can
//! send to loopback, or point their own host name at it; a browser's headers give away both.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    str::FromStr,
};

use axum::{
    Json, Router,
    body::Body,
    extract::{Path, Request, State},
    http::{
        HeaderMap, HeaderValue, StatusCode,
        header::{HOST, ORIGIN},
        uri::Authority,
    },
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use tokio::{sync::watch, time::timeout};

use super::{drpc::Question, ingest::ingest, listener::Closing, refusal, v1};
use crate::{ApiError, Deployment, api::Receipt, inspect::Subject, metrics::HISTORY_INTERVAL};

#[derive(Clone)]
pub(super) struct Site {
    pub deployment: watch::Receiver<Deployment>,
    pub closing: Closing,
}

impl Site {
    pub fn subject(&self) -> Subject {
        Subject::Own(self.deployment.clone())
    }

    async fn keep_history(mut self) {
        while timeout(HISTORY_INTERVAL, self.closing.begun()).await.is_err() {
            self.subject().monitor().record(self.subject().sample());
        }
    }
}

/// An address that only this machine can reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loopback(SocketAddr);

impl From<Loopback> for SocketAddr {
    fn from(address: Loopback) -> Self {
        address.0
    }
}

impl fmt::Display for Loopback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Loopback {
    type Err = &'static str;

    fn from_str(address: &str) -> Result<Self, Self::Err> {
        let malformed = "expected an address and a port, such as 127.0.0.1:3774";
        let (host, port) = address.rsplit_once(':').ok_or(malformed)?;
        let port = port.parse().map_err(|_| malformed)?;
        let ip = loopback(host).ok_or("queries need no token, so the host must be 127.0.0.1, [::1] or localhost")?;
        Ok(Self(SocketAddr::new(ip, port)))
    }
}

/// No name is ever looked up.
fn loopback(host: &str) -> Option<IpAddr> {
    let ip = match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(inner) => IpAddr::V6(inner.parse().ok()?),
        None if host.eq_ignore_ascii_case("localhost") => Ipv4Addr::LOCALHOST.into(),
        None => IpAddr::V4(host.parse().ok()?),
    };
    ip.is_loopback().then_some(ip)
}

pub(super) fn routes(deployment: watch::Receiver<Deployment>, closing: Closing) -> Router {
    let no_route = "the routes are POST /drpc/NAME, GET /drpc/NAME/ARGS, POST /spouts/NAME, GET /status, GET /metrics, \
                    and those of /v1 that read a topology";
    let by_url = get(async |State(site), question| ask(site, question, None).await);
    let by_either = by_url.clone().post(async |State(site), question, body| ask(site, question, Some(body)).await);
    let site = Site { deployment, closing };
    tokio::spawn(site.clone().keep_history());
    v1::own::routes()
        .route("/status", get(async |State(site): State<Site>| Json(site.deployment.borrow().status())))
        .route("/drpc/{name}", by_either.clone())
        .route("/drpc/{name}/", by_either)
        .route("/drpc/{name}/{*args}", by_url)
        .route("/spouts/{name}", post(post_records))
        .method_not_allowed_fallback(async move || ApiError::new(StatusCode::METHOD_NOT_ALLOWED, no_route))
        .fallback(async move || ApiError::not_found(no_route))
        .layer(middleware::from_fn(guard))
        .with_state(site)
}

async fn ask(mut site: Site, question: Question, body: Option<Body>) -> Result<Response, ApiError> {
    let query = site.deployment.borrow().query(&question.name)?.clone();
    tokio::select! {
        biased;
        answer = question.ask(&query, body) => answer,
        () = site.closing.begun() => Err(ApiError::unavailable("the topology has stopped")),
    }
}

async fn post_records(
    State(site): State<Site>,
    Path(name): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Receipt>, ApiError> {
    let topology = site.deployment.borrow().topology().clone();
    let not_running = || ApiError::unavailable("nothing was taken, because the topology is starting or has stopped");
    ingest(Some(topology), &name, &headers, body, not_running).await.map(Json)
}

async fn guard(request: Request, next: Next) -> Response {
    let as_storm = !["/spouts/", "/v1/"].iter().any(|own| request.uri().path().starts_with(own));
    let response = match check(request.headers()) {
        Ok(()) => next.run(request).await,
        Err(reason) => ApiError::forbidden(reason).into_response(),
    };
    refusal::write(response, as_storm)
}

fn check(headers: &HeaderMap) -> Result<(), &'static str> {
    // Any port will do, so that a forwarded one works.
    let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let Some(host) = host.filter(|host| loopback(host.host()).is_some()) else {
        return Err("the Host header must name localhost or a loopback address");
    };
    let is_ours = |origin: &HeaderValue| {
        origin.as_bytes().strip_prefix(b"http://").is_some_and(|it| it.eq_ignore_ascii_case(host.as_str().as_bytes()))
    };
    // An image or a link sends no Origin, but does say whose page it is on.
    let is_same_site = |site: &HeaderValue| site == "same-origin" || site == "none";
    if !headers.get_all(ORIGIN).iter().all(is_ours) || !headers.get_all("sec-fetch-site").iter().all(is_same_site) {
        return Err("requests from the pages of other sites are refused");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_addresses_parse() {
        for (text, bound) in [("localhost:80", "127.0.0.1:80"), ("[::1]:0", "[::1]:0"), ("127.0.0.2:9", "127.0.0.2:9")]
        {
            assert_eq!(text.parse::<Loopback>().unwrap().to_string(), bound);
        }
        for text in ["0.0.0.0:80", "[::]:80", "192.0.2.1:80", "localhost.example:80", ":80", "80", "127.0.0.1", "::1"] {
            assert!(text.parse::<Loopback>().is_err(), "{text}");
        }
    }
}
