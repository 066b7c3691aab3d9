//! How to reach NATS and log in.

use std::{net::IpAddr, time::Duration};

use arashi_model::{Fault, FaultKind};
use arashi_outbound::{TlsOptions, tls_config};
use async_nats::{Client, ConnectErrorKind, ConnectOptions, Event, ServerAddr};
use futures_util::future::join_all;

/// A server that has stopped answering is left after three of these.
const PING_EVERY: Duration = Duration::from_secs(2);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const RECONNECT_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_RECONNECT_PAUSE: Duration = Duration::from_millis(500);
const MAX_NAMESPACE_BYTES: usize = 64;
const OLDEST_SERVER: (u32, u32) = (2, 15);
const MIN_PAYLOAD_BYTES: usize = 512 << 10;

#[derive(Clone)]
pub struct Options {
    /// Each is `HOST:PORT`, `nats://HOST:PORT` or `tls://HOST:PORT`.
    pub servers: Vec<String>,
    /// Starts the names of all subjects and streams, so that clusters can share a NATS.
    pub namespace: String,
    pub login: Option<Login>,
    /// With it, no connection is made without TLS.
    pub tls: Option<TlsOptions>,
    /// For streams that are not there yet. By default 3, or 1 if the server is not part of a cluster.
    pub replicas: Option<usize>,
    /// The cluster key.
    pub key: Vec<u8>,
}

/// A client certificate goes in [`Options::tls`].
#[derive(Clone)]
pub enum Login {
    Password {
        user: String,
        password: String,
    },
    Token(String),
    /// An NKey's seed.
    Nkey(String),
    /// The text of a `.creds` file.
    Credentials(String),
}

impl Options {
    pub const DEFAULT_NAMESPACE: &str = "arashi";

    pub fn new(servers: Vec<String>, key: Vec<u8>) -> Self {
        Self { servers, namespace: Self::DEFAULT_NAMESPACE.to_owned(), login: None, tls: None, replicas: None, key }
    }

    pub(super) fn check(&self) -> Result<(), Fault> {
        let is_plain = self.namespace.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        if !is_plain || !(1..=MAX_NAMESPACE_BYTES).contains(&self.namespace.len()) {
            return Err(Fault::fatal(format!(
                "the cluster's namespace must be 1 to {MAX_NAMESPACE_BYTES} letters, digits and hyphens"
            )));
        }
        match self.replicas {
            None | Some(1..=5) => Ok(()),
            Some(_) => Err(Fault::fatal("NATS keeps 1 to 5 replicas of a stream")),
        }
    }

    /// A connection may move to any of them later. One that is down now cannot be asked.
    pub(super) async fn check_each_server(&self) -> Result<(), Fault> {
        let alone = |server: &String| Self { servers: vec![server.clone()], ..self.clone() };
        let each: Vec<_> = self.servers.iter().filter(|_| self.servers.len() > 1).map(alone).collect();
        let mut faults = join_all(each.iter().map(|it| it.connect("check"))).await.into_iter().filter_map(Result::err);
        faults.find(|fault| fault.kind == FaultKind::Fatal).map_or(Ok(()), Err)
    }

