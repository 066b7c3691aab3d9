//! `trident-word-count.yaml` at full speed, seen only through its status and its query.

use std::{
    fs::File,
    io::Write,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, bail, ensure};

use crate::{
    Bench,
    arashi::Process,
    http::Client,
    report::{Figure, Samples},
};

pub const WORDS: &str = "cat the dog jumped";
const LOOK_EVERY: Duration = Duration::from_millis(5);
const PATIENCE: Duration = Duration::from_secs(60);
const SYNCS: u32 = 200;

pub fn start(bench: &Bench) -> Result<(Process, String)> {
    bench.arashi.topology("trident-word-count")?.set("cycles", "forever").with_new_data_folder().serve()
}

/// How many batches give this answer to [`WORDS`]: an odd one adds 5, and an even one 1.
pub fn batches_in(answer: u64) -> Result<u64> {
    match answer % 6 {
        0 => Ok(answer / 6 * 2),
        5 => Ok(answer / 6 * 2 + 1),
        _ => bail!("no whole number of batches gives the answer {answer}"),
    }
}

/// Waits until ingestion shows in the answer to `words`.
pub fn wait_for_first_commit(client: &Client, words: &str) -> Result<()> {
    let started = Instant::now();
    while client.sum_of(words)? == 0 {
        ensure!(started.elapsed() < PATIENCE, "nothing was committed in {PATIENCE:?}");
        thread::sleep(LOOK_EVERY);
    }
    Ok(())
}

/// A request for the status, then a query.
struct Look {
    began: Instant,
    emitted: u64,
    visible: u64,
    ended: Instant,
}

impl Look {
    fn take(client: &Client) -> Result<Self> {
        let began = Instant::now();
        // The batches have 3 rows and 2 by turns.
        let rows = client.counter("spout1", "emitted")?;
        let emitted = rows / 5 * 2 + rows % 5 / 3;
        Ok(Self { began, emitted, visible: batches_in(client.sum_of(WORDS)?)?, ended: Instant::now() })
    }
}

pub fn measure(bench: &Bench) -> Result<Vec<Figure>> {
    let [mut rates, mut syncs, mut usual, mut longest] = <[Samples; 4]>::default();
    for _ in 0..bench.rounds {
        syncs.push(syncs_a_second(bench)?);
        let (rate, delays) = watch(bench)?;
        rates.push(rate);
        usual.push(delays.median());
        longest.push(delays.highest());
    }
    Ok(vec![
        Figure::new("committed", &rates, "batches/s").at_least(10_000.0),
        Figure::new("a loop that appends and syncs", &syncs, "syncs/s"),
        Figure::ratio("batches / syncs", &rates, &syncs),
        Figure::new("emitted to visible, median", &usual, "ms"),
        Figure::new("emitted to visible, longest", &longest, "ms").at_most(100.0),
    ])
}

/// Gives the batches committed a second, and upper bounds on their delays in milliseconds.
fn watch(bench: &Bench) -> Result<(f64, Samples)> {
    let (mut process, url) = start(bench)?;
    let client = Client::new(&url);
    wait_for_first_commit(&client, WORDS)?;
    let mut looks = vec![Look::take(&client)?];
    let end = looks[0].began + bench.watch_time();
    // The looks go on past the end, until all that was emitted before it has been seen.
    let mut watched = 1;
    while looks.len() == watched || looks[looks.len() - 1].visible < looks[watched - 1].emitted {
        thread::sleep(LOOK_EVERY);
        let look = Look::take(&client)?;
        ensure!(!process.has_ended()?, "the run ended by itself");
        ensure!(look.visible >= looks[looks.len() - 1].visible, "the answer went down");
        ensure!(look.ended < end + PATIENCE, "some batches were not visible after {PATIENCE:?}");
        watched += usize::from(look.began < end || watched == 1);
        looks.push(look);
    }

    let (first, last) = (&looks[0], &looks[watched - 1]);
    ensure!(last.emitted > first.emitted, "no batch was emitted");
    let rate = (last.visible - first.visible) as f64 / (last.ended - first.ended).as_secs_f64();
    let delays = looks[..watched].windows(2).filter(|pair| pair[1].emitted > pair[0].emitted).map(|pair| {
        // These batches were emitted after the earlier look began, and this look saw the last of them.
        let seen = &looks[looks.partition_point(|look| look.visible < pair[1].emitted)];
        (seen.ended - pair[0].began).as_secs_f64() * 1e3
    });
    Ok((rate, delays.collect()))
}

/// The most batches a second that an engine with a commit for each could reach on this disk.
fn syncs_a_second(bench: &Bench) -> Result<f64> {
    let scratch = bench.arashi.scratch()?;
    let mut file = File::create(scratch.path().join("journal"))?;
    let started = Instant::now();
    (0..SYNCS).try_for_each(|_| file.write_all(&[1; 512]).and_then(|()| file.sync_data()))?;
    Ok(f64::from(SYNCS) / started.elapsed().as_secs_f64())
}
