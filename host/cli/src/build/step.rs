//! Runs a build tool, showing that it is at work, and what it said if it fails.

use std::{
    io::{self, Read, Seek, SeekFrom},
    process::{Command, Stdio},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};

use crate::terminal;

const REDRAW_EVERY: Duration = Duration::from_millis(500);
/// A tool's reason comes at the end of what it says.
const MAX_SHOWN_BYTES: u64 = 32 << 10;

/// Returns what the tool wrote to stdout. `doing` reads like "installing componentize-py 0.25.0".
pub fn step(doing: &str, command: &mut Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let [stdout, stderr] = [tempfile::tempfile()?, tempfile::tempfile()?];
    // The run's own input must not be read by anything else.
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).env("NO_COLOR", "1");
    let status = showing(doing, || command.status()).with_context(|| format!("cannot start {program}"))?;
    if status.success() {
        return Ok(last(stdout, u64::MAX)?);
    }
    for said in [stdout, stderr] {
        terminal::say_lines(&last(said, MAX_SHOWN_BYTES)?.trim_end().replace('\t', "    "));
    }
    bail!("{doing} failed ({status}), for the reason above")
}

/// On a terminal, a line with the seconds so far. Elsewhere, a line of the log.
pub fn showing<T>(doing: &str, work: impl FnOnce() -> T) -> T {
    if !terminal::can_redraw() {
        tracing::info!("{doing}");
    }
    showing_if_slow(doing, work)
}

/// For work that is most often over at once. It shows only on a terminal.
pub fn showing_if_slow<T>(doing: &str, work: impl FnOnce() -> T) -> T {
    if !terminal::can_redraw() {
        return work();
    }
    let (_turn, started) = (terminal::Turn::take(), Instant::now());
    let (working, done) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            while done.recv_timeout(REDRAW_EVERY) == Err(RecvTimeoutError::Timeout) {
                let line = format!("{}s  {doing}", started.elapsed().as_secs());
                terminal::show_progress(&format!("{line:.width$}", width = terminal::width()));
            }
            terminal::hide_progress();
        });
        let _working = working;
        work()
    })
}

fn last(mut file: std::fs::File, limit: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(limit)))?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
