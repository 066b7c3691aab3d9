//! `rebalance` and `rollback`, and what they share with `deploy`: each switches a topology to another revision.

use std::collections::BTreeMap;

use arashi_server::api::{self, Deployed, SwitchOptions};
use clap::Args;

use super::{
    Done,
    client::{Reply, Route},
    control::Grace,
    session::Session,
};
use crate::{arguments::assignment, exit::Failure};

#[derive(Args)]
pub struct Switch {
    /// Check and show the change, and do not make it
    #[arg(long)]
    dry_run: bool,

    /// Keep the stored data of a state or component under its new name (repeatable)
    #[arg(long, value_name = "OLD=NEW", value_parser = assignment)]
    rename: Vec<(String, String)>,

    /// Delete the stored data of a state or component (repeatable)
    #[arg(long, value_name = "NAME")]
    drop: Vec<String>,

    #[command(flatten)]
    grace: Grace,
}

impl Switch {
    pub fn options(self) -> Result<SwitchOptions, Failure> {
        let Self { dry_run, rename, drop, grace } = self;
        Ok(SwitchOptions { dry_run, rename: each_once(rename)?, drop, grace_ms: grace.milliseconds() })
    }
}

fn each_once<T>(pairs: Vec<(String, T)>) -> Result<BTreeMap<String, T>, Failure> {
    let mut map = BTreeMap::new();
    for (name, value) in pairs {
        if map.insert(name.clone(), value).is_some() {
            return Err(Failure::usage(format!("`{name}` is given twice")));
        }
    }
    Ok(map)
}

pub fn show_deployed(session: &Session, deployed: &Reply<Deployed>) -> Done {
    session.show(deployed, |deployed| {
        let Deployed { name, revision, status, guarantee, .. } = deployed;
        let is_same = deployed.previous_revision == Some(*revision);
        // Everything about a first revision is a change.
        let changes = deployed.changes.iter().filter(|_| deployed.dry_run || deployed.previous_revision.is_some());
        let mut lines = Vec::from_iter(changes.map(ToString::to_string));
        lines.extend(deployed.notes.iter().map(|note| format!("note: {note}")));
        let pause = deployed.paused_ms.map_or(String::new(), |ms| format!(", after a pause of {ms} ms"));
        lines.push(match (deployed.dry_run, is_same) {
            (true, true) => format!("dry run: {name} would stay at revision {revision} ({guarantee})"),
            (true, false) => format!("dry run: {name} would go to revision {revision} ({guarantee})"),
            (false, true) => format!("{name} is {status}, still at revision {revision} ({guarantee}){pause}"),
            (false, false) => format!("{name} is {status} at revision {revision} ({guarantee}){pause}"),
        });
        lines
    })
}

#[derive(Args)]
#[command(after_help = "\
Examples:
  arashi rebalance word-count split=8 count=16
  arashi rebalance word-count count=2 --dry-run")]
pub struct Rebalance {
    /// The topology's name
    topology: String,

    /// The tasks for a spout, bolt, pipeline or PIPELINE.STEP
    #[arg(required = true, value_name = "COMPONENT=TASKS", value_parser = tasks)]
    parallelism: Vec<(String, usize)>,

    #[command(flatten)]
    switch: Switch,
}

fn tasks(text: &str) -> Result<(String, usize), &'static str> {
    let pair = assignment(text).ok().and_then(|(name, tasks)| Some((name, tasks.parse().ok()?)));
    pair.ok_or("expected a component, `=` and a number of tasks, such as count=8")
}

pub fn rebalance(session: &Session, Rebalance { topology, parallelism, switch }: Rebalance) -> Done {
    let request = api::Rebalance { parallelism: each_once(parallelism)?, options: switch.options()? };
    show_deployed(session, &session.post(Route::topology(&topology, &["rebalance"]), &request)?)
}

#[derive(Args)]
#[command(after_help = "\
Examples:
  arashi rollback word-count
  arashi rollback word-count --to 3 --dry-run

It brings back the earlier file and plugins. The state stays as it is now.")]
pub struct Rollback {
    /// The topology's name
    topology: String,

    /// One of `arashi revisions` [default: the one that the current revision replaced]
    #[arg(long, value_name = "REVISION")]
    to: Option<u64>,

    #[command(flatten)]
    switch: Switch,
}

pub fn rollback(session: &Session, Rollback { topology, to, switch }: Rollback) -> Done {
    let request = api::Rollback { revision: to, options: switch.options()? };
    show_deployed(session, &session.post(Route::topology(&topology, &["rollback"]), &request)?)
}
