//! What being watched costs a topology.

use std::{
    io,
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, ensure};

use super::deploys::{TOTALS, check_word_count, deploy_word_count};
use crate::{
    Bench,
    http::Client,
    inputs::Text,
    report::Figure,
    server::{Server, wait_until},
};

const TOPOLOGY: &str = "/v1/topologies/word-count";
/// As the dashboard does.
const POLL_EVERY: Duration = Duration::from_secs(2);
/// A difference of a few percent needs more runs than the other sections have.
const RUNS_A_ROUND: usize = 3;

#[derive(Clone, Copy, PartialEq)]
enum Viewer {
    Nobody,
    Dashboard,
    StalledTap,
}

pub fn measure(bench: &Bench) -> Result<Vec<Figure>> {
    let text = bench.inputs.bibles(bench.copies())?;
    let with = |viewer| speed(bench, &text, viewer);
    let [unwatched, watched, stalled] = bench.interleave_times(
        RUNS_A_ROUND * bench.rounds,
        [&|| with(Viewer::Nobody), &|| with(Viewer::Dashboard), &|| with(Viewer::StalledTap)],
    )?;
    Ok(vec![
        Figure::new("unwatched", &unwatched, "M words/s"),
        Figure::ratio("with a dashboard and Prometheus / unwatched", &watched, &unwatched).at_least(0.97),
        Figure::ratio("with a tap that is never read / unwatched", &stalled, &unwatched).at_least(0.97),
    ])
}

fn speed(bench: &Bench, text: &Text, viewer: Viewer) -> Result<f64> {
    let server = Server::start(bench)?;
    let tenant = server.tenant(bench, "watched", &[])?;
    deploy_word_count(&tenant, text, &["--inactive"])?;

    let began = Instant::now();
    tenant.run(["activate", "word-count"])?;
    let tap = |rate: u32| tenant.http.open(&format!("{TOPOLOGY}/tap?component=split&rate={rate}"));
    let _unread = (viewer == Viewer::StalledTap).then(|| tap(1000)).transpose()?;
    let (still_running, ended) = mpsc::channel::<()>();
    let seconds = thread::scope(|scope| {
        let watchers = (viewer == Viewer::Dashboard).then(|| {
            let tapping = scope.spawn(|| {
                ensure!(io::copy(&mut tap(10)?, &mut io::sink())? > 0, "the tap showed nothing");
                Ok(())
            });
            [tapping, scope.spawn(|| poll(&tenant.http, ended))]
        });
        // Asking for the status is watching too, so that waits until the output begins.
        let has_output = || Ok(tenant.path(TOTALS).metadata().is_ok_and(|file| file.len() > 0));
        wait_until("the totals", Duration::from_millis(5), has_output)?;
        tenant.wait_until_finished("word-count")?;
        let seconds = began.elapsed().as_secs_f64();
        drop(still_running);
        for watcher in watchers.into_iter().flatten() {
            watcher.join().map_err(|_| anyhow!("a viewer panicked"))??;
        }
        anyhow::Ok(seconds)
    })?;
    check_word_count(&tenant, text)?;
    Ok(text.million_words_a_second(seconds))
}

fn poll(http: &Client, ended: Receiver<()>) -> Result<()> {
    loop {
        for route in ["", "/metrics?component=count", "/history", "/history?component=count", "/logs"] {
            http.get(&format!("{TOPOLOGY}{route}"))?;
        }
        http.get("/v1/overview")?;
        http.get("/metrics")?;
        if ended.recv_timeout(POLL_EVERY) != Err(RecvTimeoutError::Timeout) {
            return Ok(());
        }
    }
}
