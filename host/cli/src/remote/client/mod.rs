//! Requests to one server, with one token.

mod address;
mod error;
mod route;

use std::{
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::anyhow;
use arashi_server::api::TENANT_HEADER;
use serde::{Serialize, de::DeserializeOwned};
use ureq::{
    Agent, AsSendBody, Body, BodyReader, Proxy, RequestBuilder,
    http::{
        HeaderValue, Method, Response,
        header::{AUTHORIZATION, EXPECT},
    },
    tls::{PemItem, RootCerts, TlsConfig, parse_pem},
};

pub use self::{
    address::Address,
    error::{Error, no_token},
    route::Route,
};
use super::input;
use crate::exit::Failure;

const CONNECT_PATIENCE: Duration = Duration::from_secs(30);
const READ_PATIENCE: Duration = Duration::from_secs(120);
/// A change may have to wait for compilers and drains.
const CHANGE_PATIENCE: Duration = Duration::from_secs(3600);
/// Of a whole answer, or of one line of a stream.
const MAX_ANSWER_BYTES: u64 = 256 << 20;

/// All that it takes to use a server.
pub struct Login {
    pub url: Address,
    /// Empty if there is none.
    pub token: String,
    /// Completes "the token ...".
    pub token_origin: String,
    pub tenant: Option<String>,
    pub ca_file: Option<PathBuf>,
}

/// An answer both as the server wrote it, for scripts, and as its type.
pub struct Reply<T> {
    pub json: String,
    pub value: T,
}

pub struct Client {
    agent: Agent,
    login: Login,
    headers: Vec<(&'static str, HeaderValue)>,
}

impl Client {
    pub fn new(login: Login) -> Result<Self, Failure> {
        if !login.token.bytes().all(|byte| byte.is_ascii_graphic()) {
            let origin = &login.token_origin;
            return Err(Failure::usage(format!("the token {origin} is not one: a token is a single word of ASCII")));
        }
        let mut headers = vec![(AUTHORIZATION.as_str(), format!("Bearer {}", login.token))];
        headers.extend(login.tenant.clone().map(|tenant| (TENANT_HEADER, tenant)));
        let header = |(name, value): (_, String)| match HeaderValue::from_str(&value) {
            Ok(value) => Ok((name, value)),
            Err(_) => Err(Failure::usage(format!("`{value}` is not the name of a tenant"))),
        };
        let headers = headers.into_iter().map(header).collect::<Result<_, _>>()?;

        let roots = login.ca_file.as_deref().map_or(Ok(RootCerts::WebPki), authorities)?;
        #[expect(deprecated, reason = "the provider with post-quantum key exchange needs a large C library")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider).root_certs(roots);
        // Without TLS, a proxy would read the token.
        let proxy = Proxy::try_from_env().filter(|_| login.url.is_encrypted() && !login.url.is_loopback());
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .proxy(proxy)
            .max_redirects(0)
            // The server may close a connection that sat idle while a plugin was being built.
            .max_idle_connections(0)
            .http_status_as_error(false)
            .user_agent(concat!("arashi/", env!("CARGO_PKG_VERSION")))
            .timeout_resolve(Some(CONNECT_PATIENCE))
            .timeout_connect(Some(CONNECT_PATIENCE))
            .timeout_await_100(Some(CONNECT_PATIENCE))
            .timeout_per_write(Some(CHANGE_PATIENCE));
        Ok(Self { agent: config.build().into(), login, headers })
    }

    pub fn get<T: DeserializeOwned>(&self, route: Route) -> Result<Reply<T>, Error> {
        self.reply(self.prepare(self.agent.get(self.url(&route)), Some(READ_PATIENCE)).call())
    }

    pub fn delete(&self, route: Route) -> Result<(), Error> {
        self.accept(self.prepare(self.agent.delete(self.url(&route)), Some(CHANGE_PATIENCE)).call()).map(drop)
    }

    pub fn post<T: DeserializeOwned>(&self, route: Route, body: &impl Serialize) -> Result<Reply<T>, Error> {
        self.send_json(Method::POST, route, body)
    }

    pub fn send_json<T: DeserializeOwned>(
        &self,
        method: Method,
        route: Route,
        body: &impl Serialize,
    ) -> Result<Reply<T>, Error> {
        let body = serde_json::to_vec(body).map_err(|error| Error::Other(error.into()))?;
        self.send(method, route, "application/json", body)
    }

    pub fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        route: Route,
        content_type: &str,
        body: impl AsSendBody,
    ) -> Result<Reply<T>, Error> {
        let url = self.url(&route);
        let request = match method {
            Method::PUT => self.agent.put(url),
            Method::PATCH => self.agent.patch(url),
            _ => self.agent.post(url),
        };
        // Asking first lets a refusal arrive as one, and not as a connection that broke under a large body.
        let request = request.content_type(content_type).header(EXPECT, "100-continue");
        self.reply(self.prepare(request, Some(CHANGE_PATIENCE)).send(body))
    }

    /// An answer of any length, which may stay silent for any time.
    pub fn stream(&self, route: Route) -> Result<Stream<'_>, Error> {
        self.open(self.prepare(self.agent.get(self.url(&route)), None).call())
    }

    /// An answer of any length, to a `POST` with no body.
    pub fn download(&self, route: Route) -> Result<Stream<'_>, Error> {
        self.open(self.prepare(self.agent.post(self.url(&route)), Some(CHANGE_PATIENCE)).send_empty())
    }

    fn open(&self, sent: Result<Response<Body>, ureq::Error>) -> Result<Stream<'_>, Error> {
        Ok(Stream { client: self, body: BufReader::new(self.accept(sent)?.into_reader()) })
    }

    fn url(&self, route: &Route) -> String {
        format!("{}{route}", self.login.url)
    }

    fn prepare<B>(&self, request: RequestBuilder<B>, patience: Option<Duration>) -> RequestBuilder<B> {
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        request.config().timeout_per_read(patience).build()
    }

    fn accept(&self, sent: Result<Response<Body>, ureq::Error>) -> Result<Body, Error> {
        match sent.map_err(|error| self.broken(error))? {
            response if response.status().is_success() => Ok(response.into_body()),
            response => Err(Error::from_response(&self.login, response)),
        }
    }

    fn reply<T: DeserializeOwned>(&self, sent: Result<Response<Body>, ureq::Error>) -> Result<Reply<T>, Error> {
        let body = self.accept(sent)?.into_with_config().limit(MAX_ANSWER_BYTES).read_to_vec();
        let body = body.map_err(|error| self.broken(error))?;
        self.parse(if body.is_empty() { b"null" } else { &body })
    }

    fn parse<T: DeserializeOwned>(&self, json: &[u8]) -> Result<Reply<T>, Error> {
        let json = String::from_utf8_lossy(json);
        let value = serde_json::from_str(&json).map_err(|error| {
            let url = &self.login.url;
            Error::Other(anyhow!("cannot read the answer of {url}: {error}. Is it an Arashi server of this version?"))
        })?;
        // In valid JSON these stand only between values.
        Ok(Reply { json: json.replace(['\r', '\n', '\t'], ""), value })
    }

    fn broken(&self, error: impl Into<ureq::Error>) -> Error {
        Error::from_transport(&self.login, error.into())
    }
}

