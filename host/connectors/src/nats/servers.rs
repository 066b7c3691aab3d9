//! How to reach JetStream: the config that the spout and the sink share.

use std::{fmt::Display, net::SocketAddr, sync::Arc, time::Duration};

use arashi_model::{Fault, FaultKind, Task, shorten};
use arashi_outbound::{Hosts, Slot, TlsOptions, split_host_port, tls_config};
use async_nats::{Client, ConnectErrorKind, ConnectOptions, Event, connection::State, jetstream};
use parking_lot::Mutex;

use super::is_token;
use crate::{Config, broker::Acquaintance};

/// How long any one request is waited for.
const PATIENCE: Duration = Duration::from_secs(10);
const DEFAULT_PORT: u16 = 4222;
const MAX_SERVERS: usize = 16;
const MAX_REASON_BYTES: usize = 400;

#[derive(Clone)]
pub struct Servers {
    addresses: Vec<(String, u16)>,
    hosts: Hosts,
    acquaintance: Acquaintance,
    tls: Option<TlsOptions>,
    login: Option<Login>,
    domain: Option<String>,
}

#[derive(Clone)]
enum Login {
    Password(String, String),
    Token(String),
    Nkey(String),
    /// The text of a `.creds` file.
    Credentials(String),
}

pub struct Connection {
    pub client: Client,
    pub jetstream: jetstream::Context,
    server: String,
    /// A server does not answer what it does not permit, and says why only on the side.
    complaint: Arc<Mutex<Option<String>>>,
    _slot: Slot,
}

impl Servers {
    pub fn configure(config: &mut Config<'_>) -> Option<Self> {
        let (addresses, tls, login) = (read_addresses(config), config.tls(), read_login(config));
        let domain = config.scalar("domain", "a name with no dots or spaces", |it| is_token(it).then(|| it.to_owned()));
        let (addresses, asks_for_tls) = addresses?;
        let (hosts, tls) = (config.authority.hosts(), tls.or_else(|| asks_for_tls.then(TlsOptions::default)));
        Some(Self { addresses, hosts, acquaintance: Acquaintance::default(), tls, login, domain })
    }

    /// To the first that lets it in. The library gets one address that has passed the grants, and may use no other.
    pub async fn connect(&self, task: &Task) -> Result<Connection, Fault> {
        let mut faults: Vec<Fault> = Vec::new();
        for (host, port) in &self.addresses {
            let addresses = self.hosts.resolve(host, *port).await.map_err(|error| faults.push(error.into()));
            for address in addresses.unwrap_or_default() {
                match self.connect_to(host, address, task).await {
                    Ok(connection) => return Ok(connection),
                    Err(fault) => faults.push(fault),
                }
            }
        }
        let worst = faults.into_iter().rev().max_by_key(|fault| fault.kind == FaultKind::Fatal);
        Err(worst.unwrap_or_else(|| Fault::unavailable("no NATS server has an address")))
    }

