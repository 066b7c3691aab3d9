//! Counting the words of a file to its end, and the sections that hold one such run against another.

use std::{process::Command, time::Instant};

use anyhow::{Result, ensure};

use crate::{
    Bench,
    arashi::{Process, Run},
    counts::{Counts, Total},
    inputs::Text,
    report::{Figure, Samples},
    tool,
};

pub const SPEED: &str = "M words/s";
/// A command line holds one query for each of this many of the commonest words.
const WORDS_ASKED: usize = 100;
/// The other words are checked in sums of this many.
const WORDS_A_SUM: usize = 500;

/// Keeps a data folder, unless the guarantee is `best-effort`.
pub fn counting(bench: &Bench, text: &Text, guarantee: &str, tasks: usize) -> Result<Run> {
    let run = bench.arashi.topology("word-count")?.set("input", text.path.display());
    let run = run.set("guarantee", guarantee).set("tasks", tasks);
    Ok(if guarantee == "best-effort" { run } else { run.with_new_data_folder() })
}

pub fn count(bench: &Bench, text: &Text, guarantee: &str, tasks: usize) -> Result<Process> {
    finish_and_check(counting(bench, text, guarantee, tasks)?, text)
}

pub fn finish_and_check(run: Run, text: &Text) -> Result<Process> {
    let ended = run.finish()?;
    let totals = ended.rows()?.map(|total| total.map(|Total { word, count }| (word, count)));
    Counts::from_totals(totals)?.check(&text.counts, "Arashi")?;
    Ok(ended)
}

fn speed(bench: &Bench, text: &Text, guarantee: &str, tasks: usize) -> Result<f64> {
    Ok(text.million_words_a_second(count(bench, text, guarantee, tasks)?.seconds))
}

/// Builds and compiles the plugin, so that no measurement does.
pub fn warm_up(bench: &Bench) -> Result<()> {
    count(bench, &bench.inputs.ten_lines()?, "exactly-once", 2).map(drop)
}

pub fn start_up(bench: &Bench) -> Result<Vec<Figure>> {
    let text = bench.inputs.ten_lines()?;
    let millis = |guarantee| Ok(count(bench, &text, guarantee, 2)?.seconds * 1e3);
    let [in_memory, durable, bare] =
        bench.interleave([&|| millis("best-effort"), &|| millis("exactly-once"), &|| {
            let started = Instant::now();
            tool::run(Command::new(&bench.arashi.binary).arg("--version"), "Arashi")?;
            Ok(started.elapsed().as_secs_f64() * 1e3)
        }])?;
    Ok(vec![
        Figure::new("best-effort", &in_memory, "ms").at_most(300.0),
        Figure::new("exactly-once, new data folder", &durable, "ms").at_most(300.0),
        Figure::new("arashi --version", &bare, "ms"),
        Figure::ratio("best-effort / arashi --version", &in_memory, &bare),
    ])
}

pub fn guarantees(bench: &Bench) -> Result<Vec<Figure>> {
    let text = bench.inputs.bibles(bench.copies())?;
    let under = |guarantee| speed(bench, &text, guarantee, 2);
    let [best_effort, acked, exact]: [Samples; 3] =
        bench.interleave([&|| under("best-effort"), &|| under("at-least-once"), &|| under("exactly-once")])?;
    Ok(vec![
        Figure::new("best-effort", &best_effort, SPEED),
        Figure::new("at-least-once, data folder", &acked, SPEED),
        Figure::new("exactly-once, data folder", &exact, SPEED),
        Figure::ratio("at-least-once / best-effort", &acked, &best_effort).at_least(0.85),
        Figure::ratio("exactly-once / best-effort", &exact, &best_effort).at_least(0.85),
    ])
}

/// The pipeline prints nothing, so its counts are checked by queries that cover every word.
pub fn count_in_pipeline(bench: &Bench, text: &Text) -> Result<f64> {
    let mut words: Vec<_> = text.counts.iter().collect();
    words.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let (common, others) = words.split_at(WORDS_ASKED);
    let sums: Vec<_> = common.chunks(1).chain(others.chunks(WORDS_A_SUM)).collect();
    let ask = |run: Run, sum: &&[(&str, u64)]| {
        run.option("--query", format!("words={}", sum.iter().map(|&(word, _)| word).collect::<Vec<_>>().join(" ")))
    };
    let run = bench.arashi.topology("trident-file-count")?.set("input", text.path.display()).set("tasks", 2);
    let ended = sums.iter().fold(run.with_new_data_folder(), ask).finish()?;

    let answers = ended.rows()?.collect::<Result<Vec<[[u64; 1]; 1]>>>()?;
    ensure!(answers.len() == sums.len(), "{} queries got {} answers", sums.len(), answers.len());
    for (sum, [[answer]]) in sums.iter().zip(answers) {
        let expected: u64 = sum.iter().map(|(_, count)| count).sum();
        ensure!(answer == expected, "the sum that starts with `{}` is {answer}, where {expected} is right", sum[0].0);
    }
    Ok(ended.seconds)
}
