//! Runs the benchmarks through the `arashi` binary. `docs/performance.md` has the method.
//!
//! A wrong result or a missing peer is an error. A missed target is only printed: it may be the machine's doing.

mod arashi;
mod chart;
mod counts;
mod flink;
mod http;
mod inputs;
mod jvm;
mod report;
mod sections;
mod server;
mod storm;
mod tool;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::OnceLock,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};

use crate::{arashi::Arashi, chart::Chart, inputs::Inputs, jvm::Peer, report::Samples, sections::Section};

/// Measures Arashi beside its peers and baselines, and checks every result
#[derive(Parser)]
#[command(name = "arashi-bench")]
struct Arguments {
    /// What to measure [default: all but the soak]
    sections: Vec<Section>,

    /// Measure the sections that compare Arashi with Storm and Flink
    #[arg(long, conflicts_with = "sections")]
    peers: bool,

    /// How many times to take each measurement
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,

    /// The size of inputs and runs, in percent. Targets are judged only at 100
    #[arg(long, value_name = "PERCENT", default_value_t = 100, value_parser = clap::value_parser!(u64).range(1..=100))]
    scale: u64,

    /// The length of the soak at full scale
    #[arg(long, value_name = "MINUTES", default_value_t = 30, value_parser = clap::value_parser!(u64).range(1..=10_080))]
    soak_minutes: u64,

    /// The binary to measure [default: the one beside this program]
    #[arg(long, value_name = "FILE")]
    arashi: Option<PathBuf>,

    /// Where to draw the latest results at this scale [default: chart.svg in the folder]
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,

    /// Where inputs, peers, data folders and results go [default: target/bench]
    #[arg(long, value_name = "DIR")]
    folder: Option<PathBuf>,
}

pub struct Bench {
    arashi: Arashi,
    inputs: Inputs,
    folder: PathBuf,
    rounds: usize,
    percent: u64,
    soak_minutes: u64,
    flink: OnceLock<Peer>,
    storm: OnceLock<Peer>,
}

impl Bench {
    fn scaled(&self, full: u64) -> u64 {
        full * self.percent / 100
    }

    /// How long to watch a run that has no end.
    fn watch_time(&self) -> Duration {
        Duration::from_millis(self.scaled(5000).max(1000))
    }

    /// Even, so that Flink's two readers get equal shares.
    fn copies(&self) -> u64 {
        self.scaled(100).next_multiple_of(2)
    }

    fn flink(&self) -> Result<&Peer> {
        self.peer(&self.flink, flink::prepare)
    }

    fn storm(&self) -> Result<&Peer> {
        self.peer(&self.storm, storm::prepare)
    }

    fn peer<'a>(&self, slot: &'a OnceLock<Peer>, prepare: fn(&Path) -> Result<Peer>) -> Result<&'a Peer> {
        slot.get().map_or_else(|| prepare(&self.folder).map(|peer| slot.get_or_init(|| peer)), Ok)
    }

    /// Measures each entry once a round, starting each round with another, so that drift hits all alike.
    fn interleave<const N: usize>(&self, entries: [&dyn Fn() -> Result<f64>; N]) -> Result<[Samples; N]> {
        self.interleave_times(self.rounds, entries)
    }

    fn interleave_times<const N: usize>(
        &self,
        rounds: usize,
        entries: [&dyn Fn() -> Result<f64>; N],
    ) -> Result<[Samples; N]> {
        let mut samples = [(); N].map(|()| Samples::default());
        for round in 0..rounds {
            for index in (round..round + N).map(|turn| turn % N) {
                samples[index].push(entries[index]()?);
            }
        }
        Ok(samples)
    }
}

fn repository(path: &str) -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2);
    root.expect("this crate is in tests/bench").join(path)
}

fn main() -> ExitCode {
    let Err(error) = run(Arguments::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run(arguments: Arguments) -> Result<()> {
    let binary = arguments.arashi.unwrap_or(env::current_exe()?.with_file_name("arashi"));
    ensure!(binary.is_file(), "{} does not exist; run `make bench`, which builds it", binary.display());
    let folder = std::path::absolute(arguments.folder.unwrap_or_else(|| repository("target/bench")))?;
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let bench = Bench {
        arashi: Arashi::new(binary.canonicalize()?, folder.clone()),
        inputs: Inputs::prepare(&folder)?,
        folder,
        rounds: arguments.rounds.into(),
        percent: arguments.scale,
        soak_minutes: arguments.soak_minutes,
        flink: OnceLock::new(),
        storm: OnceLock::new(),
    };
    let sections = match &arguments.sections[..] {
        [] if arguments.peers => Section::COMPARISON,
        [] => &Section::usual(),
        named => named,
    };
    // A missing peer is found now, not minutes later.
    if sections.iter().any(|section| section.needs_flink()) {
        bench.flink()?;
    }
    if sections.iter().any(|section| section.needs_storm()) {
        bench.storm()?;
    }
    let chart = Chart::open(&bench.folder, bench.percent, arguments.chart)?;
    sections::warm_up(&bench)?;

    let cores = thread::available_parallelism()?;
    println!("cores: {cores}, rounds: {}, scale: {}%; median (lowest to highest)", bench.rounds, bench.percent);
    for section in sections {
        let (name, began) = (section.to_possible_value().expect("no section is hidden"), Instant::now());
        println!("\n{}: {}", name.get_name(), name.get_help().expect("every section has a comment"));
        let figures = section.measure(&bench).with_context(|| format!("the section `{}` failed", name.get_name()))?;
        figures.iter().for_each(|figure| println!("  {}", figure.line(bench.percent == 100)));
        chart.update(*section, figures.into_iter().filter_map(|figure| figure.bar).collect())?;
        eprintln!("  ({} s)", began.elapsed().as_secs());
    }
    Ok(())
}
