//! Which server a command talks to, and how it shows the answers.

use std::{ops::Deref, path::PathBuf};

use clap::Args;
use serde_json::Value;

use super::{
    Done,
    client::{Address, Client, Login, Reply, no_token},
    saved::SavedLogin,
    variable,
};
use crate::{
    exit::{Exit, Failure},
    terminal,
};

const HEADING: &str = "Server";

#[derive(Args)]
pub struct Target {
    /// Print the result as JSON
    #[arg(long, global = true, display_order = 99)]
    pub json: bool,

    /// The server [default: ARASHI_URL, the saved login's, or http://127.0.0.1:3774]
    #[arg(long, global = true, help_heading = HEADING)]
    pub url: Option<String>,

    /// The tenant that the server's admin acts in [default: ARASHI_TENANT, the saved login's, or `default`]
    #[arg(long, global = true, value_name = "NAME", help_heading = HEADING)]
    tenant: Option<String>,

    /// Trust only these PEM certificates for TLS [default: ARASHI_CA_FILE, or the saved login's]
    #[arg(long, global = true, value_name = "FILE", help_heading = HEADING)]
    ca_file: Option<PathBuf>,
}

impl Target {
    pub fn url(&self) -> Result<Option<Address>, Failure> {
        let given = self.url.clone().map(|url| ("the server's URL", url));
        let Some((origin, url)) = given.or_else(|| Some(("ARASHI_URL", variable("ARASHI_URL")?))) else {
            return Ok(None);
        };
        url.parse().map(Some).map_err(|problem| Failure::usage(format!("{origin}: {problem}")))
    }

    pub fn tenant(&self) -> Option<String> {
        self.tenant.clone().or_else(|| variable("ARASHI_TENANT"))
    }

    pub fn ca_file(&self) -> Option<PathBuf> {
        self.ca_file.clone().or_else(|| variable("ARASHI_CA_FILE").map(PathBuf::from))
    }

    pub fn run<A>(&self, command: fn(&Session, A) -> Done, arguments: A) -> Done {
        self.run_as(self.login(false)?, command, arguments)
    }

    /// For a command that can also ask `arashi run --listen`, which takes no token.
    pub fn observe<A>(&self, command: fn(&Session, A) -> Done, arguments: A) -> Done {
        self.run_as(self.login(true)?, command, arguments)
    }

    fn run_as<A>(&self, login: Login, command: fn(&Session, A) -> Done, arguments: A) -> Done {
        command(&Session::new(login, self.json)?, arguments).or_else(|failure| failure.into_result(self.json))
    }

    /// Flags come first, then the environment, then the saved login.
    fn login(&self, may_be_a_run: bool) -> Result<Login, Failure> {
        let (url, token) = (self.url()?, variable("ARASHI_TOKEN"));
        let saved = if url.is_some() && token.is_some() { None } else { SavedLogin::load()? };
        // What was saved for one server is never sent to another.
        let saved = saved.filter(|saved| url.as_ref().is_none_or(|url| *url == saved.url));
        let url = url.or_else(|| Some(saved.as_ref()?.url.clone())).unwrap_or_default();
        let ca_file = self.ca_file().or_else(|| saved.as_ref()?.ca_file.clone());
        let (token, origin, tenant) = match (token, saved) {
            (Some(token), _) => (token.trim().to_owned(), "in ARASHI_TOKEN", None),
            (None, Some(saved)) => (saved.token, "that `arashi login` saved", saved.tenant),
            (None, None) if may_be_a_run && url.is_loopback() => (String::new(), "", None),
            (None, None) => return Err(Failure::usage(no_token(&url))),
        };
        Ok(Login { url, token, token_origin: origin.to_owned(), tenant: self.tenant().or(tenant), ca_file })
    }
}

pub struct Session {
    client: Client,
    pub json: bool,
}

impl Session {
    pub fn new(login: Login, json: bool) -> Result<Self, Failure> {
        if !login.url.is_encrypted() && !login.url.is_loopback() {
            tracing::warn!("{} has no TLS, so the token crosses the network in the clear", login.url);
        }
        Ok(Self { client: Client::new(login)?, json })
    }

    /// Prints an answer as it came, or for people as `lines`. Each of them stays one line, whatever it holds.
    pub fn show<T>(&self, reply: &Reply<T>, lines: impl FnOnce(&T) -> Vec<String>) -> Done {
        match self.json {
            true => terminal::print_json(&reply.json)?,
            false => terminal::print(&lines(&reply.value))?,
        }
        Ok(Exit::Done)
    }

    /// As [`Self::show`]. If there are no lines, stderr says what there is `none` of.
    pub fn show_list<T>(&self, reply: &Reply<T>, none: &str, lines: impl FnOnce(&T) -> Vec<String>) -> Done {
        self.show(reply, |value| {
            let lines = lines(value);
            if lines.is_empty() {
                terminal::say(none);
            }
            lines
        })
    }

    /// For a change whose answer has no body.
    pub fn confirm(&self, json: Value, line: String) -> Done {
        self.show(&Reply { json: json.to_string(), value: () }, |()| vec![line])
    }
}

impl Deref for Session {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}
