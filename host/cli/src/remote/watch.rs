//! `logs` and `tap`, which print lines as they come.

use arashi_server::api::{LogLine, TapRow};
use clap::{Args, ValueEnum};
use serde::de::DeserializeOwned;

use super::{Done, client::Route, session::Session};
use crate::{arguments::LogLevel, exit::Exit, terminal};

#[derive(Args)]
#[command(after_help = "\
Examples:
  arashi logs word-count -n 20
  arashi logs word-count -f --component split --level warn")]
pub struct Logs {
    /// The topology's name
    topology: String,

    /// Go on with new lines as they are written
    #[arg(short, long)]
    follow: bool,

    /// Only the lines of this component or pipeline. The server's own are those of `arashi`
    #[arg(long, value_name = "NAME")]
    component: Option<String>,

    /// Only lines of this level, or a graver one
    #[arg(long, ignore_case = true)]
    level: Option<LogLevel>,

    /// Begin with this many of the latest lines [default: all that are kept]
    #[arg(short = 'n', long, value_name = "LINES")]
    limit: Option<usize>,
}

pub fn logs(session: &Session, Logs { topology, follow, component, level, limit }: Logs) -> Done {
    let level = level.and_then(|level| level.to_possible_value());
    let route = Route::topology(&topology, &["logs"])
        .with("component", component)
        .with("level", level.as_ref().map(|level| level.get_name()))
        .with("limit", limit)
        .with("follow", follow.then_some(true));
    print_each(
        session,
        route,
        if follow { u64::MAX } else { 0 },
        |LogLine { time, level, component, task, message, .. }| {
            format!("{time} {level:5} {component}[{task}]: {}", message.trim_end())
        },
    )
}

#[derive(Args)]
#[command(after_help = "\
Examples:
  arashi tap word-count split
  arashi tap word-count split --rate 100 -n 1000 --json > sample.jsonl")]
pub struct Tap {
    /// The topology's name
    topology: String,

    /// The spout, bolt or step whose output to sample
    component: String,

    /// Only this stream [default: all of them]
    #[arg(long, value_name = "NAME")]
    stream: Option<String>,

    /// The most rows a second, up to 1000 [default: 10]
    #[arg(long, value_name = "ROWS")]
    rate: Option<u32>,

    /// End after this many rows
    #[arg(short = 'n', long, value_name = "ROWS")]
    limit: Option<u64>,
}

pub fn tap(session: &Session, Tap { topology, component, stream, rate, limit }: Tap) -> Done {
    let route = Route::topology(&topology, &["tap"])
        .with("component", Some(component))
        .with("stream", stream)
        .with("rate", rate)
        .with("limit", limit);
    print_each(session, route, limit.unwrap_or(u64::MAX), |TapRow { component, task, stream, values }| {
        format!("{component}[{task}] {stream}: {values}")
    })
}

/// An end that comes before the `awaited` number of lines is remarked on.
fn print_each<T: DeserializeOwned>(session: &Session, route: Route, mut awaited: u64, line: fn(&T) -> String) -> Done {
    let mut stream = session.stream(route)?;
    while let Some(reply) = stream.next_line()? {
        session.show(&reply, |value| vec![line(value)])?;
        awaited = awaited.saturating_sub(1);
        if terminal::reader_has_left() {
            return Ok(Exit::Done);
        }
    }
    if awaited > 0 {
        terminal::say("the server ended the stream");
    }
    Ok(Exit::Done)
}
