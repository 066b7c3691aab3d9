//! Query latency under an open load: each request is timed from the moment that it was due, so a
//! stall counts against every request that it delays.

use std::{
    io::{self, Write},
    sync::atomic::{AtomicBool, AtomicU32, Ordering},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};

use super::batches::{self, WORDS, batches_in, wait_for_first_commit};
use crate::{
    Bench,
    http::Client,
    report::{Figure, Samples},
};

pub const INTERVAL: Duration = Duration::from_millis(2);
pub const CONNECTIONS: usize = 16;
const LINES_A_WRITE: usize = 200;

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
        large.push(during_text(bench, None, |url| latencies(bench, url, Ok))?);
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

/// Takes a measurement while `trident-file-count.yaml` reads the text over and over, at so many lines a second or as
/// fast as it can. The text comes through a pipe, so that it lasts as long as the measurement does on any machine.
pub fn during_text<T>(
    bench: &Bench,
    lines_a_second: Option<u32>,
    measure: impl FnOnce(&str) -> Result<T>,
) -> Result<T> {
    let run = bench.arashi.topology("trident-file-count")?.set("input", "/dev/stdin").set("tasks", 2);
    let (mut process, url) = run.with_new_data_folder().option("--query", format!("words={WORDS}")).serve()?;
    let (mut stdin, enough) = (process.stdin(), &AtomicBool::new(false));
    let lines: Vec<_> = bench.inputs.bible.split_inclusive('\n').collect();
    let pieces: &Vec<_> = &lines.chunks(LINES_A_WRITE).map(|lines| (lines.concat(), lines.len())).collect();
    let (measured, written) = thread::scope(|scope| {
        let writer = scope.spawn(move || {
            let (began, mut written) = (Instant::now(), 0);
            for (piece, lines) in pieces.iter().cycle().take_while(|_| !enough.load(Ordering::Relaxed)) {
                stdin.write_all(piece.as_bytes())?;
                written += lines;
                let due = lines_a_second.map_or(Duration::ZERO, |rate| Duration::from_secs(written as u64) / rate);
                thread::sleep(due.saturating_sub(began.elapsed()));
            }
            io::Result::Ok(written)
        });
        let measured = wait_for_first_commit(&Client::new(&url), WORDS).and_then(|()| measure(&url));
        enough.store(true, Ordering::Relaxed);
        (measured, writer.join().expect("the writer does not panic"))
    });

    let answers = process.finish()?.rows()?.collect::<Result<Vec<[[u64; 1]; 1]>>>()?;
    let expected = sum_in_lines(bench, written?);
    ensure!(answers == [[[expected]]], "the last answer is {answers:?}, where {expected} is right");
    measured
}

/// The answer to [`WORDS`] after so many lines of the text, read over and over.
pub fn sum_in_lines(bench: &Bench, lines: usize) -> u64 {
    let sum = |line: &str| line.split_ascii_whitespace().filter(|word| WORDS.split(' ').any(|it| it == *word)).count();
    let sums: Vec<_> = bench.inputs.bible.lines().map(sum).collect();
    sums.iter().cycle().take(lines).sum::<usize>() as u64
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
pub fn load(bench: &Bench, url: &str, request: &(dyn Fn(&Client) -> Result<u64> + Sync)) -> Result<Samples> {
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
