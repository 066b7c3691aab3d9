//! `dead-letters`: the tuples that a topology gave up on.

use arashi_server::api::{
    DeadLetterChoice, DeadLetterInfo, DeadLetterOrigin, DeadLetterPage, DeadLettersPurged, DeadLettersReplayed, Phase,
};
use clap::{Args, Subcommand};

use super::{Done, client::Route, session::Session};
use crate::{
    exit::Exit,
    table::{counted, paragraph},
    terminal,
};

#[derive(Subcommand)]
#[command(after_help = "\
Examples:
  arashi dead-letters list word-count
  arashi dead-letters replay word-count 3 4
  arashi dead-letters purge word-count --all")]
pub enum DeadLetters {
    /// List them, oldest first, with their values and reasons
    List {
        /// The topology's name
        topology: String,
        /// Only those with a higher number
        #[arg(long, value_name = "NUMBER")]
        after: Option<u64>,
        /// How many to show, at most 1000 [default: 100]
        #[arg(short = 'n', long, value_name = "N")]
        limit: Option<usize>,
    },
    /// Give them again to the component that failed. Exits with 3 if some cannot be
    Replay(Choice),
    /// Delete them
    Purge(Choice),
}

#[derive(Args)]
pub struct Choice {
    /// The topology's name
    topology: String,

    /// The numbers that `list` shows
    #[arg(value_name = "NUMBER", required_unless_present = "all")]
    numbers: Vec<u64>,

    /// All of them
    #[arg(long, conflicts_with = "numbers")]
    all: bool,
}

pub fn dead_letters(session: &Session, command: DeadLetters) -> Done {
    match command {
        DeadLetters::List { topology, after, limit } => {
            let route = Route::topology(&topology, &["dead-letters"]).with("after", after).with("limit", limit);
            let page = session.get::<DeadLetterPage>(route)?;
            let lines = |page: &DeadLetterPage| page.letters.iter().flat_map(describe).collect();
            session.show_list(&page, "there are no dead letters", lines)?;
            if let Some(next) = page.value.next {
                terminal::say(&format!("there are more: go on with --after {next}"));
            }
            Ok(Exit::Done)
        }
        DeadLetters::Replay(Choice { topology, numbers, all }) => {
            let route = Route::topology(&topology, &["dead-letters", "replay"]);
            let reply = session.post(route, &DeadLetterChoice { numbers, all })?;
            session.show(&reply, |outcome| replayed(&topology, outcome))?;
            Ok(if reply.value.refused > 0 { Exit::Incomplete } else { Exit::Done })
        }
        DeadLetters::Purge(Choice { topology, numbers, all }) => {
            let route = Route::topology(&topology, &["dead-letters", "purge"]);
            let reply = session.post(route, &DeadLetterChoice { numbers, all })?;
            session.show(&reply, |DeadLettersPurged { purged }| {
                vec![format!("purged {}", counted(*purged, "dead letter"))]
            })
        }
    }
}

/// Reasons and values are too long to share a line.
fn describe(letter: &DeadLetterInfo) -> Vec<String> {
    let DeadLetterInfo { number, at, component, task, reason, values, .. } = letter;
    let attempts = counted(letter.attempts.into(), "attempt");
    let replay = if letter.can_replay { "" } else { "; it cannot be replayed" };
    let mut lines = vec![format!("{number}  {at}  at {component}[{task}], after {attempts}{replay}")];
    lines.extend(paragraph(&format!("    reason: {reason}")));
    lines.push(format!("    values: {values}"));
    lines.extend(letter.origin.as_ref().map(|DeadLetterOrigin { component, partition, place }| {
        format!("    origin: {component}, {partition}{}", place.as_ref().map_or(String::new(), |at| format!(", {at}")))
    }));
    lines
}

fn replayed(topology: &str, &DeadLettersReplayed { replayed, refused, status }: &DeadLettersReplayed) -> Vec<String> {
    let mut lines = vec![format!("replayed {}", counted(replayed, "dead letter"))];
    if replayed > 0 && matches!(status, Phase::Inactive | Phase::Halted | Phase::Killed) {
        lines.push(format!("{topology} is {status}, and takes them when it is activated"));
    }
    if refused > 0 {
        lines.push(format!("kept {} that cannot be replayed", counted(refused, "dead letter")));
    }
    lines
}
