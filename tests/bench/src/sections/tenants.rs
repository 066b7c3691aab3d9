//! What tenants cost a server, and each other.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};

use super::deploys::{check_word_count, deploy_word_count};
use crate::{
    Bench,
    http::counter_in,
    inputs::Text,
    report::{Figure, Samples},
    server::{Server, wait_until},
};

const IDLE_TOPOLOGIES: u64 = 1000;
const LOOK_EVERY: Duration = Duration::from_millis(10);

pub fn fairness(bench: &Bench) -> Result<Vec<Figure>> {
    let text = bench.inputs.bibles(bench.copies())?;
    let [alone, beside] = bench.interleave([&|| speed(bench, &text, false), &|| speed(bench, &text, true)])?;
    Ok(vec![
        Figure::new("alone", &alone, "M words/s"),
        Figure::new("beside 50 spinning tasks", &beside, "M words/s"),
        Figure::ratio("beside / alone", &beside, &alone).at_least(0.45),
    ])
}

fn speed(bench: &Bench, text: &Text, has_neighbour: bool) -> Result<f64> {
    let server = Server::start(bench)?;
    let (honest, neighbour) = (server.tenant(bench, "honest", &[])?, server.tenant(bench, "neighbour", &[])?);
    deploy_word_count(&honest, text, &["--inactive"])?;
    if has_neighbour {
        neighbour.deploy("tests/bench/spinning.yaml", &[], &[])?;
        let before = neighbour.cpu_seconds()?;
        wait_until("the neighbour to spin", LOOK_EVERY, || Ok(neighbour.cpu_seconds()? > before + 1.0))?;
    }

    let began = Instant::now();
    honest.run(["activate", "word-count"])?;
    honest.wait_until_finished("word-count")?;
    let seconds = began.elapsed().as_secs_f64();

    check_word_count(&honest, text)?;
    if has_neighbour {
        let status = neighbour.status("spinning")?;
        let calls_ended = counter_in(&status, "spin", "executed")? + counter_in(&status, "spin", "restarts")?;
        ensure!(status["status"] == "active" && calls_ended == 0, "the neighbour stopped spinning: {status}");
    }
    Ok(text.million_words_a_second(seconds))
}

pub fn idle(bench: &Bench) -> Result<Vec<Figure>> {
    let empty = (0..bench.rounds).map(|_| Server::start(bench)?.peak_megabytes()).collect::<Result<Samples>>()?;

    let mut server = Server::start(bench)?;
    let unlimited = ["--topologies", "--tasks", "--memory", "--request-rate"].map(|quota| [quota, "unlimited"]);
    let tenant = server.tenant(bench, "many", unlimited.as_flattened())?;
    let probes = format!("probes={}", tenant.build("tests/plugins/probes")?.display());
    let names: Vec<_> = (0..bench.scaled(IDLE_TOPOLOGIES)).map(|number| format!("idle-{number}")).collect();
    let began = Instant::now();
    for name in &names {
        tenant.deploy("tests/bench/idle.yaml", &[format!("name={name}"), probes.clone()], &[])?;
    }
    let deploy_millis = began.elapsed().as_secs_f64() * 1e3 / names.len() as f64;
    let is_at_rest = |name| {
        let status = tenant.status(name)?;
        let is_committed = status["commits"].as_u64() > Some(0);
        anyhow::Ok(status["status"] == "active" && is_committed && counter_in(&status, "tally", "emitted")? == 10)
    };
    names.iter().try_for_each(|name| wait_until(&format!("`{name}` to rest"), LOOK_EVERY, || is_at_rest(name)))?;

    let watch = || {
        let (began, before) = (Instant::now(), server.process.cpu_seconds()?);
        thread::sleep(bench.watch_time());
        Ok((server.process.cpu_seconds()? - before) / began.elapsed().as_secs_f64() * 100.0)
    };
    // The last few deploys leave work behind them, such as closing files.
    watch()?;
    let cpu = (0..bench.rounds).map(|_| watch()).collect::<Result<Samples>>()?;
    for name in &names {
        ensure!(is_at_rest(name)?, "`{name}` did not stay at rest");
    }
    Ok(vec![
        Figure::new("an empty server", &empty, "MB").at_most(50.0),
        Figure::once(format!("{} topologies, peak memory", names.len()), server.peak_megabytes()?, "MB")
            .at_most(1500.0),
        Figure::new(format!("{} topologies, CPU", names.len()), &cpu, "% of a core").at_most(5.0),
        Figure::once("each deploy, on average", deploy_millis, "ms"),
    ])
}
