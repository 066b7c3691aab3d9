//! Many word counts at once on one server.

use std::{thread, time::Instant};

use anyhow::Result;

use super::{Allowed, compare, cost::Cost};
use crate::{
    Bench,
    arashi::rows_of,
    counts::{Counts, Total},
    inputs::Text,
    report::Figure,
    server::{Server, Tenant},
};

/// A tenant may have 16 under way.
const COMMANDS_AT_ONCE: usize = 15;

pub fn measure(bench: &Bench) -> Result<Vec<Figure>> {
    let text = bench.inputs.bibles(1)?;
    let allowed = Allowed { cpu: 11.0, memory: 10.0 };
    compare(bench, "topologies", &[("3", 3), ("30", 30)], allowed, |&topologies| run(bench, &text, topologies))
}

/// Deploying is left out of the times, since the first deploy compiles the plugin for them all.
fn run(bench: &Bench, text: &Text, topologies: usize) -> Result<Cost> {
    let mut server = Server::start(bench)?;
    let unlimited = ["--topologies", "--tasks", "--memory", "--request-rate"].map(|quota| [quota, "unlimited"]);
    let tenant = server.tenant(bench, "many", unlimited.as_flattened())?;
    let names: Vec<_> = (0..topologies).map(|number| format!("count-{number}")).collect();
    for name in &names {
        let sets = [format!("name={name}"), format!("input={}", text.path.display()), format!("output={name}")];
        tenant.deploy("tests/bench/served-word-count.yaml", &sets, &["--inactive"])?;
    }

    let (began, cpu_before) = (Instant::now(), server.process.cpu_seconds()?);
    names.chunks(COMMANDS_AT_ONCE).try_for_each(|names| activate(&tenant, names))?;
    names.iter().try_for_each(|name| tenant.wait_until_finished(name))?;
    let (seconds, cpu_seconds) = (began.elapsed().as_secs_f64(), server.process.cpu_seconds()? - cpu_before);

    for name in &names {
        let totals = rows_of(&tenant.path(name))?.map(|total| total.map(|Total { word, count }| (word, count)));
        Counts::from_totals(totals)?.check(&text.counts, name)?;
    }
    Ok(Cost { seconds, cpu_seconds, peak_megabytes: server.peak_megabytes()? })
}

fn activate(tenant: &Tenant, names: &[String]) -> Result<()> {
    thread::scope(|scope| {
        let commands: Vec<_> = names.iter().map(|name| scope.spawn(move || tenant.run(["activate", name]))).collect();
        commands.into_iter().try_for_each(|command| command.join().expect("a command does not panic").map(drop))
    })
}
