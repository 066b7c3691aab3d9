//! The commands that use a server. Each has its flags, help and output in one module; the doc comments here are
//! their summaries in the help.

mod audit;
mod backup;
mod client;
mod control;
mod dead_letters;
mod deploy;
mod input;
mod login;
mod node;
mod profile;
mod query;
mod revise;
mod saved;
mod secret;
mod session;
mod state;
mod status;
mod tenant;
mod token;
mod top;
mod watch;

use clap::{Args, Subcommand};

use self::session::Target;
use crate::exit::{Exit, Failure};

type Done = Result<Exit, Failure>;

#[derive(Subcommand)]
pub enum Command {
    /// Save a server's address and a token for the commands below
    Login(login::Login),
    /// Forget the saved login
    Logout(login::Logout),
    /// Start a topology on the server, or upgrade it with its state
    Deploy(On<deploy::Deploy>),
    /// List the topologies
    List(On<status::List>),
    /// Show a topology's counts, and why it is waiting or halted
    Status(On<status::Status>),
    /// Watch rates, latencies and the bottleneck
    Top(On<top::Top>),
    /// Sample where a running plugin's time goes
    Profile(On<profile::Profile>),
    /// List a topology's revisions
    Revisions(On<status::Revisions>),
    /// Show a topology's log
    Logs(On<watch::Logs>),
    /// Show a live sample of what a component emits
    Tap(On<watch::Tap>),
    /// Ask a query
    Query(On<query::Query>),
    /// Start a topology that is stopped
    Activate(On<control::Activate>),
    /// Drain and stop a topology. It still answers queries
    Deactivate(On<control::Deactivate>),
    /// Change a topology's parallelism, with its state
    Rebalance(On<revise::Rebalance>),
    /// Return a topology to an earlier revision, with its state
    Rollback(On<revise::Rollback>),
    /// Drain and stop a topology, queries included. Its state is kept
    Kill(On<control::Kill>),
    /// List, replay or purge the tuples that a topology gave up on
    DeadLetters(Group<dead_letters::DeadLetters>),
    /// Read a topology's state
    State(Group<state::State>),
    /// Save topologies, with their state and plugins, while they run
    Backup(On<backup::Backup>),
    /// Bring back the topologies of a backup
    Restore(On<backup::Restore>),
    /// List and drain the nodes of a cluster
    Node(Group<node::Node>),
    /// Manage tenants, with their quotas and grants
    Tenant(Group<tenant::Tenant>),
    /// Manage a tenant's tokens
    Token(Group<token::Token>),
    /// Manage a tenant's secrets
    Secret(Group<secret::Secret>),
    /// Show who changed what in a tenant
    Audit(On<audit::Audit>),
}

#[derive(Args)]
pub struct On<A: Args> {
    #[command(flatten)]
    arguments: A,
    #[command(flatten)]
    target: Target,
}

#[derive(Args)]
#[command(arg_required_else_help = true)]
pub struct Group<S: Subcommand> {
    #[command(subcommand)]
    arguments: S,
    #[command(flatten)]
    target: Target,
}

pub fn perform(command: Command) -> Done {
    match command {
        Command::Login(it) => login::login(it),
        Command::Logout(it) => login::logout(it),
        Command::Deploy(it) => it.target.run(deploy::deploy, it.arguments),
        Command::List(it) => it.target.run(status::list, it.arguments),
        Command::Status(it) => it.target.run(status::status, it.arguments),
        Command::Top(it) => it.target.observe(top::top, it.arguments),
        Command::Profile(it) => it.target.observe(profile::profile, it.arguments),
        Command::Revisions(it) => it.target.run(status::revisions, it.arguments),
        Command::Logs(it) => it.target.run(watch::logs, it.arguments),
        Command::Tap(it) => it.target.run(watch::tap, it.arguments),
        Command::Query(it) => it.target.run(query::query, it.arguments),
        Command::Activate(it) => it.target.run(control::activate, it.arguments),
        Command::Deactivate(it) => it.target.run(control::deactivate, it.arguments),
        Command::Rebalance(it) => it.target.run(revise::rebalance, it.arguments),
        Command::Rollback(it) => it.target.run(revise::rollback, it.arguments),
        Command::Kill(it) => it.target.run(control::kill, it.arguments),
        Command::DeadLetters(it) => it.target.run(dead_letters::dead_letters, it.arguments),
        Command::State(it) => it.target.run(state::state, it.arguments),
        Command::Backup(it) => it.target.run(backup::backup, it.arguments),
        Command::Restore(it) => it.target.run(backup::restore, it.arguments),
        Command::Node(it) => it.target.run(node::node, it.arguments),
        Command::Tenant(it) => it.target.run(tenant::tenant, it.arguments),
        Command::Token(it) => it.target.run(token::token, it.arguments),
        Command::Secret(it) => it.target.run(secret::secret, it.arguments),
        Command::Audit(it) => it.target.run(audit::audit, it.arguments),
    }
}

/// A variable of the environment. An empty one counts as unset.
fn variable(name: &str) -> Option<String> {
    Some(std::env::var_os(name)?.to_string_lossy().into_owned()).filter(|value| !value.trim().is_empty())
}
