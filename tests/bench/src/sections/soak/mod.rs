//! A server under a steady load, with faults and upgrades, for long enough to show what it never gives back.

mod feed;
mod footprint;
mod peaks;
mod results;

use std::{
    fs::{self, File},
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;

use self::{feed::Feed, footprint::Footprint, peaks::Peaks};
use crate::{
    Bench,
    report::Figure,
    server::{Server, Tenant},
};

const UPGRADE_EVERY: Duration = Duration::from_secs(15);

pub fn measure(bench: &Bench) -> Result<Vec<Figure>> {
    let server = Server::start(bench)?;
    let tenant = server.tenant(bench, "steady", &[])?;
    let mut feed = Feed::new(File::create(tenant.path("words.txt"))?, &bench.inputs.bible);
    let words = fs::read(tenant.build("plugins/words")?)?;
    deploy(&tenant, &words, 0, true)?;

    let (began, seconds) = (Instant::now(), bench.scaled(bench.soak_minutes * 60).max(4));
    let (footprints, upgrades) = thread::scope(|scope| {
        let upgrading = scope.spawn(|| upgrade_until(began + Duration::from_secs(seconds), &tenant, &words));
        let mut footprints = Vec::new();
        // The upgrades end early only if one fails, as it does when the topology has halted or the server is gone.
        while !upgrading.is_finished() {
            feed.run_for_a_second()?;
            footprints.push(Footprint::of(&server.process)?);
        }
        anyhow::Ok((footprints, upgrading.join().expect("an upgrade does not panic")?))
    })?;
    let cpu = server.process.cpu_seconds()? / began.elapsed().as_secs_f64() * 100.0;

    deploy(&tenant, &words, upgrades + 1, false)?;
    tenant.wait_until_finished("soak")?;
    results::check(&tenant, &feed)?;

    let mut figures = vec![
        Figure::once("length", seconds as f64 / 60.0, "minutes"),
        Figure::once("words counted", feed.passed.values().sum::<u64>() as f64, ""),
        Figure::once("dead letters", feed.doomed.len() as f64, ""),
        Figure::once("upgrades", upgrades.into(), ""),
        Figure::once("the server's CPU", cpu, "% of a core"),
    ];
    let peaks = |pick| Peaks::of(&footprints, pick);
    figures.extend(peaks(|it| it.memory_bytes as f64 / 1e6).as_size("memory"));
    figures.extend(peaks(|it| it.disk_bytes as f64 / 1e6).as_size("disk"));
    figures.extend(peaks(|it| it.open_files as f64).as_count("open files"));
    figures.extend(peaks(|it| it.threads as f64).as_count("threads"));
    Ok(figures)
}

/// Gives the number of upgrades.
fn upgrade_until(end: Instant, tenant: &Tenant, words: &[u8]) -> Result<u32> {
    let (began, mut release) = (Instant::now(), 0);
    loop {
        let due = began + UPGRADE_EVERY * (release + 1);
        thread::sleep(due.min(end).saturating_duration_since(Instant::now()));
        if due >= end {
            return Ok(release);
        }
        tenant.status("soak")?;
        release += 1;
        deploy(tenant, words, release, true)?;
    }
}

/// Each release has another number of tasks than the last, and a plugin that the server has yet to compile.
fn deploy(tenant: &Tenant, words: &[u8], release: u32, follows: bool) -> Result<()> {
    let (plugin, custom_section) = (tenant.path("words.wasm"), b"\0\x0c\x07release");
    fs::write(&plugin, [words, custom_section, &release.to_le_bytes()].concat())?;
    let sets = [
        format!("words={}", plugin.display()),
        format!("tasks={}", 2 + release % 2),
        format!("follow={follows}"),
        "folder=.".to_owned(),
    ];
    tenant.deploy("tests/bench/soak.yaml", &sets, &[]).map(drop)
}
