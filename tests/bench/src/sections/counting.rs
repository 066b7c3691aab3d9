//! Word count, beside Flink, Storm and a plain loop.

use std::{cell::RefCell, fs, path::Path, time::Instant};

use anyhow::{Context, Result};

use super::word_count::{SPEED, count, count_in_pipeline, counting, finish_and_check};
use crate::{
    Bench,
    counts::Counts,
    inputs::Text,
    jvm::{Jvm, warm_up},
    report::{Figure, Samples},
};

/// Of the text, where Storm takes part: all 100 would take it minutes.
const STORM_COPIES: u64 = 20;
/// For each pass of a JVM before it is timed.
pub const WARM_UP_COPIES: u64 = 4;

pub fn warm_flink(bench: &Bench, job: &str, copies: u64) -> Result<Jvm> {
    let (jvm, text) = (bench.flink()?.start("FlinkWordCount")?, bench.inputs.bibles(copies)?);
    warm_up(|| Ok(jvm.count(&[job], &bench.inputs.halves(copies)?, &text)?.seconds))?;
    Ok(jvm)
}

fn warm_storm(bench: &Bench) -> Result<Jvm> {
    let (jvm, text) = (bench.storm()?.start("StormWordCount")?, bench.inputs.bibles(WARM_UP_COPIES)?);
    warm_up(|| Ok(jvm.count(&[], &text.path, &text)?.seconds))?;
    Ok(jvm)
}

pub fn with_bolts(bench: &Bench) -> Result<Vec<Figure>> {
    let copies = bench.scaled(STORM_COPIES).max(1).next_multiple_of(2);
    let (text, halves) = (bench.inputs.bibles(copies)?, bench.inputs.halves(copies)?);
    let (flink, storm) = (warm_flink(bench, "plain", WARM_UP_COPIES)?, warm_storm(bench)?);
    let peaks = RefCell::new(<[Samples; 3]>::default());
    let note = |contestant: usize, seconds, megabytes| {
        peaks.borrow_mut()[contestant].push(megabytes);
        Ok(text.million_words_a_second(seconds))
    };
    let speeds = bench.interleave([
        &|| count(bench, &text, "exactly-once", 2).and_then(|ended| note(0, ended.seconds, ended.peak_megabytes()?)),
        &|| note(1, flink.count(&["plain"], &halves, &text)?.seconds, flink.peak_megabytes()?),
        &|| note(2, storm.count(&[], &text.path, &text)?.seconds, storm.peak_megabytes()?),
    ])?;
    let ([arashi, flink, storm], peaks) = (&speeds, peaks.take());
    let mut figures = all_three("Word count through two bolts", "speed", &speeds, SPEED);
    figures.push(Figure::ratio("Arashi / Flink plain", arashi, flink).at_least(5.0));
    figures.push(Figure::ratio("Arashi / Storm with acking", arashi, storm).at_least(10.0));
    figures.extend(tenth_of_either("Peak memory in that word count", "peak memory", &peaks, "MB"));
    figures.push(Figure::once("Arashi's highest peak", peaks[0].highest(), "MB").at_most(200.0));
    Ok(figures)
}

pub fn in_pipeline(bench: &Bench) -> Result<Vec<Figure>> {
    let (text, halves) = (bench.inputs.bibles(bench.copies())?, bench.inputs.halves(bench.copies())?);
    let peer = warm_flink(bench, "combine", 3 * WARM_UP_COPIES)?;
    let [arashi, flink, plain_loop] = bench.interleave([
        &|| Ok(text.million_words_a_second(count_in_pipeline(bench, &text)?)),
        &|| Ok(text.million_words_a_second(peer.count(&["combine"], &halves, &text)?.seconds)),
        &|| speed_of_loop(&halves, &text),
    ])?;
    let panel = "Word count as a Trident pipeline";
    Ok(vec![
        Figure::new("Arashi", &arashi, SPEED).bar(panel, "Arashi"),
        Figure::new("Flink combine", &flink, SPEED).bar(panel, "Flink"),
        Figure::new("Rust loop, two threads", &plain_loop, SPEED).bar(panel, "Rust loop"),
        Figure::ratio("Arashi / Flink combine", &arashi, &flink).at_least(3.0),
        Figure::ratio("Arashi / Rust loop", &arashi, &plain_loop).at_least(0.334),
    ])
}

