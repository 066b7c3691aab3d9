//! A keyed sliding window by event time. Its slide stays at one second, so a tuple is in more windows as it grows.

use std::path::Path;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::{Allowed, compare, cost::Cost};
use crate::{Bench, report::Figure, repository};

const KEYS: u64 = 20;
const SECONDS: u64 = 20_000;
const READINGS_A_SECOND: u64 = 5;

/// A row of `sliding-window.yaml`'s output.
#[derive(Debug, Deserialize)]
struct Window {
    sensor: u64,
    readings: u64,
    highest: u64,
    lowest: u64,
}

/// Each sensor's readings count down to 0, so every window loses its maximum at every slide.
pub fn measure(bench: &Bench) -> Result<Vec<Figure>> {
    let seconds = bench.scaled(SECONDS);
    let readings = seconds * READINGS_A_SECOND;
    let input = bench.inputs.file(&format!("readings-{seconds}.jsonl"), |file| {
        (0..readings * KEYS).try_for_each(|row| {
            let (reading, sensor) = (row / KEYS, row % KEYS);
            let (at, value) = (reading * 1000 / READINGS_A_SECOND, readings - 1 - reading);
            writeln!(file, r#"{{"sensor":{sensor},"at":{at},"value":{value}}}"#)
        })
    })?;
    let (sizes, allowed) = ([("10", 10), ("100", 100), ("1000", 1000)], Allowed { cpu: 1.1, memory: 2.0 });
    compare(bench, "windows", &sizes, allowed, |&length| run(bench, &input, seconds, length))
}

fn run(bench: &Bench, input: &Path, seconds: u64, length: u64) -> Result<Cost> {
    let run = bench.arashi.run(&repository("tests/bench/sliding-window.yaml"))?.set("input", input.display());
    let (cost, ended) = Cost::of(|| run.set("length", format!("{length}s")).with_new_data_folder().finish())?;

    // A sensor's windows come in order, and the last starts in the last second of the input.
    let mut ends = [0_u64; KEYS as usize];
    for window in ended.rows()? {
        let window: Window = window?;
        ensure!(window.sensor < KEYS, "{window:?} is of no sensor");
        let end = &mut ends[window.sensor as usize];
        *end += 1;
        let left_after = |second| seconds.saturating_sub(second) * READINGS_A_SECOND;
        let (above, lowest) = (left_after(end.saturating_sub(length)), left_after(*end));
        let is_right = (window.highest + 1, window.lowest, window.readings) == (above, lowest, above - lowest);
        ensure!(is_right, "the window of {length} s that ends at {end} s is wrong: {window:?}");
    }
    ensure!(ends == [seconds + length - 1; KEYS as usize], "windows of {length} s are missing");
    Ok(cost)
}
