//! Queries of Trident's word count while it reads text, beside Storm's DRPC.

use std::cell::RefCell;

use anyhow::{Result, bail, ensure};

use super::{
    batches::WORDS,
    queries::{CONNECTIONS, INTERVAL, during_text, load, sum_in_lines},
    relay::beside_storm,
};
use crate::{
    Bench,
    jvm::warm_up,
    report::{Figure, Samples},
};

/// About 450,000 words, which both sides can keep up with.
const LINES_A_SECOND: u32 = 20_000;
const WARM_UP_SECONDS: f64 = 4.0;
const BOUND_MILLIS: f64 = 5.0;

pub fn measure(bench: &Bench) -> Result<Vec<Figure>> {
    let arashi = |pace| during_text(bench, pace, |url| load(bench, url, &|client| client.sum_of(WORDS)));

    let (text, requests_a_second) = (bench.inputs.bibles(1)?.path, 1.0 / INTERVAL.as_secs_f64());
    let [lines, requests, threads] = [LINES_A_SECOND.into(), requests_a_second, CONNECTIONS as f64].map(whole);
    let peer =
        bench.storm()?.launch("StormQueries", &[], &[&text.to_string_lossy(), &lines, WORDS, &requests, &threads])?;
    let storm = |seconds: f64| {
        let lines = (seconds * f64::from(LINES_A_SECOND)).round();
        let answer = peer.ask_for_numbers(&[&whole(lines), &whole(seconds * requests_a_second)])?;
        let [sum, latencies @ ..] = &answer[..] else { bail!("Storm gave no sum") };
        let expected = sum_in_lines(bench, lines as usize) as f64;
        ensure!(*sum == expected, "Storm's sum grew by {sum}, where {expected} is right");
        Ok(Samples::from_iter(latencies.iter().copied()))
    };
    warm_up(|| Ok(storm(WARM_UP_SECONDS)?.percentile(99)))?;

    let medians = RefCell::new(<[Samples; 2]>::default());
    let note = |contestant: usize, latencies: Samples| {
        medians.borrow_mut()[contestant].push(latencies.median());
        Ok(latencies.percentile(99))
    };
    let [arashi, storm, at_full_speed] = bench.interleave([
        &|| note(0, arashi(Some(LINES_A_SECOND))?),
        &|| note(1, storm(bench.watch_time().as_secs_f64())?),
        &|| Ok(arashi(None)?.percentile(99)),
    ])?;
    let mut figures = beside_storm("DRPC during ingestion, p99", &medians.take(), &[arashi, storm], BOUND_MILLIS);
    figures.push(Figure::new("p99: Arashi, reading at full speed", &at_full_speed, "ms").at_most(BOUND_MILLIS));
    Ok(figures)
}

fn whole(number: f64) -> String {
    format!("{number:.0}")
}
