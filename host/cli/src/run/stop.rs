//! Stopping a run early: first a drain, then, if that will not do, an abort.

use std::{future::pending, io, process, time::Duration};

use arashi_server::Deployment;
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    sync::watch,
    time::{sleep, timeout},
};

use crate::exit::Exit;

/// How long the summary of an aborted run gets. Writing it blocks if nobody reads stderr.
const LAST_WORDS: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Running,
    Draining { grace: Duration },
    Interrupted,
    OutOfGrace { grace: Duration },
}

pub struct Signals {
    interrupt: Signal,
    terminate: Signal,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        Ok(Self { interrupt: signal(SignalKind::interrupt())?, terminate: signal(SignalKind::terminate())? })
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
        }
    }
}

pub fn supervise(
    deployment: watch::Receiver<Deployment>,
    mut signals: Signals,
    time_limit: Option<Duration>,
    grace: Duration,
) -> watch::Receiver<Stage> {
    let (stage, watcher) = watch::channel(Stage::Running);
    tokio::spawn(async move {
        let topology = || deployment.borrow().topology().clone();
        let time_is_up = async {
            match time_limit {
                Some(limit) => sleep(limit).await,
                None => pending().await,
            }
        };
        let was_signalled = tokio::select! {
            () = signals.next() => true,
            () = time_is_up => false,
        };
        stage.send_replace(Stage::Draining { grace });
        topology().drain();

        // A first signal asks only for the drain that `--for` has begun.
        let second_signal = async {
            if !was_signalled {
                signals.next().await;
            }
            signals.next().await;
        };
        // Once the topology has ended, its queries have their own time limits.
        let overdue = async {
            sleep(grace).await;
            if timeout(Duration::ZERO, topology().outcome()).await.is_ok() {
                pending().await
            }
        };
        stage.send_replace(tokio::select! {
            () = second_signal => Stage::Interrupted,
            () = overdue => Stage::OutOfGrace { grace },
        });
        topology().abort();
        sleep(LAST_WORDS).await;
        process::exit(Exit::Failed as i32);
    });
    watcher
}
