//! A server under a steady load, with faults and upgrades, for long enough to show what it never gives back.

mod feed;
mod footprint;
mod results;

use std::{
    fs::{self, File},
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;

use self::{feed::Feed, footprint::Footprint};
use crate::{
    Bench,
    report::Figure,
    server::{Server, Tenant},
};

const UPGRADE_EVERY: Duration = Duration::from_secs(15);
/// The last quarter of the run may peak this much higher than the rest.
const LEVEL: f64 = 1.05;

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
    figures.extend(levels("memory", "MB", &footprints, |it| it.memory_bytes as f64 / 1e6));
    figures.extend(levels("disk", "MB", &footprints, |it| it.disk_bytes as f64 / 1e6));
    figures.extend(levels("open files", "", &footprints, |it| it.open_files as f64));
    figures.extend(levels("threads", "", &footprints, |it| it.threads as f64));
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

/// The peak of each quarter of the run, and how the last stands against the others.
fn levels(name: &str, unit: &'static str, footprints: &[Footprint], pick: fn(&Footprint) -> f64) -> Vec<Figure> {
    let quarter = |index: usize| &footprints[index * footprints.len() / 4..(index + 1) * footprints.len() / 4];
    let peaks = [0, 1, 2, 3].map(|index| quarter(index).iter().map(pick).fold(0.0, f64::max));
    let [earlier @ .., last] = peaks;
    let growth = last / earlier.into_iter().fold(0.0, f64::max);
    let quarters = (1..).zip(peaks).map(|(number, peak)| Figure::once(format!("{name}, quarter {number}"), peak, unit));
    quarters.chain([Figure::once(format!("{name}, last quarter / the others"), growth, "x").at_most(LEVEL)]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_saw_tooth_is_level_and_a_slow_leak_is_not() {
        let verdict = |bytes: fn(u64) -> u64| {
            let footprints = (0..1800).map(|second| Footprint { memory_bytes: bytes(second), ..Footprint::default() });
            let figures = levels("memory", "", &footprints.collect::<Vec<_>>(), |it| it.memory_bytes as f64);
            figures.last().unwrap().line(true)
        };
        assert!(verdict(|second| 5000 + second % 700 * 10).ends_with("met"));
        assert!(verdict(|second| 5000 + second).ends_with("MISSED"));
    }
}
