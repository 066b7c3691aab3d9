//! `profile`: where a running plugin's time goes.

use std::{
    io::Write,
    path::{self, PathBuf},
    time::Duration,
};

use anyhow::Context;
use arashi_server::api;
use clap::Args;
use serde_json::json;

use super::{Done, client::Route, session::Session};
use crate::{
    exit::{Exit, Failure},
    table::{Table, grouped},
    terminal,
};

#[derive(Args)]
#[command(after_help = "\
Examples:
  arashi profile word-count split
  arashi profile word-count count --task 2 --for 30s -o count.json

Open the file at https://profiler.firefox.com.
For a plugin in Python or JavaScript, the functions are those of its interpreter.")]
pub struct Profile {
    /// The topology's name
    topology: String,

    /// The spout, bolt, sink or step whose plugin to sample
    component: String,

    /// Only this task, counted from 0 [default: all of them together]
    #[arg(long, value_name = "N")]
    task: Option<usize>,

    /// How long to sample for, up to a minute
    #[arg(long = "for", value_name = "TIME", default_value = "10s", value_parser = humantime::parse_duration)]
    duration: Duration,

    /// The file to write. It appears, or is replaced, only once it is whole
    #[arg(short, long, value_name = "FILE", default_value = "profile.json")]
    output: PathBuf,
}

pub fn profile(session: &Session, Profile { topology, component, task, duration, output }: Profile) -> Done {
    let shown = output.display();
    if output.metadata().is_ok_and(|found| !found.is_file()) {
        return Err(Failure::usage(format!("{shown} is not a plain file; give the name of the profile to write")));
    }
    let unwritable = || format!("cannot write {shown}");
    let path = output.canonicalize().or_else(|_| path::absolute(&output)).with_context(unwritable)?;
    let folder = path.parent().with_context(unwritable)?;
    // Finds a bad folder before the wait. It has no name, so Ctrl-C leaves nothing behind.
    tempfile::tempfile_in(folder).with_context(unwritable)?;

    let route = Route::topology(&topology, &["profile"])
        .with("component", Some(&component))
        .with("task", task)
        .with("seconds", Some(duration.as_secs_f64()));
    let mut answer = session.stream(route)?;
    terminal::say(&format!("sampling {component} for {}", humantime::format_duration(duration)));
    let taken = answer.next_line::<api::Profile>()?.context("the server ended the profile early")?.value;

    let mut draft = tempfile::NamedTempFile::new_in(folder).with_context(unwritable)?;
    draft.write_all(taken.profile.get().as_bytes()).with_context(unwritable)?;
    draft.persist(&path).with_context(unwritable)?;
    if taken.cut_short {
        tracing::warn!("the profile reached its size limit or the memory quota, so it lacks the later samples");
    }
    if session.json {
        let api::Profile { samples, cut_short, hottest, .. } = taken;
        let summary =
            json!({ "file": shown.to_string(), "samples": samples, "cut_short": cut_short, "hottest": hottest });
        terminal::print_json(&summary.to_string())?;
    } else {
        let wrote =
            format!("wrote {shown} ({} samples); open it at https://profiler.firefox.com", grouped(taken.samples));
        terminal::print(&[hottest(&taken), vec![String::new(), wrote]].concat())?;
    }
    Ok(Exit::Done)
}

fn hottest(profile: &api::Profile) -> Vec<String> {
    let share = |samples: u64| format!("{:.1}%", 100.0 * samples as f64 / profile.samples as f64);
    Table::new(&profile.hottest)
        .right("own", |it| share(it.own))
        .right("total", |it| share(it.total))
        .left("function", |it| &it.name)
        .lines()
}