pub struct Stream<'a> {
    client: &'a Client,
    body: BufReader<BodyReader<'static>>,
}

impl Stream<'_> {
    /// The next value of JSON Lines. A stream that fails may end with the reason.
    pub fn next_line<T: DeserializeOwned>(&mut self) -> Result<Option<Reply<T>>, Error> {
        let mut line = Vec::new();
        let read = self.body.by_ref().take(MAX_ANSWER_BYTES).read_until(b'\n', &mut line);
        if read.map_err(|error| self.client.broken(error))? == 0 {
            return Ok(None);
        }
        self.client.parse(&line).map(Some).map_err(|error| serde_json::from_slice(&line).map_or(error, Error::Refused))
    }

    /// Gives `write` all the bytes, and returns their number.
    pub fn copy(mut self, mut write: impl FnMut(&[u8]) -> anyhow::Result<()>) -> Result<u64, Error> {
        let mut total = 0;
        loop {
            let bytes = self.body.fill_buf().map_err(|error| self.client.broken(error))?;
            let length @ 1.. = bytes.len() else { return Ok(total) };
            write(bytes).map_err(Error::Other)?;
            self.body.consume(length);
            total += length as u64;
        }
    }
}

fn authorities(ca_file: &Path) -> Result<RootCerts, Failure> {
    let text = input::read_file(ca_file)?;
    let certificates = parse_pem(text.as_bytes()).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    });
    match Vec::from_iter(certificates) {
        none if none.is_empty() => Err(Failure::usage(format!("{} has no PEM certificate", ca_file.display()))),
        certificates => Ok(RootCerts::new_with_certs(&certificates)),
    }
}