pub fn first_output(bench: &Bench) -> Result<Vec<Figure>> {
    let text = bench.inputs.ten_lines()?;
    let (flink, storm) = (bench.flink()?, bench.storm()?);
    let millis = bench.interleave([
        &|| Ok(count(bench, &text, "exactly-once", 2)?.seconds * 1e3),
        &|| Ok(flink.start("FlinkWordCount")?.count(&["plain"], &text.path, &text)?.age_seconds * 1e3),
        &|| Ok(storm.start("StormWordCount")?.count(&[], &text.path, &text)?.age_seconds * 1e3),
    ])?;
    Ok(tenth_of_either("From process start to first output", "time", &millis, "ms"))
}

/// The loop shows what the second core is worth on this machine.
pub fn cores(bench: &Bench) -> Result<Vec<Figure>> {
    let cores = allowed_cores().context("the cores are read from /proc, so it needs Linux")?;
    let cores = cores.get(..2).context("it needs two cores")?;
    let copies = (bench.copies() / 2).next_multiple_of(2);
    let (text, halves) = (bench.inputs.bibles(copies)?, bench.inputs.halves(copies)?);
    let on = |cores: &[usize]| {
        let run = counting(bench, &text, "exactly-once", cores.len())?.on_cores(cores);
        Ok(text.million_words_a_second(finish_and_check(run, &text)?.seconds))
    };
    let [one, two, loop_on_one, loop_on_two] =
        bench.interleave([&|| on(&cores[..1]), &|| on(cores), &|| speed_of_loop(&text.path, &text), &|| {
            speed_of_loop(&halves, &text)
        }])?;
    Ok(vec![
        Figure::new("one core, one task of each bolt", &one, SPEED),
        Figure::new("two cores, two tasks of each", &two, SPEED),
        Figure::ratio("two cores / one", &two, &one).at_least(1.8),
        Figure::ratio("the same for the Rust loop", &loop_on_two, &loop_on_one),
    ])
}

fn allowed_cores() -> Option<Vec<usize>> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let list = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"))?;
    let mut cores = Vec::new();
    for range in list.trim().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        cores.extend(first.parse::<usize>().ok()?..=last.parse().ok()?);
    }
    Some(cores)
}

/// `path` is one file, or a folder with a file for each thread.
fn speed_of_loop(path: &Path, text: &Text) -> Result<f64> {
    let files = match path.is_dir() {
        true => fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?,
        false => vec![path.to_owned()],
    };
    let started = Instant::now();
    let counts = Counts::by_plain_loop(&files)?;
    let seconds = started.elapsed().as_secs_f64();
    counts.check(&text.counts, "the plain loop")?;
    Ok(text.million_words_a_second(seconds))
}

fn all_three(panel: &str, what: &str, samples: &[Samples; 3], unit: &'static str) -> Vec<Figure> {
    let figure = |(who, samples)| Figure::new(format!("{what}: {who}"), samples, unit).bar(panel, who);
    ["Arashi", "Flink", "Storm"].into_iter().zip(samples).map(figure).collect()
}

fn tenth_of_either(panel: &str, what: &str, samples: &[Samples; 3], unit: &'static str) -> Vec<Figure> {
    let [arashi, flink, storm] = samples;
    let mut figures = all_three(panel, what, samples, unit);
    figures.push(Figure::ratio(format!("{what}: Flink / Arashi"), flink, arashi).at_least(10.0));
    figures.push(Figure::ratio(format!("{what}: Storm / Arashi"), storm, arashi).at_least(10.0));
    figures
}
