//! What one run costs, and how the costs of two sizes compare.

use std::fs;

use anyhow::{Context, Result};

use crate::{
    Bench,
    arashi::Process,
    report::{Figure, Samples},
};

pub struct Cost {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_megabytes: f64,
}

impl Cost {
    /// `finish` must run one process to its end, and no other.
    pub fn of(finish: impl FnOnce() -> Result<Process>) -> Result<(Self, Process)> {
        let before = cpu_seconds_of_children()?;
        let ended = finish()?;
        let cpu_seconds = cpu_seconds_of_children()? - before;
        Ok((Self { seconds: ended.seconds, cpu_seconds, peak_megabytes: ended.peak_megabytes()? }, ended))
    }
}

/// Of those that have ended, in user and system time. The kernel counts it in hundredths of a second.
fn cpu_seconds_of_children() -> Result<f64> {
    let stat = fs::read_to_string("/proc/self/stat").context("CPU time is read from /proc, so it needs Linux")?;
    let fields = stat.rsplit(") ").next().unwrap_or_default().split(' ');
    fields.skip(13).take(2).map(|ticks| Ok(ticks.parse::<f64>()? / 100.0)).sum()
}

/// How many times as much the larger size may cost.
pub struct Allowed {
    pub cpu: f64,
    pub memory: f64,
}

/// Runs each size once a round, and holds it against the size before it.
pub fn compare<T>(
    bench: &Bench,
    dimension: &str,
    sizes: &[(&str, T)],
    allowed: Allowed,
    run: impl Fn(&T) -> Result<Cost>,
) -> Result<Vec<Figure>> {
    let mut costs: Vec<Vec<Cost>> = sizes.iter().map(|_| Vec::new()).collect();
    for round in 0..bench.rounds {
        for index in (round..round + sizes.len()).map(|turn| turn % sizes.len()) {
            costs[index].push(run(&sizes[index].1).with_context(|| format!("{dimension} {}", sizes[index].0))?);
        }
    }
    let samples = |size: usize, pick: fn(&Cost) -> f64| Samples::from_iter(costs[size].iter().map(pick));
    let mut figures = Vec::new();
    for (size, (name, _)) in sizes.iter().enumerate() {
        figures.push(Figure::new(format!("{dimension} {name}: CPU"), &samples(size, |it| it.cpu_seconds), "s"));
        figures.push(Figure::new(format!("{dimension} {name}: memory"), &samples(size, |it| it.peak_megabytes), "MB"));
    }
    for size in 1..sizes.len() {
        let ratio = |what, pick| {
            let name = format!("{dimension} {} / {}: {what}", sizes[size].0, sizes[size - 1].0);
            Figure::ratio(name, &samples(size, pick), &samples(size - 1, pick))
        };
        figures.push(ratio("time", |it| it.seconds));
        figures.push(ratio("CPU", |it| it.cpu_seconds).at_most(allowed.cpu));
        figures.push(ratio("memory", |it| it.peak_megabytes).at_most(allowed.memory));
    }
    Ok(figures)
}
