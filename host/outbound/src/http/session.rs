//! One connection to one origin, made when it is needed and kept between requests.
//!
//! Each has a reqwest client to itself, because a resolver is not told the port, which grants depend on,
//! and because the connections in a shared pool could not be counted.

use std::{error::Error, sync::Arc, time::Duration};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use rustls::ClientConfig;

use super::{HttpError, Request, Target};
use crate::{Hosts, ReachError};

const IDLE_TIME: Duration = Duration::from_secs(30);

pub struct Session {
    client: reqwest::Client,
    origin: url::Origin,
    timeout: Duration,
}

struct Resolver {
    hosts: Hosts,
    port: u16,
}

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let (hosts, port) = (self.hosts.clone(), self.port);
        Box::pin(async move { Ok(Box::new(hosts.resolve(name.as_str(), port).await?.into_iter()) as Addrs) })
    }
}

impl Session {
    pub fn new(hosts: &Hosts, tls: &ClientConfig, request: &Request) -> Result<Self, HttpError> {
        let builder = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .dns_resolver(Arc::new(Resolver { hosts: hosts.clone(), port: request.target.port() }))
            .tls_backend_preconfigured(tls.clone())
            // It runs out first, so that a host that is down is told from one that is slow.
            .connect_timeout(request.timeout.mul_f64(0.8))
            .pool_max_idle_per_host(1)
            .pool_idle_timeout(IDLE_TIME)
            .user_agent(concat!("arashi/", env!("CARGO_PKG_VERSION")));
        let client = builder.build().map_err(|error| explain(&request.target, error))?;
        Ok(Self { client, origin: request.target.0.origin(), timeout: request.timeout })
    }

    pub fn suits(&self, request: &Request) -> bool {
        self.timeout == request.timeout && self.origin == request.target.0.origin()
    }

    pub async fn send(&self, request: &Request) -> Result<reqwest::Response, HttpError> {
        let Request { method, target, headers, body, .. } = request;
        let mut sending = self.client.request(method.0.clone(), target.0.clone()).headers(headers.0.clone());
        if body.is_empty() && matches!(method.0.as_str(), "POST" | "PUT" | "PATCH") {
            sending = sending.header("content-length", 0);
        }
        sending.body(body.clone()).send().await.map_err(|error| explain(target, error))
    }
}

pub fn explain(target: &Target, error: reqwest::Error) -> HttpError {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &(dyn Error + 'static)), |&error| error.source());
    let cause = causes.last().unwrap_or(&error);
    match cause.downcast_ref() {
        Some(ReachError::Refused(reason)) => HttpError::Refused(reason.clone()),
        Some(ReachError::Unreachable(reason)) => HttpError::Unavailable(reason.clone()),
        None if error.is_connect() => HttpError::Unavailable(format!("cannot connect to {target}: {cause}")),
        None if error.is_builder() => HttpError::Refused(format!("the request to {target} is malformed: {cause}")),
        None => HttpError::Unanswered(format!("{target} gave no whole answer: {cause}")),
    }
}
