//! An HTTP client that reaches only granted hosts, within bounds of size and time.
//!
//! Its errors name a URL's host and port alone, since the rest of one is often a secret.

mod message;
mod redirect;
mod session;

use std::{collections::VecDeque, sync::Arc, time::Duration};

use arashi_model::{Charge, Fault};
use rustls::ClientConfig;
use tokio::{sync::OwnedSemaphorePermit, time::timeout};

pub use self::message::{Headers, Method, Request, Response, Target};
use self::session::Session;
use crate::{Connections, Hosts, TlsOptions, tls_config};

pub const MAX_BODY_BYTES: usize = 16 << 20;
pub const MAX_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_REDIRECTS: usize = 5;
const MAX_KEPT_SESSIONS: usize = 4;
/// Enough for an explanation, and for a short answer to leave its connection fit for use.
const EXCERPT_BYTES: usize = 64 << 10;

#[derive(Debug, thiserror::Error)]
pub enum HttpError {
    /// The request is not granted or cannot be followed through, or its response is too large.
    #[error("{0}")]
    Refused(String),
    /// The host cannot be reached, or the tenant has no connection or memory to spare.
    #[error("{0}")]
    Unavailable(String),
    /// The host was reached, and gave no whole answer in time.
    #[error("{0}")]
    Unanswered(String),
}

/// Makes one request at a time.
pub struct Client {
    hosts: Hosts,
    tls: Option<Arc<ClientConfig>>,
    /// The one that was used last comes first.
    kept: VecDeque<(Session, OwnedSemaphorePermit)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reading {
    Whole,
    Excerpt,
}

impl Client {
    /// With no `tls`, it trusts the system's authorities.
    pub fn new(hosts: Hosts, tls: Option<Arc<ClientConfig>>) -> Self {
        Self { hosts, tls, kept: VecDeque::new() }
    }

    /// Follows redirects, and reads the whole body, which it adds to `charge`.
    pub async fn fetch(&mut self, mut request: Request, charge: &mut Charge) -> Result<Response, HttpError> {
        let (target, limit) = (request.target.clone(), request.timeout);
        let hosts = self.hosts.clone();
        let follow = async {
            for hop in 0..=MAX_REDIRECTS {
                let reading = |status| if redirect::is_one(status) { Reading::Excerpt } else { Reading::Whole };
                let response = self.exchange(&request, reading, charge).await.map_err(|error| match error {
                    HttpError::Refused(reason) if hop > 0 => {
                        HttpError::Refused(format!("after a redirect from {target}: {reason}"))
                    }
                    error => error,
                })?;
                if !redirect::follow(&mut request, &response)? {
                    return Ok(response);
                }
            }
            Err(HttpError::Refused(format!("{target} redirected more than {MAX_REDIRECTS} times")))
        };
        within(hosts.connections(), &target, limit, follow).await
    }

    /// For when the status is what matters: it follows no redirect, and reads only the start of the body.
    pub async fn submit(&mut self, request: &Request, charge: &mut Charge) -> Result<Response, HttpError> {
        let hosts = self.hosts.clone();
        let exchange = self.exchange(request, |_| Reading::Excerpt, charge);
        within(hosts.connections(), &request.target, request.timeout, exchange).await
    }

    async fn exchange(
        &mut self,
        request: &Request,
        reading: impl Fn(u16) -> Reading,
        charge: &mut Charge,
    ) -> Result<Response, HttpError> {
        let target = &request.target;
        // This is all the check that an address gets. A name's addresses are checked as it is looked up.
        self.hosts.check(target.host(), target.port()).map_err(HttpError::Refused)?;
        let session = self.session_for(request)?;
        let mut answer = session.send(request).await?;
        let (status, headers) = (answer.status().as_u16(), Headers(std::mem::take(answer.headers_mut())));
        let (mut body, reading, charged) = (Vec::new(), reading(status), charge.bytes());
        while let Some(chunk) = answer.chunk().await.map_err(|error| session::explain(target, error))? {
            if body.len() + chunk.len() > MAX_BODY_BYTES {
                let most = MAX_BODY_BYTES >> 20;
                return Err(HttpError::Refused(format!("the response from {target} is larger than {most} MiB")));
            }
            body.extend_from_slice(&chunk);
            let held = charged + body.capacity();
            match reading {
                Reading::Whole => charge.try_set(held).map_err(|full| HttpError::Unavailable(full.message))?,
                Reading::Excerpt if body.len() > EXCERPT_BYTES => break,
                // A sink must get its answer when the quota is full, since that is what frees it.
                Reading::Excerpt => charge.set(held),
            }
        }
        self.kept.truncate(MAX_KEPT_SESSIONS - 1);
        if let Some(place) = self.hosts.connections().try_keep() {
            self.kept.push_front((session, place));
        }
        Ok(Response { status, headers, body })
    }

    fn session_for(&mut self, request: &Request) -> Result<Session, HttpError> {
        let found = self.kept.iter().position(|(session, _)| session.suits(request));
        if let Some((session, _)) = found.and_then(|at| self.kept.remove(at)) {
            return Ok(session);
        }
        let tls = match &self.tls {
            Some(tls) => tls,
            None => self.tls.insert(Arc::new(tls_config(&TlsOptions::default()).map_err(HttpError::Unavailable)?)),
        };
        Session::new(&self.hosts, tls, request)
    }
}

/// Waiting for a turn is timed apart, so that a crowd of requests is never taken for a host that is slow.
async fn within(
    connections: &Connections,
    target: &Target,
    limit: Duration,
    exchange: impl Future<Output = Result<Response, HttpError>>,
) -> Result<Response, HttpError> {
    let _slot = connections.slot_within(limit).await.map_err(|full| HttpError::Unavailable(full.message))?;
    let unanswered = |_| HttpError::Unanswered(format!("{target} did not answer within {limit:?}"));
    timeout(limit, exchange).await.map_err(unanswered)?
}

/// What a plugin should usually make of it.
impl From<HttpError> for Fault {
    fn from(error: HttpError) -> Self {
        match error {
            HttpError::Refused(message) => Self::invalid(message),
            HttpError::Unavailable(message) => Self::unavailable(message),
            HttpError::Unanswered(message) => Self::retry(message),
        }
    }
}
