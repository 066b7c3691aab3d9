//! State far larger than the cache: load it, kill and restart the run on it, then check every key.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
};

use anyhow::{Context, Result, bail, ensure};

use crate::{
    Bench,
    arashi::Process,
    counts::Total,
    report::{Figure, Samples},
};

const KEYS: u64 = 20_000_000;
const KEYS_A_LINE: u64 = 10;

pub fn measure(bench: &Bench) -> Result<Vec<Figure>> {
    let keys = bench.scaled(KEYS);
    // Every run gets these again, so that it has work on old keys, and dies with fresh writes.
    let repeated = keys / 50;
    let scratch = bench.arashi.scratch()?;
    let input = scratch.path().join("keys.txt");
    fs::copy(bench.inputs.file(&format!("keys-{keys}.txt"), |file| write_keys(file, keys))?, &input)?;
    let next_run = || {
        let mut file = BufWriter::new(File::options().append(true).open(&input)?);
        write_keys(&mut file, repeated)?;
        file.into_inner()?.sync_all()?;
        let run = bench.arashi.topology("word-count")?.set("input", input.display()).set("tasks", 2);
        anyhow::Ok(run.set("guarantee", "exactly-once").option("--data-dir", scratch.path().join("data").display()))
    };
    let mut peaks = Samples::default();
    // Gives the seconds to its first tuple, and to its death.
    let mut run_and_kill = |tuples| {
        let (mut process, url) = next_run()?.serve()?;
        process.wait_for_executed(&url, "count", 1)?;
        let first_tuple = process.seconds;
        process.wait_for_executed(&url, "count", tuples)?;
        peaks.push(process.peak_megabytes()?);
        anyhow::Ok((first_tuple, process.seconds))
    };

    let (start, load) = run_and_kill(keys + repeated)?;
    let restarts = (0..bench.rounds).map(|_| Ok(run_and_kill(repeated)?.0)).collect::<Result<Samples>>()?;
    let last = next_run()?.finish()?;
    peaks.push(last.peak_megabytes()?);
    let runs = bench.rounds as u64 + 2;
    check(&last, keys, |index| if index < repeated { 1 + runs } else { 1 })?;
    Ok(vec![
        Figure::once("loading", (keys + repeated) as f64 / 1e6 / load, "M keys/s"),
        Figure::once("a last run that prints every total", last.seconds, "s"),
        Figure::once("peak memory of any run", peaks.highest(), "MB").at_most(512.0),
        Figure::once("first tuple, on an empty folder", start, "s"),
        Figure::new("first tuple, after SIGKILL", &restarts, "s").at_most(3.0),
        Figure::once("after SIGKILL / on an empty folder", restarts.median() / start, "x"),
    ])
}

/// The prefix keeps the keys from arriving in sorted order, which would flatter the store.
pub fn key(index: u64) -> String {
    format!("{:06x}-{index}", index.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40)
}

fn write_keys(file: &mut dyn Write, keys: u64) -> io::Result<()> {
    let separator = |index| if (index + 1) % KEYS_A_LINE == 0 || index + 1 == keys { '\n' } else { ' ' };
    (0..keys).try_for_each(|index| write!(file, "{}{}", key(index), separator(index)))
}

fn check(ended: &Process, keys: u64, expected: impl Fn(u64) -> u64) -> Result<()> {
    let mut counts = vec![0; keys as usize];
    // A killed run may have left totals to deliver, and these come first. So the last of a key stands.
    for total in ended.rows()? {
        let Total { word, count } = total?;
        let index = word.split_once('-').and_then(|(_, index)| index.parse().ok()).context("a key has no number")?;
        ensure!(index < keys && word == key(index), "the key `{word}` is not in the input");
        counts[index as usize] = count;
    }
    if let Some((index, count)) = (0..).zip(counts).find(|&(index, count)| count != expected(index)) {
        bail!("the key `{}` was counted {count} times, where {} is right", key(index), expected(index));
    }
    Ok(())
}
