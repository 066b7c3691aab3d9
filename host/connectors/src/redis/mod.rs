//! The `redis` sink. Each row replaces what its key holds, so one that is delivered again does no harm.

mod commands;
mod connection;
mod sink;

use std::{sync::Arc, time::Duration};

use arashi_model::Features;
use arashi_outbound::{Hosts, TlsOptions};

use self::commands::{Commands, Layout};
use crate::{Config, Connector, format::OutputFormat, link::DEFAULT_TIMEOUT, login::Login};

struct Settings {
    hosts: Hosts,
    login: Login,
    database: u32,
    tls: Option<TlsOptions>,
    layout: Layout,
    timeout: Duration,
}

pub fn configure(config: &mut Config<'_>) -> Option<Connector> {
    let login = Login::configure(config, &["redis", "rediss"], 6379, "redis://HOST:6379/0");
    let tls = config.tls();
    let key = config.require("key", "[id]").and_then(|_| config.texts("key"));
    let prefix = config.text("prefix").unwrap_or_default();
    let is_string = config.choice("type", &[("hash", false), ("string", true)]).unwrap_or(false);
    if !is_string && config.get("format").is_some() {
        config.problem(&["format"], "a hash has no format; add `type: string`");
    }
    let format = is_string.then(|| OutputFormat::configure(config));
    let (expiry, timeout) = (config.duration("expiry"), config.duration("timeout").unwrap_or(DEFAULT_TIMEOUT));

    let login = login?;
    let database = login.database.as_deref().map_or(Ok(0), str::parse).ok().filter(|_| login.parameters.is_empty());
    if database.is_none() {
        config.problem(&["url"], "only a database's number may follow the host, as in `redis://HOST:6379/0`");
    }
    if login.scheme == "rediss" && tls.is_none() && config.get("tls").is_some() {
        config.problem(&["tls"], "`rediss://` means TLS; write `redis://` to do without");
    }
    let tls = tls.or((login.scheme == "rediss").then(TlsOptions::default));
    let (hosts, layout) = (config.authority.hosts(), Layout { prefix, key: key?, format, expiry });
    let settings = Arc::new(Settings { hosts, login, database: database?, tls, layout, timeout });
    let features = Features { is_remote: true, ..Features::default() };
    let sink = Connector::sink(None, features, sink::Redis(settings.clone()));
    Some(sink.checking(move |fields| Commands::new(&settings.layout, fields).map(drop)))
}

impl Settings {
    fn server(&self) -> String {
        format!("Redis at {}", self.login.address())
    }
}