    /// It reconnects for ever.
    pub(super) async fn connect(&self, purpose: &'static str) -> Result<Client, Fault> {
        let addresses = self.addresses()?;
        let mut options = ConnectOptions::new()
            .name(format!("{}.{purpose}", self.namespace))
            .ping_interval(PING_EVERY)
            .connection_timeout(CONNECT_TIMEOUT)
            .reconnect_delay_callback(|attempts| {
                LONGEST_RECONNECT_PAUSE.min(RECONNECT_PAUSE.saturating_mul(attempts.saturating_sub(1) as u32))
            })
            .event_callback(move |event| async move { report(purpose, event) });
        // The library's own would need a default provider of ciphers, even for a server that merely asks for TLS.
        let tls = tls_config(&self.tls.clone().unwrap_or_default());
        let tls = tls.map_err(|error| Fault::fatal(format!("cannot use TLS with NATS: {error}")))?;
        options = options.tls_client_config(tls);
        options = if self.asks_for_tls() { options.require_tls(true) } else { options.tls_optional() };
        options = match self.login.clone() {
            None => options,
            Some(Login::Password { user, password }) => options.user_and_password(user, password),
            Some(Login::Token(token)) => options.token(token),
            Some(Login::Nkey(seed)) => options.nkey(seed.trim().to_owned()),
            // The library wants a last line break, and no carriage returns.
            Some(Login::Credentials(text)) => options.credentials(&(text.replace('\r', "") + "\n")).map_err(|_| {
                Fault::fatal("the credentials for NATS must be a `.creds` file, with its JWT and its seed")
            })?,
        };
        let names: Vec<_> = addresses.iter().map(|address| format!("{}:{}", address.host(), address.port())).collect();
        let nats = format!("NATS at {}", names.join(", "));
        let client = options.connect(addresses).await.map_err(|error| match error.kind() {
            ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => {
                Fault::fatal(format!("cannot log in to {nats}: {error}; check the credentials"))
            }
            kind if kind == ConnectErrorKind::Tls || error.to_string().contains("ertificate") => {
                Fault::fatal(format!("cannot connect to {nats}: {error}; check the settings for TLS"))
            }
            _ => Fault::unavailable(format!("cannot connect to {nats}: {error}")),
        })?;
        check_server(&client).map(|()| client)
    }

    /// What is unsafe about this connection.
    pub(super) fn warnings(&self, client: &Client) -> Vec<String> {
        let server = client.server_info();
        let is_loopback = |host: &str| host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let is_local = self.addresses().is_ok_and(|all| all.iter().all(|address| is_loopback(address.host())));
        let has_certificate = self.tls.as_ref().is_some_and(|tls| tls.certificate.is_some());
        let warnings = [
            (
                !(server.auth_required || has_certificate || is_local && is_loopback(&server.host)),
                "NATS asks for no login, so whoever can reach it can read and change every tenant's data",
            ),
            (
                !(server.tls_required || self.asks_for_tls() || is_local),
                "the connection to NATS has no TLS, so tuples, state and API tokens cross the network in the clear",
            ),
        ];
        warnings.into_iter().filter(|(applies, _)| *applies).map(|(_, warning)| warning.to_owned()).collect()
    }

    fn asks_for_tls(&self) -> bool {
        self.tls.is_some() || self.servers.iter().any(|server| server.trim().starts_with("tls://"))
    }

    /// What was given is not shown, since it may have a password in it.
    fn addresses(&self) -> Result<Vec<ServerAddr>, Fault> {
        let is_plain = |it: &ServerAddr| !(it.is_websocket() || it.has_user_pass() || it.host().is_empty());
        let parsed = self.servers.iter().map(|server| server.trim().parse().ok().filter(is_plain));
        parsed.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty()).ok_or_else(|| {
            Fault::fatal("each NATS server must be `nats://HOST:PORT` or `tls://HOST:PORT`, with no login in it")
        })
    }
}

fn check_server(client: &Client) -> Result<(), Fault> {
    let (server, (major, minor)) = (client.server_info(), OLDEST_SERVER);
    let mut numbers = server.version.trim_start_matches('v').split('.').map(|number| number.parse().unwrap_or(0));
    let problem = if (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)) < OLDEST_SERVER {
        format!(
            "has version {}, and a cluster needs {major}.{minor} or later, since older ones can lose writes that \
             they have acknowledged; upgrade it",
            server.version
        )
    } else if !server.jetstream {
        "does not have JetStream; enable it in the server's configuration".to_owned()
    } else if server.max_payload < MIN_PAYLOAD_BYTES {
        format!("has a `max_payload` of {}; raise it to {MIN_PAYLOAD_BYTES} or more", server.max_payload)
    } else {
        return Ok(());
    };
    Err(Fault::fatal(format!("the NATS server at {}:{} {problem}", server.host, server.port)))
}

fn report(purpose: &str, event: Event) {
    match event {
        Event::Disconnected => tracing::warn!("the {purpose} connection to NATS is lost; connecting again"),
        Event::ServerError(error) => tracing::warn!("NATS says of the {purpose} connection: {error}"),
        event => tracing::debug!("the {purpose} connection to NATS: {event}"),
    }
}