    async fn connect_to(&self, host: &str, address: SocketAddr, task: &Task) -> Result<Connection, Fault> {
        let (slot, server) = (self.hosts.slot()?, format!("NATS at {host}:{}", address.port()));
        let complaint = Arc::new(Mutex::new(None));
        let heard = complaint.clone();
        let mut options = ConnectOptions::new()
            .name(format!("arashi.{}.{}", task.topology, task.component))
            .ignore_discovered_servers()
            .max_reconnects(1)
            .connection_timeout(PATIENCE)
            .event_callback(move |event| {
                if let Event::ServerError(error) = event {
                    *heard.lock() = Some(shorten(error.to_string(), MAX_REASON_BYTES));
                }
                async {}
            });
        if let Some(tls) = &self.tls {
            let tls = tls_config(tls).map_err(Fault::fatal)?;
            options = options.require_tls(true).tls_client_config(tls).tls_server_name(host);
        }
        let options = match self.login.clone() {
            None => options,
            Some(Login::Password(user, password)) => options.user_and_password(user, password),
            Some(Login::Token(token)) => options.token(token),
            Some(Login::Nkey(seed)) => options.nkey(seed),
            Some(Login::Credentials(text)) => options.credentials(&text).map_err(|_| Fault::fatal(BAD_CREDENTIALS))?,
        };
        let client = options.connect(address.to_string()).await.map_err(|error| {
            let reason = shorten(error.to_string(), MAX_REASON_BYTES);
            let remedy = match error.kind() {
                ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => {
                    "check `user` and `password`, `token`, `nkey` or `credentials`"
                }
                _ if reason.contains("ertificate") => "check `tls`",
                _ => return Fault::unavailable(format!("{server}: cannot connect: {reason}")),
            };
            self.acquaintance.denial(format!("{server}: cannot log in; {remedy} ({reason})"))
        })?;
        self.acquaintance.make();
        let mut jetstream = match &self.domain {
            Some(domain) => jetstream::with_domain(client.clone(), domain),
            None => jetstream::new(client.clone()),
        };
        jetstream.set_timeout(PATIENCE);
        Ok(Connection { client, jetstream, server, complaint, _slot: slot })
    }
}

impl Connection {
    pub fn is_up(&self) -> bool {
        self.client.connection_state() == State::Connected
    }

    /// `doing` completes "cannot ...".
    pub fn explain(&self, doing: &str, error: impl Display) -> Fault {
        let complaint = self.complaint.lock().take().map(|complaint| format!(" ({complaint})")).unwrap_or_default();
        let error = if self.is_up() { error.to_string() } else { "the connection was lost".to_owned() };
        Fault::unavailable(format!("{}: cannot {doing}: {}{complaint}", self.server, shorten(error, MAX_REASON_BYTES)))
    }
}

const BAD_CREDENTIALS: &str =
    "`credentials` must be the text of a `.creds` file, with its JWT and its seed, not its path";

/// And whether any of them asks for TLS.
fn read_addresses(config: &mut Config<'_>) -> Option<(Vec<(String, u16)>, bool)> {
    config.require("servers", "localhost:4222")?;
    let listed = config.texts("servers")?.join(",");
    let urls = || listed.split(',').map(str::trim);
    let parse = |url: &str| {
        let bare = url.strip_prefix("nats://").or(url.strip_prefix("tls://")).unwrap_or(url);
        split_host_port(bare.trim_end_matches('/'), DEFAULT_PORT)
    };
    let Some(addresses) = urls().map(parse).collect::<Option<Vec<_>>>().filter(|it| it.len() <= MAX_SERVERS) else {
        // What was given is not shown, since a URL may have a password in it.
        let message = format!(
            "`servers` must have 1 to {MAX_SERVERS} of `HOST:PORT`, `nats://HOST:PORT` or `tls://HOST:PORT`; \
             a login goes in `user` and `password`"
        );
        config.problem(&["servers"], message);
        return None;
    };
    addresses.iter().for_each(|(host, port)| config.host(&["servers"], host, *port));
    Some((addresses, urls().any(|url| url.starts_with("tls://"))))
}

fn read_login(config: &mut Config<'_>) -> Option<Login> {
    match ["user", "password", "token", "nkey", "credentials"].map(|key| config.text(key)) {
        [None, None, None, None, None] => {}
        [Some(user), Some(password), None, None, None] => return Some(Login::Password(user, password)),
        [None, None, Some(token), None, None] => return Some(Login::Token(token)),
        [None, None, None, Some(seed), None] => return Some(Login::Nkey(seed.trim().to_owned())),
        [None, None, None, None, Some(text)] => {
            // The crate wants a last line break, which a secret has lost.
            let text = text.lines().flat_map(|line| [line.trim(), "\n"]).collect::<String>();
            if ConnectOptions::with_credentials(&text).is_ok() {
                return Some(Login::Credentials(text));
            }
            config.problem(&["credentials"], BAD_CREDENTIALS);
        }
        _ => config.problem(&[], "give one login: `user` with `password`, or `token`, or `nkey`, or `credentials`"),
    }
    None
}
