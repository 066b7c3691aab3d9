//! The flags that make `arashi serve` a node of a cluster. Every secret among them is read from a file.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use arashi_cluster::{Login, NodeId, Options, TlsOptions};
use arashi_server::Membership;
use clap::Args;

use super::duration;
use crate::exit::Failure;

const SHORTEST_LEASE: Duration = Duration::from_secs(2);

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct Flags {
    /// Be one node of a cluster, on these NATS servers
    #[arg(long, value_name = "URLS", value_delimiter = ',', requires = "cluster_key")]
    cluster: Vec<String>,

    /// A file of 32 or more random bytes, the same on every node. Secrets are encrypted with it
    #[arg(long, value_name = "FILE", requires = "cluster")]
    cluster_key: Option<PathBuf>,

    /// This node's name [default: the last that it had, or a new one]
    #[arg(long, value_name = "NAME", requires = "cluster", value_parser = node_name)]
    node_name: Option<String>,

    /// How long this node may be silent before the others take over its topologies
    #[arg(long, value_name = "DURATION", default_value = "15s", requires = "cluster", value_parser = lease)]
    lease: Duration,

    /// Keeps this cluster apart from others on the same NATS [default: arashi]
    #[arg(long, value_name = "NAME", requires = "cluster")]
    cluster_namespace: Option<String>,

    /// How many NATS servers keep each record of a new cluster [default: 3, or 1 on a lone server]
    #[arg(long, value_name = "N", requires = "cluster", value_parser = clap::value_parser!(u8).range(1..=5))]
    nats_replicas: Option<u8>,

    /// Log in to NATS as this user
    #[arg(long, value_name = "NAME", group = "login", requires_all = ["cluster", "nats_password_file"])]
    nats_user: Option<String>,

    /// A file with that user's password
    #[arg(long, value_name = "FILE", requires = "nats_user")]
    nats_password_file: Option<PathBuf>,

    /// Log in to NATS with the token in this file
    #[arg(long, value_name = "FILE", group = "login", requires = "cluster")]
    nats_token_file: Option<PathBuf>,

    /// Log in to NATS with the NKey seed in this file
    #[arg(long, value_name = "FILE", group = "login", requires = "cluster")]
    nats_nkey_file: Option<PathBuf>,

    /// Log in to NATS with this .creds file
    #[arg(long, value_name = "FILE", group = "login", requires = "cluster")]
    nats_creds_file: Option<PathBuf>,

    /// Use TLS to NATS, and trust only these PEM certificates. A tls:// URL alone trusts the system's
    #[arg(long, value_name = "FILE", requires = "cluster")]
    nats_ca_file: Option<PathBuf>,

    /// Show NATS this PEM certificate chain
    #[arg(long, value_name = "FILE", requires_all = ["cluster", "nats_tls_key"])]
    nats_tls_cert: Option<PathBuf>,

    /// That certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "nats_tls_cert")]
    nats_tls_key: Option<PathBuf>,
}

impl Flags {
    /// None for a single server.
    pub fn read(&self) -> Result<Option<Membership>, Failure> {
        let Some(key) = &self.cluster_key else { return Ok(None) };
        // Checked here, because clap would repeat the URL in its refusal.
        if self.cluster.iter().any(|url| url.contains('@')) {
            return Err(Failure::usage(
                "every user of this machine can read a login in --cluster; give --nats-user and \
                 --nats-password-file, or --nats-token-file",
            ));
        }
        let mut nats = Options::new(self.cluster.clone(), read(key)?);
        nats.namespace = self.cluster_namespace.clone().unwrap_or(nats.namespace);
        (nats.login, nats.tls, nats.replicas) = (self.login()?, self.tls()?, self.nats_replicas.map(usize::from));
        Ok(Some(Membership { nats, name: self.node_name.clone(), lease: self.lease }))
    }

    fn login(&self) -> Result<Option<Login>, Failure> {
        let password = self.nats_user.clone().zip(text(&self.nats_password_file)?);
        let logins = [
            password.map(|(user, password)| Login::Password { user, password }),
            text(&self.nats_token_file)?.map(Login::Token),
            text(&self.nats_nkey_file)?.map(Login::Nkey),
            text(&self.nats_creds_file)?.map(Login::Credentials),
        ];
        Ok(logins.into_iter().flatten().next())
    }

    fn tls(&self) -> Result<Option<TlsOptions>, Failure> {
        let (ca, certificate, key) = (text(&self.nats_ca_file)?, text(&self.nats_tls_cert)?, text(&self.nats_tls_key)?);
        Ok((ca.is_some() || key.is_some()).then_some(TlsOptions { ca, certificate, key }))
    }
}

fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    fs::read(path).map_err(|error| Failure::usage(format!("cannot read {}: {error}", path.display())))
}

/// Without its last line break.
fn text(path: &Option<PathBuf>) -> Result<Option<String>, Failure> {
    let Some(path) = path else { return Ok(None) };
    let text = String::from_utf8(read(path)?).map_err(|_| Failure::usage(format!("{} is not text", path.display())))?;
    Ok(Some(text.trim_end_matches(['\r', '\n']).to_owned()))
}

fn node_name(text: &str) -> Result<String, String> {
    NodeId::check_name(text).map(|()| text.to_owned())
}

fn lease(text: &str) -> Result<Duration, &'static str> {
    Some(duration(text)?).filter(|lease| *lease >= SHORTEST_LEASE).ok_or("a lease is at least 2s")
}
