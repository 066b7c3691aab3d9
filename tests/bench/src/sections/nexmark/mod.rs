//! Four Nexmark queries: `plugins/nexmark` beside `FlinkNexmark.java`.

mod answers;
mod events;

use std::{
    fmt, fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use self::answers::Answers;
use crate::{Bench, jvm::Jvm, report::Figure, repository};

const EVENTS: u64 = 10_000_000;
/// Flink first runs each query so many times on so small a part of them, untimed.
const WARM_UPS: usize = 3;
const WARM_UP_SHARE: u64 = 10;
const SPEED: &str = "M events/s";

#[derive(Clone, Copy, Debug)]
enum Query {
    Q2,
    Q5,
    Q8,
    Q11,
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

struct Input {
    folder: PathBuf,
    answers: Answers,
}

impl Input {
    fn prepare(bench: &Bench, count: u64) -> Result<Self> {
        let folder = events::generate(&bench.inputs, count)?;
        Ok(Self { answers: Answers::of(&folder)?, folder })
    }
}

pub fn measure(bench: &Bench) -> Result<Vec<Figure>> {
    let count = bench.scaled(EVENTS);
    let (warm_up, input) = (Input::prepare(bench, count / WARM_UP_SHARE)?, Input::prepare(bench, count)?);
    let jvm = bench.flink()?.start_with("FlinkNexmark", &["-Xmx4g"])?;
    let speed = |seconds: f64| count as f64 / 1e6 / seconds;
    let mut figures = Vec::new();
    for query in [Query::Q2, Query::Q5, Query::Q8, Query::Q11] {
        on_arashi(bench, query, &warm_up)?;
        (0..WARM_UPS).try_for_each(|_| on_flink(bench, &jvm, query, &warm_up).map(drop))?;
        let [arashi, flink] = bench.interleave([&|| on_arashi(bench, query, &input).map(speed), &|| {
            on_flink(bench, &jvm, query, &input).map(speed)
        }])?;
        let title = format!("Nexmark {query}");
        figures.extend([
            Figure::new(format!("{query}, Arashi"), &arashi, SPEED).bar(&title, "Arashi"),
            Figure::new(format!("{query}, Flink"), &flink, SPEED).bar(&title, "Flink"),
            Figure::ratio(format!("{query}, Arashi / Flink"), &arashi, &flink).at_least(3.0),
        ]);
    }
    Ok(figures)
}

fn on_arashi(bench: &Bench, query: Query, input: &Input) -> Result<f64> {
    let results = bench.arashi.scratch()?;
    let run = bench.arashi.run(&repository(&format!("plugins/nexmark/{query}.yaml")))?;
    let run = run.set("events", input.folder.display()).set("output", results.path().join("rows.jsonl").display());
    let seconds = run.with_new_data_folder().finish()?.seconds;
    check(input, query, results.path(), "Arashi")?;
    Ok(seconds)
}

fn on_flink(bench: &Bench, jvm: &Jvm, query: Query, input: &Input) -> Result<f64> {
    let results = bench.arashi.scratch()?;
    let answer = jvm.ask(&[&query.to_string(), &input.folder.to_string_lossy(), &results.path().to_string_lossy()])?;
    check(input, query, results.path(), "Flink")?;
    Ok(answer.first().context("Flink did not say how long it took")?.parse()?)
}

/// A hidden file is one that has not been committed.
fn check(input: &Input, query: Query, results: &Path, engine: &str) -> Result<()> {
    let mut files = fs::read_dir(results)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b".")));
    input.answers.check(query, &files, engine)
}
