//! What a run shows while it lasts: why it waits, that it drains, and on a terminal how far it is.

use std::{
    io::{self, IsTerminal},
    pin::pin,
    time::{Duration, Instant},
};

use arashi_engine::{Outcome, Status, Topology};
use arashi_model::{Graph, Node};
use arashi_plan::Recipe;
use rustix::fs::{FileType, fstat};
use tokio::{sync::watch, time::sleep};

use super::stop::Stage;
use crate::{table::grouped, terminal};

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// Reasons that keep changing are not told more often than this.
const TELL_WAITING_EVERY: Duration = Duration::from_secs(5);

pub struct Progress {
    line: Option<Line>,
    told_waiting: Vec<String>,
    quiet_until: Instant,
}

impl Progress {
    pub fn new(graph: &Graph<Recipe>, started: Instant) -> Self {
        Self { line: Line::new(graph, started), told_waiting: Vec::new(), quiet_until: Instant::now() }
    }

    pub async fn follow(mut self, topology: &Topology, mut stage: watch::Receiver<Stage>) -> Outcome {
        let mut outcome = pin!(topology.outcome());
        loop {
            tokio::select! {
                biased;
                outcome = &mut outcome => {
                    terminal::hide_progress();
                    return outcome;
                }
                Ok(()) = stage.changed() => {
                    let stage = *stage.borrow();
                    if let Stage::Draining { grace } = stage {
                        let grace = humantime::format_duration(grace);
                        terminal::say(&format!("draining, for up to {grace}; a second Ctrl-C stops at once"));
                    }
                }
                () = sleep(LOOK_EVERY) => self.show(&topology.status()),
            }
        }
    }

    fn show(&mut self, status: &Status) {
        if status.waiting != self.told_waiting && Instant::now() >= self.quiet_until {
            for reason in status.waiting.iter().filter(|reason| !self.told_waiting.contains(reason)) {
                terminal::say(&format!("waiting: {reason}"));
            }
            if status.waiting.is_empty() {
                terminal::say("no longer waiting");
            }
            self.told_waiting.clone_from(&status.waiting);
            self.quiet_until = Instant::now() + TELL_WAITING_EVERY;
        }
        if let Some(line) = self.line.as_mut().filter(|_| !terminal::Turn::is_taken()) {
            line.draw(status);
        }
    }
}

/// The line that is redrawn on a terminal. Nodes go by their places in the graph.
struct Line {
    spouts: Vec<usize>,
    /// Sinks whose rows may reach the same screen, directly or through a pipe.
    printers: Vec<usize>,
    started: Instant,
    last_drawn: (Instant, u64),
}

impl Line {
    fn new(graph: &Graph<Recipe>, started: Instant) -> Option<Self> {
        let nodes = |test: &dyn Fn(&Node<Recipe>) -> bool| -> Vec<usize> {
            (0..graph.nodes.len()).filter(|&index| test(&graph.nodes[index])).collect()
        };
        let would_erase_typing = io::stdin().is_terminal() && graph.nodes.iter().any(|node| is_built_in(node, "stdin"));
        let is_piped = fstat(io::stdout()).is_ok_and(|it| FileType::from_raw_mode(it.st_mode) == FileType::Fifo);
        let shares_screen = is_piped || io::stdout().is_terminal();
        (terminal::can_redraw() && !would_erase_typing).then(|| Self {
            spouts: nodes(&|node| node.inputs.is_empty()),
            printers: nodes(&|node| shares_screen && is_built_in(node, "stdout")),
            started,
            last_drawn: (Instant::now(), 0),
        })
    }

    fn draw(&mut self, status: &Status) {
        if self.printers.iter().any(|&sink| status.components[sink].executed > 0) {
            return terminal::hide_progress();
        }
        let read: u64 = self.spouts.iter().map(|&spout| status.components[spout].emitted).sum();
        let (then, read_then) = std::mem::replace(&mut self.last_drawn, (Instant::now(), read));
        let rate = grouped((read.saturating_sub(read_then) as f64 / then.elapsed().as_secs_f64()) as u64);
        let (seconds, read, commits) = (self.started.elapsed().as_secs(), grouped(read), grouped(status.commits));
        let mut text = format!("{seconds}s  read {read} ({rate}/s)  commits {commits}");
        let given_up: u64 = status.components.iter().map(|it| it.dead_letters + it.dropped).sum();
        if given_up > 0 {
            text += &format!("  given up on {}", grouped(given_up));
        }

        let width = terminal::width();
        // The first result will be written over this line, so it keeps out of the way.
        let indent = if self.printers.is_empty() { 0 } else { width };
        terminal::show_progress(&format!("{text:>indent$.width$}"));
    }
}

fn is_built_in(node: &Node<Recipe>, name: &str) -> bool {
    matches!(&node.body, Recipe::Export(it) if it.export.plugin.is_none() && it.export.name == name)
}
