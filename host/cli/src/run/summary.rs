//! How a run ended, and what each component did.

use std::time::Duration;

use arashi_engine::{ComponentStatus, Outcome, Status};
use arashi_model::Guarantee;
use serde::Serialize;

use super::stop::Stage;
use crate::{arguments::Run, counts, exit::Exit, table::counted, terminal};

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
            (Outcome::Halted(reason) | Outcome::Severed(reason), _) => (Ending::Halted, Some(reason.clone())),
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
        let mut lines = counts::lines(&Vec::from_iter(self.status.components.iter().cloned().map(Into::into)));
        lines.extend(self.remarks(arguments));
        let ending = format!("{} {verb} {:.2} s", self.topology, self.seconds);
        lines.push(match &self.reason {
            Some(reason) => format!("error: {ending}: {reason}"),
            None => format!("{ending}, with {}", counted(self.status.commits, "commit")),
        });
        lines.iter().for_each(|line| terminal::say(line));
    }

    fn total(&self, count: fn(&ComponentStatus) -> u64) -> u64 {
        self.status.components.iter().map(count).sum()
    }

    fn remarks(&self, arguments: &Run) -> Vec<String> {
        let mut remarks = Vec::from_iter(self.status.waiting.iter().map(|reason| format!("still waiting: {reason}")));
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
