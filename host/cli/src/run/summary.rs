//! How a run ended, and what each component did.

use std::time::Duration;

use arashi_engine::{ComponentStatus, Outcome, Status};
use arashi_model::Guarantee;
use serde::Serialize;

use super::stop::Stage;
use crate::{arguments::Run, exit::Exit, terminal};

type Count = fn(&ComponentStatus) -> u64;

/// The table leaves out those after the third where they are all zero.
const COUNTS: [(&str, Count); 11] = [
    ("tasks", |it| it.tasks as u64),
    ("executed", |it| it.executed),
    ("emitted", |it| it.emitted),
    ("acked", |it| it.acked),
    ("failed", |it| it.failed),
    ("replayed", |it| it.replayed),
    ("late", |it| it.late),
    ("dead letters", |it| it.dead_letters),
    ("dropped", |it| it.dropped),
    ("restarts", |it| it.restarts),
    ("log lines left out", |it| it.log_lines_left_out),
];
const ALWAYS_SHOWN: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Ending {
    Finished,
    Drained,
    Closed,
    Aborted,
    Halted,
}

#[derive(Serialize)]
pub struct Summary {
    topology: String,
    outcome: Ending,
    reason: Option<String>,
    guarantee: Guarantee,
    seconds: f64,
    #[serde(flatten)]
    status: Status,
}

impl Summary {
    pub fn new(
        topology: String,
        guarantee: Guarantee,
        outcome: &Outcome,
        stage: Stage,
        elapsed: Duration,
        status: Status,
    ) -> Self {
        let (outcome, reason) = match (outcome, stage) {
            (Outcome::Finished, _) => (Ending::Finished, None),
            (Outcome::Drained, _) => (Ending::Drained, None),
            (Outcome::Closed, _) => (Ending::Closed, None),
            (Outcome::Halted(reason), _) => (Ending::Halted, Some(reason.clone())),
            (Outcome::Aborted, Stage::OutOfGrace { grace }) => {
                let grace = humantime::format_duration(grace);
                (Ending::Aborted, Some(format!("the drain took longer than the --grace of {grace}")))
            }
            (Outcome::Aborted, _) => (Ending::Aborted, Some("a second signal cut the drain short".to_owned())),
        };
        Self { topology, outcome, reason, guarantee, seconds: elapsed.as_micros() as f64 / 1e6, status }
    }

    pub fn exit(&self) -> Exit {
        match self.outcome {
            Ending::Aborted | Ending::Halted => Exit::Failed,
            Ending::Finished | Ending::Drained if self.total(|it| it.dead_letters + it.dropped) > 0 => Exit::Incomplete,
            Ending::Finished | Ending::Drained | Ending::Closed => Exit::Done,
        }
    }

    pub fn say(&self, arguments: &Run) {
        if arguments.json {
            return terminal::say_json(&serde_json::to_string(self).expect("a summary has only strings as keys"));
        }
        let verb = match self.outcome {
            Ending::Closed => return,
            Ending::Finished => "finished in",
            Ending::Drained => "drained after",
            Ending::Aborted => "was aborted after",
            Ending::Halted => "halted after",
        };
        let mut lines = if self.status.components.is_empty() { Vec::new() } else { self.table() };
        lines.extend(self.remarks(arguments));
        let ending = format!("{} {verb} {:.2} s", self.topology, self.seconds);
        lines.push(match &self.reason {
            Some(reason) => format!("error: {ending}: {reason}"),
            None => format!("{ending}, with {}", counted(self.status.commits, "commit")),
        });
        lines.iter().for_each(|line| terminal::say(line));
    }

    fn total(&self, count: Count) -> u64 {
        self.status.components.iter().map(count).sum()
    }

    fn table(&self) -> Vec<String> {
        let components = &self.status.components;
        let names = components.iter().map(|it| terminal::printable(&it.name));
        let mut lines: Vec<_> = ["component".to_owned()].into_iter().chain(names).collect();
        let width = widest(&lines);
        lines.iter_mut().for_each(|line| *line = format!("{line:width$}"));
        for (index, (heading, count)) in COUNTS.into_iter().enumerate() {
            if index < ALWAYS_SHOWN || self.total(count) > 0 {
                let counts = components.iter().map(|it| grouped(count(it)));
                let cells: Vec<_> = [heading.to_owned()].into_iter().chain(counts).collect();
                let width = widest(&cells);
                lines.iter_mut().zip(cells).for_each(|(line, cell)| *line += &format!("  {cell:>width$}"));
            }
        }
        lines
    }

    fn remarks(&self, arguments: &Run) -> Vec<String> {
        let restart = |it: &ComponentStatus| {
            let reason = it.last_restart_reason.as_ref()?;
            Some(format!("{}: {}; the last reason: {reason}", it.name, counted(it.restarts, "restart")))
        };
        let mut remarks: Vec<_> = self.status.components.iter().filter_map(restart).collect();
        remarks.extend(self.status.waiting.iter().map(|reason| format!("still waiting: {reason}")));
        let (dead_letters, dropped) = (self.total(|it| it.dead_letters), self.total(|it| it.dropped));
        if dead_letters > 0 {
            let dead_letters = counted(dead_letters, "dead letter");
            remarks.push(match &arguments.dead_letters {
                Some(file) => format!("{dead_letters}: see {}", file.display()),
                None => format!("{dead_letters}: run with --dead-letters FILE to get their values and reasons"),
            });
        }
        if dropped > 0 {
            remarks.push(format!("{} dropped under best-effort", counted(dropped, "tuple")));
        }
        remarks
    }
}

fn widest(cells: &[String]) -> usize {
    cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0)
}

fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// With commas between the thousands.
pub fn grouped(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), number % 1000),
    }
}
