//! `arashi run`: a server with one topology, watched from a terminal.
//!
//! Signals and HTTP have a thread of their own, which prints nothing, so they wait neither for a
//! plugin nor for a reader of stderr.

mod dead_letters;
mod progress;
pub mod stop;
mod summary;

use std::{mem::ManuallyDrop, sync::Arc, time::Instant};

use anyhow::Context;
use arashi_engine::{DeadLetterOutlet, Outcome};
use arashi_plan::Plan;
use arashi_server::{Deployment, Listener, Plugins, QueryError, Server};

use self::{
    dead_letters::DeadLetterFile,
    progress::Progress,
    stop::{Signals, Stage},
    summary::Summary,
};
use crate::{
    arguments::Run,
    exit::{Exit, Failure},
    inspect, load, terminal,
};

pub fn run(arguments: &Run) -> Result<Exit, Failure> {
    let (plan, plugins) = load::topology(&arguments.source)?;
    check_query_names(arguments, &plan)?;

    // Neither is dropped. That would wait for threads that may be stuck, on stdin or in a sink, and
    // all that must last has been committed.
    let mut control = tokio::runtime::Builder::new_multi_thread();
    control.worker_threads(1).thread_name("arashi-control").enable_all();
    let control = ManuallyDrop::new(control.build().context("cannot start threads")?);
    let server = ManuallyDrop::new(Server::open(arguments.data_dir.as_deref())?);

    Ok(control.block_on(deploy_and_watch(arguments, &server, plan, &plugins))?)
}

async fn deploy_and_watch(arguments: &Run, server: &Server, plan: Plan, plugins: &Plugins) -> anyhow::Result<Exit> {
    let listener = match arguments.listen {
        Some(address) => Some(Listener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?),
        None => None,
    };
    let dead_letters = arguments.dead_letters.as_deref().map(DeadLetterFile::open).transpose()?;
    let dead_letters = dead_letters.map(|file| Arc::new(file) as Arc<dyn DeadLetterOutlet>);
    terminal::say_lines(&inspect::promises(&plan));

    let (name, guarantee) = (plan.graph.name.clone(), plan.graph.settings.guarantee);
    let has_only_queries = plan.graph.nodes.is_empty();
    let progress = Progress::new(&plan.graph);
    let signals = Signals::catch().context("cannot handle signals")?;
    let started = Instant::now();
    let deployment = server.deploy(plan, plugins, dead_letters).with_context(|| format!("cannot start {name}"))?;
    let topology = deployment.topology();
    let mut stage = stop::supervise(topology.clone(), signals, arguments.time_limit, arguments.grace);
    let mut serving = None;
    if let Some(listener) = listener {
        terminal::say(&format!("listening on http://{}", listener.address()?));
        serving = Some(listener.serve(deployment.clone()));
        if has_only_queries {
            // There is no input to end, so they are served until the run is stopped.
            stage.wait_for(|stage| *stage != Stage::Running).await?;
        }
    }

    let outcome = progress.follow(topology, stage.clone()).await;
    let summary = Summary::new(name, guarantee, &outcome, *stage.borrow(), started.elapsed(), topology.status());
    if let Some(serving) = serving {
        serving.close().await;
    }
    // What any other ending has committed is not what was asked about.
    let is_whole = matches!(outcome, Outcome::Finished | Outcome::Drained);
    let answered = !is_whole || answer_queries(arguments, &deployment).await;
    summary.say(arguments);
    Ok(if answered { summary.exit() } else { Exit::Failed })
}

fn check_query_names(arguments: &Run, plan: &Plan) -> Result<(), Failure> {
    let known = || plan.queries.iter().map(|query| query.name.as_str());
    match arguments.queries.iter().find(|(name, _)| !known().any(|known| known == name)) {
        Some((name, _)) => Err(Failure::usage(format!("--query: {}", QueryError::unknown(name, known())))),
        None => Ok(()),
    }
}

/// Says whether every query was answered. One that fails prints `null`, so that each keeps its line.
async fn answer_queries(arguments: &Run, deployment: &Deployment) -> bool {
    let mut errors = Vec::new();
    for (name, text) in &arguments.queries {
        let answer = async { deployment.query(name)?.ask(text.clone(), arguments.rows).await }.await;
        let printed = terminal::print_json(answer.as_deref().unwrap_or("null"));
        errors.extend(answer.err().map(|error| format!("error: the query `{name}` failed: {error}")));
        errors.extend(printed.err().map(|error| format!("error: {error:#}")));
    }
    errors.iter().for_each(|error| terminal::say(error));
    errors.is_empty()
}
