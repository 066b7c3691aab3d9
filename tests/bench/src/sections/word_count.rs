//! The sections that count the words of a file to its end.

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

const SPEED: &str = "M words/s";
/// A command line holds one query for each of this many of the commonest words.
const WORDS_ASKED: usize = 100;
/// The other words are checked in sums of this many.
const WORDS_A_SUM: usize = 500;

/// Keeps a data folder, unless the guarantee is `best-effort`.
fn count(bench: &Bench, text: &Text, guarantee: &str, tasks: usize) -> Result<Process> {
    let run = bench.arashi.topology("word-count")?.set("input", text.path.display());
    let run = run.set("guarantee", guarantee).set("tasks", tasks);
    let ended = if guarantee == "best-effort" { run } else { run.with_new_data_folder() }.finish()?;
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

pub fn beside_peers(bench: &Bench) -> Result<Vec<Figure>> {
    let (text, halves) = (bench.inputs.bibles(bench.copies())?, bench.inputs.halves(bench.copies())?);
    let peer = bench.flink()?;
    let [arashi, flink, plain_loop] = bench.interleave([
        &|| speed(bench, &text, "exactly-once", 2),
        &|| Ok(text.million_words_a_second(peer.count("plain", &halves, &text)?)),
        &|| {
            let started = Instant::now();
            let counts = Counts::by_plain_loop(&text.path)?;
            let seconds = started.elapsed().as_secs_f64();
            counts.check(&text.counts, "the plain loop")?;
            Ok(text.million_words_a_second(seconds))
        },
    ])?;
    Ok(vec![
        Figure::new("Arashi", &arashi, SPEED),
        Figure::new("Flink plain", &flink, SPEED),
        Figure::new("Rust loop, one thread", &plain_loop, SPEED),
        Figure::ratio("Arashi / Flink plain", &arashi, &flink).at_least(3.0),
        Figure::ratio("Arashi / Rust loop", &arashi, &plain_loop),
    ])
}

pub fn tasks(bench: &Bench) -> Result<Vec<Figure>> {
    let text = bench.inputs.bibles(bench.copies())?;
    let on = |tasks| speed(bench, &text, "exactly-once", tasks);
    let [few, many] = bench.interleave([&|| on(2), &|| on(16)])?;
    Ok(vec![
        Figure::new("2 tasks", &few, SPEED),
        Figure::new("16 tasks", &many, SPEED),
        Figure::ratio("time on 16 tasks / time on 2", &few, &many).at_most(1.25),
    ])
}

pub fn memory(bench: &Bench) -> Result<Vec<Figure>> {
    let (text, tenfold) = (bench.inputs.bibles(bench.copies())?, bench.inputs.bibles(bench.copies() * 10)?);
    let peak = |text, tasks| count(bench, text, "exactly-once", tasks)?.peak_megabytes();
    let [few, many] = bench.interleave([&|| peak(&text, 2), &|| peak(&text, 16)])?;
    let long = peak(&tenfold, 2)?;
    Ok(vec![
        Figure::new("2 tasks", &few, "MB").at_most(200.0),
        Figure::new("16 tasks", &many, "MB").at_most(200.0),
        Figure::once("2 tasks, ten times the input", long, "MB").at_most(200.0),
        Figure::once("ten times the input / highest on the input", long / few.highest(), "x").at_most(1.0),
    ])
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

pub fn combiner(bench: &Bench) -> Result<Vec<Figure>> {
    let (text, halves) = (bench.inputs.bibles(bench.copies())?, bench.inputs.halves(bench.copies())?);
    let peer = bench.flink()?;
    let [arashi, flink] = bench
        .interleave([&|| Ok(text.million_words_a_second(count_in_pipeline(bench, &text)?)), &|| {
            Ok(text.million_words_a_second(peer.count("combine", &halves, &text)?))
        }])?;
    Ok(vec![
        Figure::new("Arashi", &arashi, SPEED),
        Figure::new("Flink combine", &flink, SPEED),
        Figure::ratio("Arashi / Flink combine", &arashi, &flink).at_least(2.0),
    ])
}

/// The pipeline prints nothing, so its counts are checked by queries that cover every word.
fn count_in_pipeline(bench: &Bench, text: &Text) -> Result<f64> {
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
