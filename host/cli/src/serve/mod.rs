//! `arashi serve`: the multi-tenant server, until a signal stops it.

mod membership;

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use arashi_server::{App, Cluster, CompileLimits, Listener, Membership, Server, Tls};
use bytesize::ByteSize;
use clap::Args;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{runtime::Builder, time::sleep};

use crate::{
    exit::{Exit, Failure},
    run::stop::Signals,
};

pub const EXAMPLES: &str = "\
Examples:
  arashi serve --data-dir /var/lib/arashi
  arashi serve --data-dir data --listen 0.0.0.0:3774 --tls-cert chain.pem --tls-key key.pem
  arashi serve --data-dir cache --cluster nats://n1,nats://n2,nats://n3 --cluster-key cluster.key

The first start writes the admin's token to DIR/admin.token.
SIGTERM or Ctrl-C drains every topology and commits. A second one stops at once.
A node of a cluster hands its topologies to the others.";

/// How long topologies that outlast the grace get to abort.
const ABORT_TIME: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct Serve {
    /// Keep tenants, topologies and state here. It is made if it is missing
    #[arg(long, value_name = "DIR")]
    data_dir: PathBuf,

    /// The address and port to serve on. Port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:3774", value_parser = address)]
    listen: SocketAddr,

    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// How long topologies may take to drain at shutdown before they are aborted
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    grace: Duration,

    /// How long compiling one plugin may take
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = duration)]
    compile_time: Duration,

    /// How much memory compiling one plugin may take
    #[arg(long, value_name = "SIZE", default_value = "2GiB")]
    compile_memory: ByteSize,

    #[command(flatten)]
    membership: membership::Flags,
}

pub fn serve(arguments: &Serve) -> Result<Exit, Failure> {
    let files = arguments.tls_cert.as_ref().zip(arguments.tls_key.as_ref());
    let tls = files.map(|(chain, key)| Tls::load(chain, key)).transpose();
    let tls = tls.map_err(|error| Failure::usage(format!("{error:#}")))?;
    let membership = arguments.membership.read()?;
    raise_open_file_limit();
    let server = Arc::new(match membership {
        Some(_) => Server::open_node(&arguments.data_dir)?,
        None => Server::open(Some(&arguments.data_dir))?,
    });
    // Requests have threads of their own, so they never wait behind a plugin.
    let runtime = Builder::new_multi_thread().thread_name("arashi-http").enable_all().build();
    let runtime = runtime.context("cannot start threads")?;
    let ended = runtime.block_on(start(server.clone(), tls, membership, arguments));
    // The process is about to end, and must not wait for threads that are past their deadline.
    std::mem::forget((runtime, server));
    Ok(ended?)
}

async fn start(
    server: Arc<Server>,
    tls: Option<Tls>,
    membership: Option<Membership>,
    arguments: &Serve,
) -> anyhow::Result<Exit> {
    let listen = arguments.listen;
    let mut signals = Signals::catch().context("cannot handle signals")?;
    let listener = Listener::bind(listen).await.with_context(|| format!("cannot listen on {listen}"))?;
    let Some(membership) = membership else {
        return serve_until_stopped(server, None, listener, tls, signals, arguments).await;
    };
    let cluster = tokio::select! {
        cluster = Cluster::join(membership, &arguments.data_dir) => cluster?,
        () = signals.next() => return Ok(Exit::Done),
    };
    let ended = tokio::select! {
        ended = serve_until_stopped(server, Some(cluster.clone()), listener, tls, signals, arguments) => ended,
        error = cluster.replaced() => return Err(error),
    };
    cluster.leave().await;
    ended
}

async fn serve_until_stopped(
    server: Arc<Server>,
    cluster: Option<Cluster>,
    listener: Listener,
    tls: Option<Tls>,
    mut signals: Signals,
    arguments: &Serve,
) -> anyhow::Result<Exit> {
    let Serve { listen, grace, compile_time, compile_memory, .. } = *arguments;
    let limits = CompileLimits { time: compile_time, memory_bytes: compile_memory.as_u64() };
    let app = App::open(server, limits, cluster).await?;
    if is_exposed(listen, tls.is_some()) {
        tracing::warn!("tokens and data will cross the network unencrypted; give --tls-cert and --tls-key");
    }
    let scheme = if tls.is_some() { "https" } else { "http" };
    tracing::info!("the dashboard and the API are listening on {scheme}://{}", listener.address()?);
    let serving = listener.serve_api(app.clone(), tls);
    app.start();

    signals.next().await;
    tracing::info!("shutting down: topologies have {} to drain", humantime::format_duration(grace));
    let has_drained = tokio::select! {
        has_drained = app.stop(grace) => has_drained,
        () = sleep(grace + ABORT_TIME) => false,
        () = signals.next() => false,
    };
    serving.close().await;
    if !has_drained {
        tracing::warn!("stopped before every topology had drained; those go on from their last commit");
        return Ok(Exit::Failed);
    }
    tracing::info!("stopped");
    Ok(Exit::Done)
}

fn is_exposed(address: SocketAddr, has_tls: bool) -> bool {
    !has_tls && !address.ip().to_canonical().is_loopback()
}

/// The usual soft limit of 1,024 would not cover the connections alone.
pub fn raise_open_file_limit() {
    let limit = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }) {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let localhost =
        || Some((Ipv4Addr::LOCALHOST, text.to_lowercase().strip_prefix("localhost:")?.parse().ok()?).into());
    text.parse().ok().or_else(localhost).ok_or("expected an IP address and a port, such as 127.0.0.1:3774 or [::]:3774")
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let duration = humantime::parse_duration(&text.to_lowercase()).ok();
    duration.filter(|it| *it <= Duration::from_hours(24)).ok_or("expected a number and a unit, such as 30s, up to 24h")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_http_beyond_loopback_is_exposed() {
        for (text, exposed) in [("LocalHost:1", false), ("[::1]:1", false), ("0.0.0.0:1", true), ("[::]:1", true)] {
            assert_eq!(is_exposed(address(text).unwrap(), false), exposed, "{text}");
            assert!(!is_exposed(address(text).unwrap(), true));
        }
    }
}
