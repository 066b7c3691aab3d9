//! `arashi run`: a server with one topology, followed from a terminal.
//!
//! Signals and HTTP have a thread of their own, which prints nothing, so they wait neither for a
//! plugin nor for a reader of stderr.

mod dead_letters;
mod progress;
mod session;
pub mod stop;
mod summary;
mod upgrade;
mod watcher;

use std::mem::ManuallyDrop;

use anyhow::Context;
use arashi_plan::Plan;
use arashi_server::{Plugins, QueryError, Server};

use self::{session::Session, watcher::Watcher};
use crate::{
    arguments::Run,
    exit::{Exit, Failure},
    load,
};

/// The topology as it was when its files were read.
struct Version {
    plan: Plan,
    plugins: Plugins,
}

pub fn run(arguments: &Run) -> Result<Exit, Failure> {
    let (first, watcher) = match arguments.watch {
        true => Watcher::start(&arguments.source).map(|(first, watcher)| (first, Some(watcher)))?,
        false => load::topology(&arguments.source).map(|(plan, plugins)| (Version { plan, plugins }, None))?,
    };
    check_query_names(arguments, &first.plan)?;
    check_listening(arguments, &first.plan).map_err(Failure::Usage)?;

    crate::serve::raise_open_file_limit();
    // Neither is dropped. That would wait for threads that may be stuck, on stdin or in a sink, and
    // all that must last has been committed.
    let mut control = tokio::runtime::Builder::new_multi_thread();
    control.worker_threads(1).thread_name("arashi-control").enable_all();
    let control = ManuallyDrop::new(control.build().context("cannot start threads")?);
    let server = ManuallyDrop::new(Server::open(arguments.data_dir.as_deref())?);

    Ok(control.block_on(async {
        let session = Session::start(arguments, &server, first).await?;
        match watcher {
            Some(watcher) => Ok(session.follow_changes(watcher).await),
            None => session.follow().await,
        }
    })?)
}

fn check_listening(arguments: &Run, plan: &Plan) -> Result<(), String> {
    match plan.graph.nodes.iter().find(|node| node.features.listens && arguments.listen.is_none()) {
        Some(spout) => Err(format!("`{}` takes requests; add `--listen 127.0.0.1:3774`", spout.name)),
        None => Ok(()),
    }
}

fn check_query_names(arguments: &Run, plan: &Plan) -> Result<(), Failure> {
    let known = || plan.queries.iter().map(|query| query.name.as_str());
    match arguments.queries.iter().find(|(name, _)| !known().any(|known| known == name)) {
        Some((name, _)) => Err(Failure::usage(format!("--query: {}", QueryError::unknown(name, known())))),
        None => Ok(()),
    }
}
