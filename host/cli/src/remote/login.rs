//! `login` and `logout`.

use std::path::{self, PathBuf};

use anyhow::Context;
use arashi_server::api::Identity;
use clap::Args;
use serde_json::json;

use super::{
    Done,
    client::{self, Route},
    input,
    saved::SavedLogin,
    session::{Session, Target},
    variable,
};
use crate::{
    exit::{Exit, Failure},
    terminal,
};

#[derive(Args)]
#[command(after_help = "\
Examples:
  arashi login --token-file data/admin.token
  arashi login https://arashi.example.com
  arashi login https://10.0.0.5:3774 --ca-file ca.pem < token.txt

Without --token-file, the token is read from stdin or asked for.")]
pub struct Login {
    /// The server, as with --url
    #[arg(value_name = "URL", conflicts_with = "url")]
    server: Option<String>,

    /// Read the token from this file
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,

    #[command(flatten)]
    target: Target,
}

pub fn login(Login { server, token_file, mut target }: Login) -> Done {
    target.url = server.or(target.url);
    let url = target.url()?.unwrap_or_default();
    let ca_file = target.ca_file().map(path::absolute).transpose().context("cannot find the CA file")?;
    let token = input::read_hidden(token_file.as_deref(), &format!("the token for {url}"))?.trim().to_owned();
    let token_origin = token_file.map_or("from stdin".to_owned(), |file| format!("in {}", file.display()));
    if token.is_empty() {
        return Err(Failure::usage(format!("the token {token_origin} is empty; pipe one in, or give --token-file")));
    }
    let saved =
        SavedLogin { url: url.clone(), token: token.clone(), tenant: target.tenant(), ca_file: ca_file.clone() };
    let session =
        Session::new(client::Login { url, token, token_origin, tenant: target.tenant(), ca_file }, target.json)?;

    let identity = session.get::<Identity>(Route::v1(&["whoami"]))?;
    let path = saved.save()?;
    terminal::say(&format!("saved the login in {}", path.display()));
    if variable("ARASHI_TOKEN").is_some() {
        tracing::warn!("ARASHI_TOKEN is set, and is used in place of the saved token");
    }
    session.show(&identity, |Identity { tenant, token, role, .. }| {
        vec![format!("logged in to the tenant {tenant} as {token}, with the role {role}")]
    })
}

#[derive(Args)]
#[command(after_help = "\
Examples:
  arashi logout

The token stays valid until `arashi token revoke`.")]
pub struct Logout {
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn logout(arguments: Logout) -> Done {
    let removed = SavedLogin::remove()?;
    match arguments.json {
        true => terminal::print_json(&json!({ "removed": removed }).to_string()),
        false => terminal::print_lines(if removed { "removed the saved login" } else { "there was no saved login" }),
    }?;
    Ok(Exit::Done)
}
