//! Numbers from a spout through identity bolts to a sink, with acking, beside Storm.
//!
//! On both sides the sink fails at a number that is out of turn, and the spout must hear an ack for each.

use std::cell::RefCell;

use anyhow::{Context, Result, bail, ensure};

use crate::{
    Bench,
    arashi::{Process, Run},
    jvm::warm_up,
    report::{Figure, Samples},
    repository,
};

const TUPLES: u64 = 5_000_000;
const WARM_UP_TUPLES: u64 = 1_000_000;
const SPEED: &str = "M tuples/s";

const TUPLES_A_SECOND: u64 = 100_000;
const WARM_UP_SECONDS: u64 = 4;

pub fn acking(bench: &Bench) -> Result<Vec<Figure>> {
    let arashi = |count| relay(bench.arashi.run(&repository("tests/bench/acking.yaml"))?, count);
    let peer = bench.storm()?.start("StormRelay")?;
    let storm = |count: u64| peer.ask_for_numbers(&[&count.to_string()])?.pop().context("Storm gave no time");
    warm_up(|| storm(WARM_UP_TUPLES))?;
    arashi(1)?;

    let count = bench.scaled(TUPLES);
    let speed = |seconds: f64| Ok(count as f64 / 1e6 / seconds);
    let [arashi, storm] = bench.interleave([&|| speed(arashi(count)?.seconds), &|| speed(storm(count)?)])?;
    let panel = "Spout, bolt and sink, with acking";
    Ok(vec![
        Figure::new("Arashi", &arashi, SPEED).bar(panel, "Arashi"),
        Figure::new("Storm", &storm, SPEED).bar(panel, "Storm"),
        Figure::ratio("Arashi / Storm", &arashi, &storm).at_least(10.0),
    ])
}

pub fn latency(bench: &Bench) -> Result<Vec<Figure>> {
    let arashi = |count| {
        let run = bench.arashi.run(&repository("tests/bench/latency.yaml"))?.set("per-second", TUPLES_A_SECOND);
        logged(&relay(run, count)?, "latencies")
    };
    let peer = bench.storm()?.launch("StormRelay", &[], &[&TUPLES_A_SECOND.to_string()])?;
    let storm = |count: u64| peer.ask_for_numbers(&[&count.to_string()]);
    (0..2).try_for_each(|_| storm(TUPLES_A_SECOND * WARM_UP_SECONDS).map(drop))?;
    arashi(1)?;

    let count = TUPLES_A_SECOND * bench.watch_time().as_millis() as u64 / 1000;
    let medians = RefCell::new(<[Samples; 2]>::default());
    let note = |contestant: usize, micros: Vec<f64>| {
        let [.., median, p99] = micros[..] else { bail!("{micros:?} has no median and 99th percentile") };
        medians.borrow_mut()[contestant].push(median / 1e3);
        Ok(p99 / 1e3)
    };
    let p99s = bench.interleave([&|| note(0, arashi(count)?), &|| note(1, storm(count)?)])?;
    Ok(beside_storm("Latency at 100,000 tuples a second, p99", &medians.take(), &p99s, 1.0))
}

/// The target is a 99th percentile under `bound` milliseconds, or else a fifth of Storm's.
pub fn beside_storm(panel: &str, medians: &[Samples; 2], [arashi, storm]: &[Samples; 2], bound: f64) -> Vec<Figure> {
    let ours = Figure::new("p99: Arashi", arashi, "ms").bar(panel, "Arashi");
    let ratio = Figure::ratio("p99: Storm / Arashi", storm, arashi);
    let (ours, ratio) =
        if arashi.median() <= bound { (ours.at_most(bound), ratio) } else { (ours, ratio.at_least(5.0)) };
    vec![
        Figure::new("median: Arashi", &medians[0], "ms"),
        Figure::new("median: Storm", &medians[1], "ms"),
        ours,
        Figure::new("p99: Storm", storm, "ms").bar(panel, "Storm"),
        ratio,
    ]
}

fn relay(run: Run, count: u64) -> Result<Process> {
    let ended = run.set("count", count).finish()?;
    for what in ["received", "acked"] {
        let logged = logged(&ended, what)?;
        ensure!(logged == [count as f64], "{logged:?} of {count} tuples were {what}");
    }
    Ok(ended)
}

/// The numbers that the plugin logged after a word.
fn logged(ended: &Process, word: &str) -> Result<Vec<f64>> {
    let (log, start) = (ended.log(), format!(": {word} "));
    let numbers = log.lines().find_map(|line| Some(line.split_once(&start)?.1));
    let numbers = numbers.with_context(|| format!("the plugin did not log `{word}`:\n{log}"))?;
    numbers.split(' ').map(|number| Ok(number.parse()?)).collect()
}
