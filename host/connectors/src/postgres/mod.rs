//! The `postgres` sink.
//!
//! Each delivery is one transaction, which also moves a *mark*: how far the delivery's series is
//! written. A row that comes again, after a crash or a commit whose answer was lost, lies behind it.

mod connection;
mod copy_text;
mod error;
mod marks;
mod sink;
mod table;
mod transaction;

use std::{collections::BTreeMap, net::IpAddr, sync::Arc, time::Duration};

use arashi_model::{Features, Field};
use arashi_outbound::{Hosts, TlsOptions};

use crate::{
    Config, Connector,
    config::{list, text},
    link::DEFAULT_TIMEOUT,
    login::Login,
};

struct Settings {
    hosts: Hosts,
    login: Login,
    tls: Option<TlsOptions>,
    schema: Option<String>,
    table: String,
    /// The columns of the fields that are not named after theirs.
    columns: BTreeMap<String, String>,
    /// Fields. With none, rows are appended.
    key: Vec<String>,
    marks_schema: Option<String>,
    timeout: Duration,
}

pub fn configure(config: &mut Config<'_>) -> Option<Connector> {
    let login = Login::configure(config, &["postgres", "postgresql"], 5432, "postgres://USER@HOST:5432/DATABASE");
    let tls = tls(config, login.as_ref());
    let (schema, table) = (config.text("schema"), config.required_text("table", "events"));
    let (columns, key) = (columns(config), config.texts("key").unwrap_or_default());
    let marks_schema = config.text("marks-schema");
    let timeout = config.duration("timeout").unwrap_or(DEFAULT_TIMEOUT);
    if login.as_ref()?.user.is_none() {
        config.problem(&["url"], "`url` must name a user, as in `postgres://USER@HOST:5432/DATABASE`");
    }
    let hosts = config.authority.hosts();
    let settings = Settings { hosts, login: login?, tls, schema, table: table?, columns, key, marks_schema, timeout };
    let settings = Arc::new(settings);
    let features = Features { is_remote: true, ..Features::default() };
    Some(Connector::sink(None, features, sink::Postgres(settings.clone())).checking(move |it| settings.check(it)))
}

/// Unless the config says, only a connection that stays on this machine goes without.
fn tls(config: &mut Config<'_>, login: Option<&Login>) -> Option<TlsOptions> {
    let (options, login) = (config.tls(), login?);
    let mut is_wanted = config.get("tls").map(|_| options.is_some());
    for (name, value) in &login.parameters {
        let problem = match (name.as_str(), value.as_str(), is_wanted) {
            ("sslmode", "disable", Some(true)) | ("sslmode", "require" | "verify-ca" | "verify-full", Some(false)) => {
                "`sslmode` in `url` contradicts `tls`; keep one of them"
            }
            ("sslmode", "disable" | "require" | "verify-ca" | "verify-full", _) => {
                is_wanted = Some(value != "disable");
                continue;
            }
            ("sslmode", ..) => {
                "`sslmode` must be `verify-full` or `disable`: TLS is always verified, and never optional"
            }
            _ => "`url` takes no parameter but `sslmode`; certificates go in `tls`, and the password in `password`",
        };
        config.problem(&["url"], problem);
    }
    let is_local = login.host == "localhost" || login.host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    is_wanted.unwrap_or(!is_local).then(|| options.unwrap_or_default())
}

fn columns(config: &mut Config<'_>) -> BTreeMap<String, String> {
    let Some(given) = config.get("columns") else { return BTreeMap::new() };
    let pairs = given.as_object().map(|pairs| pairs.iter().map(|(field, column)| Some((field.clone(), text(column)?))));
    pairs.and_then(Iterator::collect).unwrap_or_else(|| {
        config.problem(&["columns"], "`columns` must map fields to columns, such as `{ userId: user_id }`");
        BTreeMap::new()
    })
}

impl Settings {
    fn column_of<'a>(&'a self, field: &'a str) -> &'a str {
        self.columns.get(field).map_or(field, String::as_str)
    }

    fn check(&self, fields: &[Field]) -> Result<(), String> {
        let names: Vec<_> = fields.iter().map(|field| field.name.as_str()).collect();
        let named = self.key.iter().map(|name| ("key", name)).chain(self.columns.keys().map(|name| ("columns", name)));
        for (key, name) in named {
            if !names.contains(&name.as_str()) {
                return Err(format!("`{key}` names `{name}`, but the input's fields are {}", list(&names, "and")));
            }
        }
        if names.is_empty() { Err("the input has no fields to write".to_owned()) } else { Ok(()) }
    }

    fn server(&self) -> String {
        format!("PostgreSQL at {}", self.login.address())
    }
}

/// An identifier, whatever is in it.
fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
