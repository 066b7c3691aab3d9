//! `top`: what is running, how fast, and what holds it back.

use std::{thread, time::Duration};

use arashi_server::api::{Activity, ComponentMetrics, Overview, TopologyMetrics, TopologyStatus, TopologySummary};
use bytesize::ByteSize;
use clap::Args;

use super::{Done, client::Route, session::Session, status};
use crate::{
    exit::{Exit, Failure},
    screen::Screen,
    table::{Table, grouped},
    terminal,
};

const INTERVAL: Duration = Duration::from_secs(2);

#[derive(Args)]
#[command(after_help = "\
Examples:
  arashi top
  arashi top word-count
  arashi top word-count --component count

On a terminal it goes on until Ctrl-C. Otherwise, or with --json, it prints once.")]
pub struct Top {
    /// Show this topology's components, in place of all the topologies
    topology: Option<String>,

    /// Show this component's tasks too
    #[arg(long, value_name = "NAME", requires = "topology")]
    component: Option<String>,

    /// Print once, even on a terminal
    #[arg(long)]
    once: bool,
}

pub fn top(session: &Session, top: Top) -> Done {
    let look = || match &top.topology {
        None => overview(session),
        Some(name) => topology(session, name, top.component.as_deref()),
    };
    let (json, mut lines) = look()?;
    let Some(screen) = Screen::of_stdout().filter(|_| !top.once && !session.json) else {
        if session.json { terminal::print_json(&json) } else { terminal::print(&lines) }?;
        return Ok(Exit::Done);
    };
    let mut trouble = None;
    loop {
        let notice = trouble.take().map(|cause| format!("out of date: {cause}"));
        screen.draw(&Vec::from_iter(notice.into_iter().chain(lines.iter().cloned())))?;
        thread::sleep(INTERVAL);
        // A restart or a failover is just when somebody is watching.
        match look() {
            Ok((_, newer)) => lines = newer,
            Err(Failure::Refused(message)) => trouble = Some(message),
            Err(Failure::Other(error)) => trouble = Some(error.to_string()),
            Err(failure) => return Err(failure),
        }
    }
}

fn overview(session: &Session) -> Result<(String, Vec<String>), Failure> {
    let mut reply = session.get::<Overview>(Route::v1(&["overview"]))?;
    let topologies = &mut reply.value.topologies;
    // If they do not all fit, those that need a look should.
    topologies.sort_by(|a, b| {
        let [a_rank, b_rank] = [a, b].map(|it| (trouble(&it.summary).is_some(), failures(&it.activity) > 0.0));
        b_rank.cmp(&a_rank).then(b.activity.cpu_cores.total_cmp(&a.activity.cpu_cores))
    });
    let table = Table::new(topologies)
        .left("topology", |it| &it.summary.name)
        .left("status", |it| it.summary.status)
        .right("in/s", |it| rate(it.activity.emitted))
        .right("out/s", |it| rate(it.activity.executed))
        .right("failed/s", |it| rate(failures(&it.activity)))
        .right("latency", |it| time(it.activity.complete_seconds))
        .right("cpu", |it| percent(it.activity.cpu_cores))
        .left("bottleneck", |it| it.bottleneck.as_deref().unwrap_or("-"))
        .left("", |it| trouble(&it.summary).unwrap_or_default());
    let none = || vec!["there are no topologies; `arashi deploy` adds one".to_owned()];
    let lines = if topologies.is_empty() { none() } else { table.lines() };
    Ok((reply.json, lines))
}

fn trouble(summary: &TopologySummary) -> Option<&str> {
    summary.reason.as_ref().or(summary.waiting.first())?.lines().next()
}

/// A record that a spout cannot read is given up on without ever having failed a call.
fn failures(activity: &Activity) -> f32 {
    activity.failed.max(activity.given_up)
}

