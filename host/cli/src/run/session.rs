//! A run, from its start to its summary.

use std::{sync::Arc, time::Instant};

use anyhow::Context;
use arashi_engine::{DeadLetterOutlet, Outcome};
use arashi_plan::Plan;
use arashi_server::{Deployment, Listener, Server, Serving};
use tokio::sync::watch;

use super::{
    Version,
    dead_letters::DeadLetterFile,
    progress::Progress,
    stop::{self, Signals, Stage},
    summary::Summary,
};
use crate::{arguments::Run, exit::Exit, terminal, validate};

pub struct Session<'a> {
    pub arguments: &'a Run,
    pub server: &'a Server,
    pub dead_letters: Option<Arc<dyn DeadLetterOutlet>>,
    pub plan: Plan,
    /// HTTP and signals go to whichever is here.
    pub deployment: watch::Sender<Deployment>,
    pub stage: watch::Receiver<Stage>,
    pub started: Instant,
    serving: Option<Serving>,
}

impl<'a> Session<'a> {
    pub(super) async fn start(arguments: &'a Run, server: &'a Server, first: Version) -> anyhow::Result<Self> {
        let Version { plan, plugins } = first;
        let listener = match arguments.listen {
            Some(address) => {
                Some(Listener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?)
            }
            None => None,
        };
        let dead_letters = arguments.dead_letters.as_deref().map(DeadLetterFile::open).transpose()?;
        let dead_letters = dead_letters.map(|file| Arc::new(file) as Arc<dyn DeadLetterOutlet>);
        terminal::say_lines(&validate::promises(&plan));

        let signals = Signals::catch().context("cannot handle signals")?;
        let started = Instant::now();
        let deployment = server.deploy(plan.clone(), &plugins, dead_letters.clone());
        let deployment = watch::Sender::new(deployment.with_context(|| format!("cannot start {}", plan.graph.name))?);
        let stage = stop::supervise(deployment.subscribe(), signals, arguments.time_limit, arguments.grace);
        let mut serving = None;
        if let Some(listener) = listener {
            terminal::say(&format!("the dashboard and queries are listening on http://{}", listener.address()?));
            serving = Some(listener.serve(deployment.subscribe()));
        }
        Ok(Self { arguments, server, dead_letters, plan, deployment, stage, started, serving })
    }

    pub async fn follow(mut self) -> anyhow::Result<Exit> {
        if self.serving.is_some() && self.plan.graph.nodes.is_empty() {
            // There is no input to end, so the queries are served until the run is stopped.
            self.stage.wait_for(|stage| *stage != Stage::Running).await?;
        }
        let outcome = self.outcome().await;
        let summary = self.summary(&outcome);
        self.stop_serving().await;
        Ok(self.conclude(&outcome, &summary).await)
    }

    pub async fn outcome(&self) -> Outcome {
        let topology = self.deployment.borrow().topology().clone();
        Progress::new(&self.plan.graph, self.started).follow(&topology, self.stage.clone()).await
    }

    pub fn summary(&self, outcome: &Outcome) -> Summary {
        let (name, guarantee) = (self.plan.graph.name.clone(), self.plan.graph.settings.guarantee);
        let status = self.deployment.borrow().status();
        Summary::new(name, guarantee, outcome, *self.stage.borrow(), self.started.elapsed(), status)
    }

    pub async fn stop_serving(&mut self) {
        if let Some(serving) = self.serving.take() {
            serving.close().await;
        }
    }

    pub async fn conclude(&self, outcome: &Outcome, summary: &Summary) -> Exit {
        // What any other ending has committed is not what was asked about.
        let is_whole = matches!(outcome, Outcome::Finished | Outcome::Drained);
        let answered = !is_whole || self.answer_queries().await;
        summary.say(self.arguments);
        if answered { summary.exit() } else { Exit::Failed }
    }

    /// Says whether every query was answered. One that fails prints `null`, so that each keeps its line.
    async fn answer_queries(&self) -> bool {
        let (deployment, mut errors) = (self.deployment.borrow().clone(), Vec::new());
        for (name, text) in &self.arguments.queries {
            let answer = async { deployment.query(name)?.ask(text.clone(), self.arguments.rows).await }.await;
            let printed = terminal::print_json(answer.as_deref().unwrap_or("null"));
            errors.extend(answer.err().map(|error| format!("error: the query `{name}` failed: {error}")));
            errors.extend(printed.err().map(|error| format!("error: {error:#}")));
        }
        errors.iter().for_each(|error| terminal::say(error));
        errors.is_empty()
    }
}
