//! `--watch`: what a run does with a new version of its topology.

use std::time::{Duration, Instant};

use anyhow::{Error, Result, bail, ensure};
use arashi_engine::Outcome;
use arashi_plan::{Plan, Recipe};

use super::{Version, check_listening, session::Session, stop::Stage, watcher::Watcher};
use crate::{exit::Exit, terminal, validate};

/// As on a server. A save should not wait long behind a sink that is stuck.
const GRACE: Duration = Duration::from_secs(5);

impl Session<'_> {
    /// Outlasts the end of input and a halt. The exit code is that of the last ending.
    pub async fn follow_changes(mut self, mut watcher: Watcher) -> Exit {
        terminal::say("watching for changes");
        let mut stdin = stdin_config(&self.plan);
        loop {
            let outcome = loop {
                let next = tokio::select! {
                    biased;
                    outcome = self.outcome() => break outcome,
                    Some(next) = self.next(&mut watcher) => next,
                };
                self.take(next, None, &mut stdin, &watcher).await;
            };
            let exit = self.conclude(&outcome, &self.summary(&outcome)).await;
            if outcome == Outcome::Closed || *self.stage.borrow() != Stage::Running {
                self.stop_serving().await;
                return exit;
            }
            watcher.note_end();
            terminal::say(&format!("waiting for a change, {}; Ctrl-C stops", self.what_next(&outcome)));
            loop {
                let Some(next) = self.next(&mut watcher).await else {
                    self.stop_serving().await;
                    return exit;
                };
                if self.take(next, Some(&outcome), &mut stdin, &watcher).await {
                    break;
                }
            }
        }
    }

    /// None once the run is being stopped.
    async fn next(&self, watcher: &mut Watcher) -> Option<Version> {
        let mut stage = self.stage.clone();
        let next = tokio::select! {
            biased;
            _ = stage.wait_for(|stage| *stage != Stage::Running) => None,
            next = watcher.next() => next,
        };
        if next.is_none() {
            watcher.stop();
        }
        next
    }

    /// A sample that has been read to its end is read again, so that the new code has something to show.
    fn starts_afresh(&self, ending: &Outcome) -> bool {
        *ending == Outcome::Finished && self.arguments.data_dir.is_none() && self.can_rewind()
    }

    fn can_rewind(&self) -> bool {
        !self.plan.graph.nodes.iter().any(|node| node.features.cannot_rewind)
    }

    fn what_next(&self, ending: &Outcome) -> &'static str {
        match ending {
            _ if self.starts_afresh(ending) => "to read the input again with empty state",
            Outcome::Finished if self.can_rewind() => {
                "to go on from the data folder (without --data-dir, the input would be read again)"
            }
            Outcome::Finished => "but its input cannot be read again (a file could)",
            _ => "to go on from the last commit",
        }
    }

    /// Says whether it runs now. `ending` is that of the current version, if it has ended.
    async fn take(&mut self, next: Version, ending: Option<&Outcome>, stdin: &mut Config, watcher: &Watcher) -> bool {
        let began = Instant::now();
        let switched = self.switch(&next, ending, stdin).await;
        // A signal may have come while the old one was in place.
        if *self.stage.borrow() != Stage::Running {
            self.deployment.borrow().topology().drain();
        }
        watcher.note_verdict(switched.is_ok());
        if let Err(error) = switched {
            terminal::say_lines(&format!("error: cannot take the change: {error:#}"));
            watcher.say_failed();
            return false;
        }
        if validate::promises(&next.plan) != validate::promises(&self.plan) {
            terminal::say_lines(&validate::promises(&next.plan));
        }
        if ending.is_some() {
            self.started = began;
        }
        if !ending.is_some_and(|ending| self.starts_afresh(ending)) {
            let millis = began.elapsed().as_millis();
            terminal::say(&format!("upgraded {} in {millis} ms, with its state", next.plan.graph.name));
        }
        *stdin = stdin.take().or(stdin_config(&next.plan));
        self.plan = next.plan;
        true
    }

    async fn switch(&self, next: &Version, ending: Option<&Outcome>, stdin: &Config) -> Result<()> {
        let Version { plan, plugins } = next;
        check_listening(self.arguments, plan).map_err(Error::msg)?;
        if let Some((old, new)) = stdin.as_ref().zip(stdin_config(plan)) {
            ensure!(*old == new, "stdin is already being read in another format; restart the run to change it");
        }
        if ending.is_some_and(|ending| self.starts_afresh(ending)) {
            terminal::say(&format!("running {} again", plan.graph.name));
            self.deployment.send_replace(self.server.deploy(plan.clone(), plugins, self.dead_letters.clone())?);
            return Ok(());
        }
        let name = &self.plan.graph.name;
        ensure!(plan.graph.name == *name, "state is kept under the name `{name}`; restart the run to change it");

        let mut deployment = self.deployment.borrow().clone();
        let grace = ending.is_none().then(|| GRACE.min(self.arguments.grace));
        let upgraded = self.server.upgrade(&mut deployment, plan, plugins, grace).await;
        self.deployment.send_replace(deployment);
        match upgraded {
            Err(error) if error.status().as_u16() == 422 => {
                let how = if self.arguments.data_dir.is_some() { " with another --data-dir" } else { "" };
                bail!("{error}. To begin with no state, restart the run{how}")
            }
            upgraded => Ok(upgraded?),
        }
    }
}

type Config = Option<serde_json::Value>;

/// The process has one reader of stdin, which keeps the format that it began with.
fn stdin_config(plan: &Plan) -> Config {
    plan.graph.nodes.iter().find_map(|node| match &node.body {
        Recipe::Export(it) if it.export.plugin.is_none() && it.export.name == "stdin" => Some(it.export.config.clone()),
        _ => None,
    })
}
