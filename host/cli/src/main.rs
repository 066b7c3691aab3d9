//! The `arashi` command. Results go to stdout and all else to stderr, through [`terminal`].

mod arguments;
mod build;
mod completions;
mod counts;
mod exit;
mod inspect;
mod load;
mod logs;
mod new;
mod remote;
mod run;
mod schema;
mod screen;
mod serve;
mod table;
mod terminal;
mod test;
mod validate;

use std::{fs, process};

use anyhow::Context;
use clap::Parser;
use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    arguments::{Arguments, Build, Command},
    exit::{Exit, Failure},
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    let ended = match Arguments::try_parse() {
        Ok(arguments) => perform(arguments),
        Err(error) => Ok(explain(&error)),
    };
    process::exit(ended.unwrap_or_else(Failure::report) as i32);
}

fn perform(arguments: Arguments) -> Result<Exit, Failure> {
    logs::start(arguments.log, arguments.log_format);
    survive_file_size_limit().context("cannot handle signals")?;
    match arguments.command {
        Command::New(arguments) => new::new(&arguments),
        Command::Build(arguments) => build_plugin(&arguments),
        Command::Inspect(arguments) => inspect::inspect(&arguments),
        Command::Validate(arguments) => validate::validate(&arguments),
        Command::Run(arguments) => run::run(&arguments),
        Command::Test(arguments) => test::test(&arguments),
        Command::Graph(arguments) => validate::graph(&arguments),
        Command::Serve(arguments) => serve::serve(&arguments),
        Command::Remote(command) => remote::perform(command),
        Command::UpdateSdk(arguments) => new::update_sdk(&arguments),
        Command::Schema => schema::schema(),
        Command::Completions(arguments) => completions::completions(&arguments),
        Command::Compile { seconds, memory_bytes, component, code_folder } => {
            arashi_server::compile_as_child(seconds, memory_bytes, &component, &code_folder)
        }
        Command::Cargo { arguments } => {
            let status = build::cargo(&arguments, &load::cache_dir()?)?;
            Ok(if status.success() { Exit::Done } else { Exit::Failed })
        }
    }
}

/// Shows help, the version, or what is wrong with the arguments.
fn explain(error: &clap::Error) -> Exit {
    if error.use_stderr() {
        terminal::say_lines(error.render().to_string().trim_end());
        return Exit::BadUsage;
    }
    let _ = error.print();
    Exit::Done
}

/// A write past `ulimit -f` kills the process, unless the signal is caught: then it is an error like a full disk.
fn survive_file_size_limit() -> std::io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let _inside = runtime.enter();
    // The handler outlives both the stream and the runtime.
    signal(SignalKind::from_raw(Signal::XFSZ.as_raw())).map(drop)
}

fn build_plugin(arguments: &Build) -> Result<Exit, Failure> {
    if !arguments.folder.is_dir() {
        let folder = arguments.folder.display();
        return Err(Failure::usage(format!("{folder} is not a folder; give the one with the plugin's source")));
    }
    let mut component = build::build(&arguments.folder, &load::cache_dir()?, &mut Default::default())?;
    if let Some(output) = &arguments.output {
        // Not `fs::copy`, which would empty the component if both paths led to it.
        let bytes = fs::read(&component).with_context(|| format!("cannot read {}", component.display()))?;
        fs::write(output, bytes).with_context(|| format!("cannot write {}", output.display()))?;
        component.clone_from(output);
    }
    let component = component.to_string_lossy();
    match arguments.json {
        true => terminal::print_json(&serde_json::json!({ "component": component }).to_string())?,
        false => terminal::print_lines(&component)?,
    }
    Ok(Exit::Done)
}