fn topology(session: &Session, name: &str, component: Option<&str>) -> Result<(String, Vec<String>), Failure> {
    let summary = session.get::<TopologyStatus>(Route::topology(name, &[]))?.value.summary;
    let reply = session.get::<TopologyMetrics>(Route::topology(name, &["metrics"]).with("component", component))?;
    let metrics = &reply.value;
    let mut heading = vec![status::headline(&summary), commits(metrics)];
    heading.extend(status::waiting(&summary));
    // Its row may not fit on the screen.
    heading.extend(metrics.bottleneck.iter().map(|name| format!("bottleneck: {name}")));
    let queries = Table::new(&metrics.queries)
        .left("query", |it| &it.name)
        .right("requests/s", |it| rate(it.rate))
        .right("failed", |it| grouped(it.failed))
        .right("mean", |it| time(it.latency.map(|it| it.mean)))
        .right("p99", |it| time(it.latency.map(|it| it.p99)));
    let mut sections = vec![heading, components(metrics), queries.lines()];
    if let Some(wanted) = component {
        let unknown = || Failure::usage(format!("{name} has no component `{wanted}`; `arashi top {name}` lists them"));
        sections.insert(1, tasks(metrics.components.iter().find(|it| it.name == wanted).ok_or_else(unknown)?));
    }
    sections.retain(|lines| !lines.is_empty());
    Ok((reply.json, sections.join(&String::new())))
}

fn commits(metrics: &TopologyMetrics) -> String {
    let (took, age) = (time(metrics.commit_latency.map(|it| it.mean)), time(Some(metrics.commit_age_seconds)));
    let stored = metrics.stored_bytes.map(|bytes| format!("  stored {}", ByteSize(bytes))).unwrap_or_default();
    format!("commits {}  taking {took}  oldest uncommitted {age}{stored}", grouped(metrics.commits))
}

fn components(metrics: &TopologyMetrics) -> Vec<String> {
    let name = |it: &ComponentMetrics| match metrics.bottleneck.as_ref() == Some(&it.name) {
        true => format!("{} (bottleneck)", it.name),
        false => it.name.clone(),
    };
    let table = Table::new(&metrics.components).left("component", name).right("tasks", |it| it.tasks);
    with_activity(table, |it| &it.measures.activity)
        .right("backlog", |it| backlog(it, &it.measures.activity))
        .right("execute", |it| time(it.measures.activity.execute_seconds))
        .right("dead", |it| grouped(it.measures.totals.dead_letters + it.measures.totals.dropped))
        .right("skew", |it| it.skew.map_or("-".to_owned(), |skew| format!("{skew:.1}")))
        .lines()
}

fn tasks(component: &ComponentMetrics) -> Vec<String> {
    let tasks = Vec::from_iter(component.by_task.iter().enumerate());
    with_activity(Table::new(&tasks).right("task", |(index, _)| index), |(_, it)| &it.activity)
        .right("backlog", |(_, it)| backlog(component, &it.activity))
        .right("memory", |(_, it)| ByteSize(it.plugin_bytes + it.state_bytes))
        .right("restarts", |(_, it)| grouped(it.totals.restarts))
        .lines()
}

fn with_activity<Row>(table: Table<'_, Row>, of: fn(&Row) -> &Activity) -> Table<'_, Row> {
    table
        .right("capacity", |it| percent(of(it).capacity))
        .right("blocked", |it| percent(of(it).blocked))
        .right("in/s", |it| rate(of(it).executed))
        .right("out/s", |it| rate(of(it).emitted))
        .right("failed/s", |it| rate(failures(of(it))))
}

fn backlog(component: &ComponentMetrics, activity: &Activity) -> String {
    let queue = (component.kind != "spout").then_some(activity.queue_bytes);
    match (activity.lag_records, activity.lag_bytes.or(queue)) {
        (Some(records), _) => grouped(records),
        (None, Some(bytes)) => ByteSize(bytes).to_string(),
        (None, None) => "-".to_owned(),
    }
}

fn rate(per_second: f32) -> String {
    match per_second {
        0.0 => "0".to_owned(),
        ..0.1 => "<0.1".to_owned(),
        ..10.0 => format!("{per_second:.1}"),
        _ => grouped(per_second.round() as u64),
    }
}

fn percent(share: f32) -> String {
    format!("{:.0}%", share * 100.0)
}

fn time(seconds: Option<f32>) -> String {
    seconds
        .map_or("-".to_owned(), |seconds| format!("{:.1?}", Duration::try_from_secs_f32(seconds).unwrap_or_default()))
}
