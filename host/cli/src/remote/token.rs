//! `token`.

use arashi_server::api::{IssuedToken, NewToken, Role, TokenList};
use clap::{Subcommand, ValueEnum};
use serde_json::json;

use super::{Done, client::Route, session::Session};
use crate::{table::Table, terminal};

#[derive(Subcommand)]
#[command(after_help = "\
Examples:
  arashi token create ci --role deploy > ci.token
  arashi token create alice --role admin --tenant acme
  arashi token revoke ci")]
pub enum Token {
    /// Make a token, and print it. It is shown this once
    Create {
        /// A name for its holder, which the audit log shows
        name: String,
        /// What it may do. From `query` on, each role includes those before it
        #[arg(long, ignore_case = true)]
        role: Grantable,
    },
    /// List the tenant's tokens by name
    List,
    /// Make a token useless at once
    Revoke {
        /// The token's name
        name: String,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Grantable {
    /// Post records to `http` spouts, and nothing else
    Ingest,
    /// Ask queries
    Query,
    /// See status, logs, streams, state and dead letters
    Read,
    /// Deploy, change and kill topologies, and post records
    Deploy,
    /// Manage the tenant's tokens and secrets, and read its audit log
    Admin,
}

pub fn token(session: &Session, command: Token) -> Done {
    match command {
        Token::Create { name, role } => {
            let role = match role {
                Grantable::Ingest => Role::Ingest,
                Grantable::Query => Role::Query,
                Grantable::Read => Role::Read,
                Grantable::Deploy => Role::Deploy,
                Grantable::Admin => Role::Admin,
            };
            let issued = session.post(Route::v1(&["tokens"]), &NewToken { name, role })?;
            session.show(&issued, |IssuedToken { name, role, tenant, token }| {
                terminal::say(&format!(
                    "{name} has the role {role} in the tenant {tenant}. Its token is shown this once"
                ));
                vec![token.clone()]
            })
        }
        Token::List => {
            let none = "there are no tokens; `arashi token create` makes one";
            session.show_list(&session.get(Route::v1(&["tokens"]))?, none, |TokenList { tokens }| {
                let table = Table::new(tokens).left("token", |it| &it.name).left("role", |it| it.role);
                table.left("created", |it| &it.created).lines()
            })
        }
        Token::Revoke { name } => {
            session.delete(Route::v1(&["tokens", &name]))?;
            session.confirm(json!({ "revoked": name }), format!("revoked the token {name}"))
        }
    }
}
