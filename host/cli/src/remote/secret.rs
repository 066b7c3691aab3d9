//! `secret`.

use std::path::PathBuf;

use arashi_server::api::{SecretList, SecretValue};
use clap::Subcommand;
use serde::de::IgnoredAny;
use serde_json::json;
use ureq::http::Method;

use super::{Done, client::Route, input, session::Session};
use crate::{exit::Failure, table::Table};

#[derive(Subcommand)]
#[command(after_help = "\
Examples:
  arashi secret set api-key
  arashi secret set api-key --from-file key.txt
  arashi secret list

A topology reads ${secret:NAME} each time it starts. Nothing prints a value.")]
pub enum Secret {
    /// Set a secret. Its value is read from stdin or asked for, less a last line break
    Set {
        /// The secret's name
        name: String,
        /// Read the value from this file
        #[arg(long, value_name = "FILE")]
        from_file: Option<PathBuf>,
    },
    /// List the tenant's secrets by name
    List,
    /// Delete a secret
    Delete {
        /// The secret's name
        name: String,
    },
}

pub fn secret(session: &Session, command: Secret) -> Done {
    match command {
        Secret::Set { name, from_file } => {
            let value = input::read_hidden(from_file.as_deref(), &format!("the value of {name}"))?;
            if value.is_empty() {
                return Err(Failure::usage("the value is empty; pipe it in, or give --from-file"));
            }
            session.send_json::<IgnoredAny>(Method::PUT, Route::v1(&["secrets", &name]), &SecretValue { value })?;
            session.confirm(json!({ "set": name }), format!("set the secret {name}"))
        }
        Secret::List => {
            let none = "there are no secrets; `arashi secret set` adds one";
            session.show_list(&session.get(Route::v1(&["secrets"]))?, none, |SecretList { secrets }| {
                Table::new(secrets).left("secret", |it| &it.name).left("updated", |it| &it.updated).lines()
            })
        }
        Secret::Delete { name } => {
            session.delete(Route::v1(&["secrets", &name]))?;
            session.confirm(json!({ "deleted": name }), format!("deleted the secret {name}"))
        }
    }
}
