//! `activate`, `deactivate` and `kill`.

use std::time::Duration;

use arashi_server::api::{self, Phase, TopologyStatus};
use clap::Args;
use serde::Serialize;
use serde_json::json;

use super::{Done, client::Route, session::Session, status::headline};

#[derive(Args)]
pub struct Grace {
    /// How long the drain may take before the topology is stopped where it stands [default: 5s]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    grace: Option<Duration>,
}

impl Grace {
    pub fn milliseconds(&self) -> Option<u64> {
        self.grace.map(|grace| grace.as_millis().try_into().unwrap_or(u64::MAX))
    }
}

#[derive(Args)]
#[command(after_help = "\
Examples:
  arashi activate word-count")]
pub struct Activate {
    /// The topology's name
    topology: String,
}

pub fn activate(session: &Session, arguments: Activate) -> Done {
    change(session, &arguments.topology, "activate", &json!({}))
}

#[derive(Args)]
#[command(after_help = "\
Examples:
  arashi deactivate word-count
  arashi deactivate word-count --grace 1m")]
pub struct Deactivate {
    /// The topology's name
    topology: String,

    #[command(flatten)]
    grace: Grace,
}

pub fn deactivate(session: &Session, Deactivate { topology, grace }: Deactivate) -> Done {
    change(session, &topology, "deactivate", &api::Deactivate { grace_ms: grace.milliseconds() })
}

#[derive(Args)]
#[command(after_help = "\
Examples:
  arashi kill word-count
  arashi kill word-count --delete-state")]
pub struct Kill {
    /// The topology's name
    topology: String,

    /// Delete its state, dead letters and revisions too. This cannot be undone
    #[arg(long)]
    delete_state: bool,

    #[command(flatten)]
    grace: Grace,
}

pub fn kill(session: &Session, Kill { topology, delete_state, grace }: Kill) -> Done {
    change(session, &topology, "kill", &api::Kill { delete_state, grace_ms: grace.milliseconds() })
}

fn change(session: &Session, topology: &str, action: &str, request: &impl Serialize) -> Done {
    let status = session.post::<TopologyStatus>(Route::topology(topology, &[action]), request)?;
    session.show(&status, |TopologyStatus { summary, .. }| {
        vec![match summary.status {
            Phase::Killed => format!("{topology} is killed, and its state is kept; --delete-state removes it"),
            Phase::Deleted => format!("{topology} is deleted, with its state"),
            _ => headline(summary),
        }]
    })
}
