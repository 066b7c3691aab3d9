//! `list`, `status` and `revisions`.

use arashi_server::api::{RevisionList, RevisionSummary, TopologyList, TopologyStatus, TopologySummary};
use clap::Args;

use super::{Done, client::Route, session::Session};
use crate::{
    counts,
    table::{Table, grouped, paragraph},
};

const REVISIONS_IN_STATUS: usize = 5;
const SHOWN_HASH_CHARS: usize = 12;

#[derive(Args)]
#[command(after_help = "\
Examples:
  arashi list
  arashi list --tenant acme --json")]
pub struct List {}

pub fn list(session: &Session, _: List) -> Done {
    let topologies = session.get::<TopologyList>(Route::v1(&["topologies"]))?;
    session.show_list(
        &topologies,
        "there are no topologies; `arashi deploy` adds one",
        |TopologyList { topologies }| {
            let mut table = Table::new(topologies)
                .left("topology", |it| &it.name)
                .left("status", |it| it.status)
                .right("revision", |it| it.revision)
                .right("tasks", |it| it.tasks)
                .left("guarantee", |it| &it.guarantee);
            if topologies.iter().any(|it| !it.nodes.is_empty()) {
                table = table.left("nodes", |it| it.nodes.join(" "));
            }
            let why = |it: &TopologySummary| paragraph(&it.reason.clone().or(waiting(it).next())?).next();
            match topologies.iter().any(|it| why(it).is_some()) {
                true => table.left("why", |it| why(it).unwrap_or_default()).lines(),
                false => table.lines(),
            }
        },
    )
}

#[derive(Args)]
#[command(after_help = "\
Examples:
  arashi status word-count
  arashi status word-count --json")]
pub struct Status {
    /// The topology's name
    topology: String,
}

pub fn status(session: &Session, Status { topology }: Status) -> Done {
    let status = session.get::<TopologyStatus>(Route::topology(&topology, &[]))?;
    let mut revisions = Vec::new();
    if !session.json {
        revisions = session.get::<RevisionList>(Route::topology(&topology, &["revisions"]))?.value.revisions;
    }
    // After a rollback, the current one may be of any age.
    let newest = revisions.iter().map(|it| it.revision).max().unwrap_or(0);
    revisions.retain(|it| it.current || newest - it.revision < REVISIONS_IN_STATUS as u64);

    session.show(&status, |TopologyStatus { summary, commits, components, .. }| {
        let mut facts = vec![headline(summary)];
        facts.extend(waiting(summary));
        facts.push(format!("guarantee: {}", summary.guarantee));
        facts.extend((!summary.nodes.is_empty()).then(|| format!("nodes: {}", summary.nodes.join(", "))));
        facts.push(format!("commits: {}", grouped(*commits)));
        facts.extend((!summary.queries.is_empty()).then(|| format!("queries: {}", summary.queries.join(", "))));
        let sections = [facts, counts::lines(components), revision_table(&revisions)];
        let sections = sections.map(|texts| Vec::from_iter(texts.iter().flat_map(|text| paragraph(text))));
        Vec::from_iter(sections.into_iter().filter(|lines| !lines.is_empty())).join(&String::new())
    })
}

pub fn headline(TopologySummary { name, status, revision, reason, .. }: &TopologySummary) -> String {
    let reason = reason.as_ref().map_or(String::new(), |reason| format!(": {reason}"));
    format!("{name} is {status} at revision {revision}{reason}")
}

pub fn waiting(summary: &TopologySummary) -> impl Iterator<Item = String> {
    summary.waiting.iter().map(|reason| format!("waiting: {reason}"))
}

#[derive(Args)]
#[command(after_help = "\
Examples:
  arashi revisions word-count")]
pub struct Revisions {
    /// The topology's name
    topology: String,
}

pub fn revisions(session: &Session, Revisions { topology }: Revisions) -> Done {
    let revisions = session.get::<RevisionList>(Route::topology(&topology, &["revisions"]))?;
    session.show(&revisions, |list| revision_table(&list.revisions))
}

fn revision_table(revisions: &[RevisionSummary]) -> Vec<String> {
    let plugin = |(name, hash)| format!("{name}@{hash:.SHOWN_HASH_CHARS$}");
    let tasks = |(name, tasks)| format!("{name}={tasks}");
    Table::new(revisions)
        .left("revision", |it| format!("{}{}", it.revision, if it.current { " (current)" } else { "" }))
        .left("deployed", |it| &it.deployed_at)
        .right("tasks", |it| it.tasks)
        .left("plugins", |it| Vec::from_iter(it.plugins.iter().map(plugin)).join(" "))
        .left("rebalanced", |it| Vec::from_iter(it.parallelism.iter().map(tasks)).join(" "))
        .lines()
}
