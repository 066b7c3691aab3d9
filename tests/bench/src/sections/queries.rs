//! Query latency under an open load: each request is timed from the moment that it was due, so a
//! stall counts against every request that it delays.

use std::{
    io::Write,
    sync::atomic::{AtomicBool, AtomicU32, Ordering},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};

use super::batches::{self, WORDS, batches_in, wait_for_first_commit};
use crate::{
    Bench,
    counts::Counts,
    http::Client,
    report::{Figure, Samples},
};

const INTERVAL: Duration = Duration::from_millis(2);
const CONNECTIONS: usize = 16;

/// In milliseconds.
struct Latencies {
    query: Samples,
    /// Of `GET /status` under the same load, which is what HTTP and a busy machine cost.
    status: Samples,
}

pub fn measure(bench: &Bench) -> Result<Vec<Figure>> {
    let (mut small, mut large) = (Vec::new(), Vec::new());
    for _ in 0..bench.rounds {
        small.push(during_small_batches(bench)?);
        large.push(during_text(bench)?);
    }
    let figures = |(name, rounds): (&str, Vec<Latencies>)| {
        let median: Samples = rounds.iter().map(|round| round.query.median()).collect();
        let query: Samples = rounds.iter().map(|round| round.query.percentile(99)).collect();
        let status: Samples = rounds.iter().map(|round| round.status.percentile(99)).collect();
        [
            Figure::new(format!("{name}: query median"), &median, "ms"),
            Figure::new(format!("{name}: query p99"), &query, "ms").at_most(10.0),
            Figure::new(format!("{name}: status p99"), &status, "ms"),
            Figure::ratio(format!("{name}: query / status"), &query, &status),
        ]
    };
    Ok([("trident-word-count", small), ("trident-file-count", large)].into_iter().flat_map(figures).collect())
}

fn during_small_batches(bench: &Bench) -> Result<Latencies> {
    let (_process, url) = batches::start(bench)?;
    latencies(bench, &url, batches_in)
}

/// The text comes through a pipe, so that it lasts as long as the load does on any machine.
fn during_text(bench: &Bench) -> Result<Latencies> {
    let run = bench.arashi.topology("trident-file-count")?.set("input", "/dev/stdin").set("tasks", 2);
    let (mut process, url) = run.with_new_data_folder().option("--query", format!("words={WORDS}")).serve()?;
    let (mut stdin, enough) = (process.stdin(), &AtomicBool::new(false));
    let bible = &bench.inputs.bible;
    let (measured, copies) = thread::scope(|scope| {
        let writer = scope.spawn(move || {
            let mut copies = 0;
            while !enough.load(Ordering::Relaxed) && stdin.write_all(bible.as_bytes()).is_ok() {
                copies += 1;
            }
            copies
        });
        let measured = latencies(bench, &url, Ok);
        enough.store(true, Ordering::Relaxed);
        (measured, writer.join().expect("the writer does not panic"))
    });

    let answers = process.finish()?.rows()?.collect::<Result<Vec<[[u64; 1]; 1]>>>()?;
    let counts = Counts::of(bible, copies);
    let expected: u64 = WORDS.split(' ').map(|word| counts.get(word)).sum();
    ensure!(answers == [[[expected]]], "the last answer is {answers:?}, where {expected} is right");
    measured
}

/// `progress` checks an answer, and says how far ingestion has come.
fn latencies(bench: &Bench, url: &str, progress: fn(u64) -> Result<u64>) -> Result<Latencies> {
    let client = Client::new(url);
    wait_for_first_commit(&client, WORDS)?;
    let before = client.sum_of(WORDS)?;
    let query = load(bench, url, &|client| progress(client.sum_of(WORDS)?))?;
    let status = load(bench, url, &|client| client.get("/status").map(|_| 0))?;
    ensure!(client.sum_of(WORDS)? > before, "ingestion stood still");
    Ok(Latencies { query, status })
}

/// What `request` gives must never go down on one connection.
fn load(bench: &Bench, url: &str, request: &(dyn Fn(&Client) -> Result<u64> + Sync)) -> Result<Samples> {
    let clients: Vec<_> = (0..CONNECTIONS).map(|_| Client::new(url)).collect();
    clients.iter().try_for_each(|client| client.get("/status").map(drop))?;
    let (start, next) = (Instant::now() + 10 * INTERVAL, AtomicU32::new(0));
    let send = |client| {
        let (mut latencies, mut highest) = (Vec::new(), 0);
        loop {
            let due = start + INTERVAL * next.fetch_add(1, Ordering::Relaxed);
            if due >= start + bench.watch_time() {
                return Ok(latencies);
            }
            thread::sleep(due.saturating_duration_since(Instant::now()));
            let answer = request(client)?;
            latencies.push(due.elapsed().as_secs_f64() * 1e3);
            ensure!(answer >= highest, "an answer went down");
            highest = answer;
        }
    };
    let latencies = thread::scope(|scope| {
        let senders: Vec<_> = clients.iter().map(|client| scope.spawn(move || send(client))).collect();
        senders.into_iter().map(|sender| sender.join().expect("no sender panics")).collect::<Result<Vec<_>>>()
    })?;
    Ok(latencies.into_iter().flatten().collect())
}
