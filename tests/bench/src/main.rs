//! Runs the benchmarks through the `arashi` binary. `docs/performance.md` has the method.
//!
//! A wrong result or a missing peer is an error. A missed target is only printed: it may be the machine's doing.

mod arashi;
mod counts;
mod flink;
mod http;
mod inputs;
mod report;
mod sections;
mod server;
mod tool;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::ExitCode,
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};

use crate::{arashi::Arashi, flink::Flink, inputs::Inputs, report::Samples, sections::Section};

/// Measures Arashi beside its peers and baselines, and checks every result
#[derive(Parser)]
#[command(name = "arashi-bench")]
struct Arguments {
    /// What to measure [default: everything]
    sections: Vec<Section>,

    /// How many times to take each measurement
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,

    /// The size of inputs and runs, in percent. Targets are judged only at 100
    #[arg(long, value_name = "PERCENT", default_value_t = 100, value_parser = clap::value_parser!(u64).range(1..=100))]
    scale: u64,

    /// The binary to measure [default: the one beside this program]
    #[arg(long, value_name = "FILE")]
    arashi: Option<PathBuf>,

    /// Where inputs, Flink and data folders go [default: target/bench]
    #[arg(long, value_name = "DIR")]
    folder: Option<PathBuf>,
}

pub struct Bench {
    arashi: Arashi,
    inputs: Inputs,
    folder: PathBuf,
    rounds: usize,
    percent: u64,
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

    fn flink(&self) -> Result<Flink> {
        Flink::prepare(&self.folder)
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
    };
    let sections = if arguments.sections.is_empty() { Section::value_variants() } else { &arguments.sections };
    if sections.iter().any(|section| section.needs_flink()) {
        // A missing peer is found now, not minutes later.
        bench.flink()?;
    }
    sections::warm_up(&bench)?;

    let cores = thread::available_parallelism()?;
    println!("cores: {cores}, rounds: {}, scale: {}%; median (lowest to highest)", bench.rounds, bench.percent);
    for section in sections {
        let name = section.to_possible_value().expect("no section is hidden");
        println!("\n{}: {}", name.get_name(), name.get_help().expect("every section has a comment"));
        let figures = section.measure(&bench).with_context(|| format!("the section `{}` failed", name.get_name()))?;
        figures.iter().for_each(|figure| println!("  {}", figure.line(bench.percent == 100)));
    }
    Ok(())
}
