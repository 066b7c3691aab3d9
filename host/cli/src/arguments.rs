//! The command line. Doc comments here are its help.

use std::{ffi::OsString, path::PathBuf, time::Duration};

use arashi_server::{Loopback, Rows};
use clap::{Args, Parser, Subcommand, ValueEnum};

const OVERVIEW: &str = "\
Examples:
  arashi new my-plugin --lang python
  arashi validate topology.yaml
  arashi run topology.yaml --set input=book.txt

  arashi serve --data-dir data &
  arashi login --token-file data/admin.token
  arashi deploy topology.yaml

Exit codes:
  0  done
  1  failed while running, or the server refused or cannot be reached
  2  bad usage or topology
  3  done, with dead letters or drops";

const BUILD_EXAMPLES: &str = "\
Examples:
  arashi build my-plugin
  arashi build my-plugin -o my-plugin.wasm";

const VALIDATE_EXAMPLES: &str = "\
Examples:
  arashi validate topology.yaml --set input=book.txt
  arashi validate topology.yaml --json";

const RUN_EXAMPLES: &str = "\
Examples:
  arashi run topology.yaml --set input=book.txt > results.jsonl
  arashi run topology.yaml --watch
  arashi run topology.yaml --data-dir data --dead-letters dead.jsonl
  arashi run topology.yaml --for 10s --query 'NAME=some text'
  arashi run topology.yaml --listen 127.0.0.1:3774

Ctrl-C drains and commits. A second Ctrl-C stops at once.";

const GRAPH_EXAMPLES: &str = "\
Examples:
  arashi graph topology.yaml > topology.mmd
  arashi graph topology.yaml --format dot | dot -Tsvg > topology.svg";

/// Stream processing with sandboxed WebAssembly spouts and bolts
#[derive(Parser)]
#[command(name = "arashi", version, after_help = OVERVIEW)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,

    /// The least severe log lines to show
    #[arg(long, global = true, env = "ARASHI_LOG", value_name = "LEVEL", default_value = "info")]
    #[arg(ignore_case = true, display_order = 100)]
    pub log: LogLevel,

    /// How to write log lines
    #[arg(long, global = true, env = "ARASHI_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    #[arg(ignore_case = true, display_order = 101)]
    pub log_format: LogFormat,
}

#[derive(Subcommand)]
pub enum Command {
    /// Start a project: a plugin, a topology, a sample and a test
    New(crate::new::New),
    /// Compile a plugin's source folder to a component, and print its path
    #[command(after_help = BUILD_EXAMPLES)]
    Build(Build),
    /// Show a plugin's exports, fields, states, imports and size
    Inspect(crate::inspect::Inspect),
    /// Report every problem in a topology, or the guarantee that it gets
    #[command(after_help = VALIDATE_EXAMPLES)]
    Validate(Validate),
    /// Run a topology until its input ends, or it is stopped
    #[command(after_help = RUN_EXAMPLES)]
    Run(Run),
    /// Feed listed inputs to a topology on a virtual clock, and compare what comes out
    #[command(after_help = crate::test::EXAMPLES)]
    Test(crate::test::Tests),
    /// Draw a topology
    #[command(after_help = GRAPH_EXAMPLES)]
    Graph(Graph),
    /// Run a server that tenants deploy topologies to
    #[command(after_help = crate::serve::EXAMPLES)]
    Serve(crate::serve::Serve),
    #[command(flatten)]
    Remote(crate::remote::Command),
    /// Replace a project's copy of the SDK with the one that this program carries
    UpdateSdk(crate::new::UpdateSdk),
    /// Print the JSON Schema of the topology file, for editors
    #[command(after_help = crate::schema::EXAMPLES)]
    Schema,
    /// Print a shell's completion script
    Completions(crate::completions::Completions),
    /// Compile a component for the server that started this process
    #[command(hide = true)]
    Compile { seconds: u64, memory_bytes: u64, component: PathBuf, code_folder: PathBuf },
    /// Run the cargo that builds plugins
    #[command(hide = true, disable_help_flag = true)]
    Cargo {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
}

#[derive(Args)]
pub struct Build {
    /// The plugin's source folder
    #[arg(default_value = ".")]
    pub folder: PathBuf,

    /// Copy the component to this file
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,

    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args, Clone)]
pub struct TopologySource {
    /// The topology file
    pub file: PathBuf,

    /// Fill the placeholder ${NAME} in the file (repeatable)
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = assignment)]
    pub sets: Vec<(String, String)>,
}

#[derive(Args)]
pub struct Validate {
    #[command(flatten)]
    pub source: TopologySource,

    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub source: TopologySource,

    /// Rebuild and upgrade when the file or a plugin is saved. A finished input is read again
    #[arg(long)]
    pub watch: bool,

    /// Keep state and positions here, and go on from them. Without it nothing is kept
    #[arg(long, value_name = "DIR")]
    pub data_dir: Option<PathBuf>,

    /// Print a query's answer when the run ends (repeatable)
    #[arg(long = "query", value_name = "NAME=ARGS", value_parser = assignment)]
    pub queries: Vec<(String, String)>,

    /// Write the rows of --query answers as `arrays` of values, or as `objects` with field names
    #[arg(long, value_name = "SHAPE", default_value = "arrays")]
    pub rows: Rows,

    /// Serve queries and status on a loopback address, such as 127.0.0.1:3774. Port 0 picks a free one
    #[arg(long, value_name = "ADDR")]
    pub listen: Option<Loopback>,

    /// Drain and stop after this long, such as 30s or 5m
    #[arg(long = "for", value_name = "DURATION", value_parser = humantime::parse_duration)]
    pub time_limit: Option<Duration>,

    /// How long a drain may take before the run is aborted
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = humantime::parse_duration)]
    pub grace: Duration,

    /// Append the tuples that are given up on to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    pub dead_letters: Option<PathBuf>,

    /// Print the summary as JSON, on the last line of stderr
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Graph {
    #[command(flatten)]
    pub source: TopologySource,

    /// The language of the diagram
    #[arg(long, default_value = "mermaid", ignore_case = true)]
    pub format: DiagramFormat,

    /// Print the diagram inside a JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DiagramFormat {
    Mermaid,
    Dot,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogLevel {
    Debug,
    Info,
    Warn,
    Error,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

pub fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected a name, then `=`, then a value, which may be empty")?;
    if name.is_empty() {
        return Err("expected a name before the `=`");
    }
    Ok((name.to_owned(), value.to_owned()))
}
