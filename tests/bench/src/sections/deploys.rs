//! How soon a deploy gives output, and how long an upgrade withholds it.

use std::{
    fs,
    path::Path,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::{
    Bench,
    arashi::rows_of,
    counts::{Counts, Total},
    inputs::Text,
    report::{Figure, Samples},
    repository,
    server::{Server, Tenant, wait_until},
};

const LOOK_EVERY: Duration = Duration::from_millis(1);
pub const TOTALS: &str = "totals.jsonl";
/// How long the stream is watched before an upgrade, and after it.
const MARGIN: Duration = Duration::from_millis(500);

pub fn deploy_word_count(tenant: &Tenant, text: &Text, flags: &[&str]) -> Result<()> {
    let sets = [format!("input={}", text.path.display()), format!("output={TOTALS}")];
    tenant.deploy("tests/bench/served-word-count.yaml", &sets, flags).map(drop)
}

pub fn check_word_count(tenant: &Tenant, text: &Text) -> Result<()> {
    let totals = rows_of(&tenant.path(TOTALS))?.map(|total| total.map(|Total { word, count }| (word, count)));
    Counts::from_totals(totals)?.check(&text.counts, "the server")
}

pub fn first_output(bench: &Bench) -> Result<Vec<Figure>> {
    let text = bench.inputs.ten_lines()?;
    let millis = || {
        let server = Server::start(bench)?;
        let tenant = server.tenant(bench, "new", &[])?;
        let began = Instant::now();
        deploy_word_count(&tenant, &text, &[])?;
        wait_until("the first output", LOOK_EVERY, || Ok(length(&tenant.path(TOTALS)) > 0))?;
        let millis = began.elapsed().as_secs_f64() * 1e3;
        tenant.wait_until_finished("word-count")?;
        check_word_count(&tenant, &text)?;
        Ok(millis)
    };
    let [millis] = bench.interleave([&millis])?;
    Ok(vec![Figure::new("deploy to first output", &millis, "ms").at_most(1000.0)])
}

pub fn upgrade(bench: &Bench) -> Result<Vec<Figure>> {
    let rounds = (0..bench.rounds).map(|_| upgrade_once(bench)).collect::<Result<Vec<_>>>()?;
    let figure =
        |name, unit, pick: fn(&Upgrade) -> f64| Figure::new(name, &Samples::from_iter(rounds.iter().map(pick)), unit);
    Ok(vec![
        figure("the load", "M rows/s", |round| round.rows_a_second / 1e6),
        figure("longest gap in output, before it", "ms", |round| round.gap_before),
        figure("longest gap in output, through the upgrade", "ms", |round| round.gap_through).at_most(250.0),
        figure("the pause that `deploy` reports", "ms", |round| round.reported).at_most(250.0),
    ])
}

/// Times are in milliseconds.
struct Upgrade {
    rows_a_second: f64,
    gap_before: f64,
    gap_through: f64,
    reported: f64,
}

fn upgrade_once(bench: &Bench) -> Result<Upgrade> {
    let server = Server::start(bench)?;
    let tenant = server.tenant(bench, "shop", &[])?;
    let (old, new) = (tenant.build("tests/plugins/probes")?, tenant.path("new.wasm"));
    // A custom section makes it a plugin that the server has yet to compile.
    fs::write(&new, [&fs::read(&old)?[..], b"\0\x04\x03new"].concat())?;
    let deploy = |release: u8, probes: &Path| {
        let (plugins, probes) =
            (format!("plugins={}", repository("plugins").display()), format!("probes={}", probes.display()));
        let sets = [&plugins, &probes, &format!("release={release}"), "folder=.", "rows=1000", "pause=0"];
        tenant.deploy("tests/topologies/releases.yaml", &sets.map(str::to_owned), &[])
    };
    let output = tenant.path("numbers.jsonl");

    deploy(1, &old)?;
    let began = Instant::now();
    wait_until("the first output", LOOK_EVERY, || Ok(length(&output) > 0))?;
    let (gap_before, ()) = longest_gap(&output, || Ok(()))?;
    let (gap_through, deployed) = longest_gap(&output, || deploy(2, &new))?;
    tenant.run(["deactivate", "releases", "--grace", "1m"])?;
    let seconds = began.elapsed().as_secs_f64();

    let reported = deployed["paused_ms"].as_f64().with_context(|| format!("{deployed} reports no pause"))?;
    Ok(Upgrade { rows_a_second: check_releases(&tenant)? as f64 / seconds, gap_before, gap_through, reported })
}

/// The longest time for which a file does not grow, while `act` runs and for a margin after it, in milliseconds.
fn longest_gap<T: Send>(path: &Path, act: impl FnOnce() -> Result<T> + Send) -> Result<(f64, T)> {
    thread::scope(|scope| {
        let acting = scope.spawn(|| act().inspect(|_| thread::sleep(MARGIN)));
        let (mut longest, mut grew_at, mut known) = (Duration::ZERO, Instant::now(), length(path));
        // It ends on growth, so that a gap which outlasts the margin is measured whole.
        wait_until("more output", LOOK_EVERY, || {
            let has_grown = length(path) > known;
            if has_grown {
                (longest, grew_at, known) = (longest.max(grew_at.elapsed()), Instant::now(), length(path));
            }
            Ok(has_grown && acting.is_finished())
        })?;
        Ok((longest.as_secs_f64() * 1e3, acting.join().expect("a deploy does not panic")?))
    })
}

fn length(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |file| file.len())
}

/// Checks that nothing was lost or repeated, in the stream or in state. Gives the number of rows.
fn check_releases(tenant: &Tenant) -> Result<usize> {
    const PARTITIONS: u64 = 4;
    #[derive(Deserialize)]
    struct Row {
        number: u64,
        release: u8,
    }

    let (mut numbers, mut upgraded) = (Vec::new(), 0);
    for row in rows_of(&tenant.path("numbers.jsonl"))? {
        let Row { number, release } = row?;
        numbers.push(number);
        upgraded += usize::from(release == 2);
    }
    ensure!(0 < upgraded && upgraded < numbers.len(), "{upgraded} of {} rows are of the new release", numbers.len());
    numbers.sort_unstable();
    let mut next: Vec<u64> = (0..PARTITIONS).collect();
    let mut expected = [0u64; 10];
    for &number in &numbers {
        let next = &mut next[(number % PARTITIONS) as usize];
        ensure!(number == *next, "the output has {number} in place of {next}");
        *next += PARTITIONS;
        expected[(number % 10) as usize] += 1;
    }

    let mut counted = [0; 10];
    for total in rows_of(&tenant.path("counts.jsonl"))? {
        let Total { word, count } = total?;
        let counted = counted.get_mut(word.parse::<usize>()?).with_context(|| format!("`{word}` is no digit"))?;
        *counted += 1;
        ensure!(count == *counted, "the count of `{word}` is {count}, where {counted} is right");
    }
    ensure!(counted == expected, "the digits were counted {counted:?} times, where {expected:?} is right");
    Ok(numbers.len())
}
