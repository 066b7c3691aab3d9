//! `deploy`: builds a topology's plugins, uploads those that the server lacks, and sends the file.

use std::{collections::BTreeMap, path::Path};

use arashi_model::{ConfigProblem, Description, Field};
use arashi_plan::{Catalog, Document, Entry, Export};
use arashi_sandbox::MAX_COMPONENT_BYTES;
use arashi_server::{
    Plugins,
    api::{self, TopologySource},
};
use clap::Args;
use serde::de::IgnoredAny;
use ureq::http::{Method, StatusCode};

use super::{
    Done,
    client::Route,
    revise::{Switch, show_deployed},
    session::Session,
};
use crate::{
    arguments,
    exit::Failure,
    load::{self, Source},
};

#[derive(Args)]
#[command(after_help = "\
Examples:
  arashi deploy topology.yaml --set input=/srv/in/book.txt
  arashi deploy topology.yaml --dry-run
  arashi deploy topology.yaml --rename count/total=tally/total --drop seen

Over a topology of the same name it makes a new revision, and keeps the state.
The server opens the file's inputs and outputs, so their paths are the server's.")]
pub struct Deploy {
    #[command(flatten)]
    source: arguments::TopologySource,

    /// Leave it stopped until `arashi activate`
    #[arg(long)]
    inactive: bool,

    /// In a cluster, keep it on this node. One that uses a node's files needs this
    #[arg(long, value_name = "NAME")]
    node: Option<String>,

    /// In a cluster, spread its tasks over this many nodes [default: as its size and their load call for]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    nodes: Option<u32>,

    #[command(flatten)]
    switch: Switch,
}

pub fn deploy(session: &Session, arguments: Deploy) -> Done {
    let options = arguments.switch.options()?;
    let source = Source::read(&arguments.source)?;
    let document = source.parse();
    let Some(text) = str::from_utf8(&source.bytes).ok().filter(|text| text.len() <= arashi_plan::MAX_FILE_BYTES) else {
        return Err(explain(document, BTreeMap::new()));
    };
    // A server that is down, or a wrong token, should not cost a build.
    session.get::<IgnoredAny>(Route::v1(&["whoami"]))?;

    let (mut plugins, mut problems) = (BTreeMap::new(), BTreeMap::new());
    for plugin in document.plugins() {
        match upload(session, &plugin.name, &plugin.path)? {
            Ok(hash) => plugins.insert(plugin.name.clone(), hash),
            Err(problem) => problems.insert(plugin.name.clone(), problem),
        };
    }
    if !problems.is_empty() {
        return Err(explain(document, problems));
    }
    let source = TopologySource {
        file: source.name.clone(),
        text: text.to_owned(),
        sets: source.sets.iter().cloned().collect(),
        folder: unicode(&source.folder)?,
        working_folder: unicode(&source.working_folder)?,
        plugins,
    };
    let request =
        api::Deploy { source, inactive: arguments.inactive, options, node: arguments.node, nodes: arguments.nodes };
    show_deployed(session, &session.post(Route::v1(&["topologies"]), &request)?)
}

/// Returns the hash under which the server has the plugin, or what is wrong with the plugin.
fn upload(session: &Session, name: &str, plugin: &Path) -> Result<Result<String, String>, Failure> {
    let bytes = match load::component(plugin).and_then(|path| load::read(&path, MAX_COMPONENT_BYTES)) {
        Ok(bytes) => bytes,
        Err(problem) => return Ok(Err(problem)),
    };
    let hash = api::component_hash(&bytes);
    let route = || Route::v1(&["components", &hash]);
    let uploaded = match session.get::<IgnoredAny>(route()) {
        Err(error) if error.refusal(StatusCode::NOT_FOUND).is_some() => {
            tracing::info!("uploading the plugin {name} ({})", bytesize::ByteSize(bytes.len() as u64));
            session.send(Method::PUT, route(), "application/wasm", bytes)
        }
        known => known,
    };
    let Err(error) = uploaded else { return Ok(Ok(hash)) };
    match error.refusal(StatusCode::UNPROCESSABLE_ENTITY).or(error.refusal(StatusCode::PAYLOAD_TOO_LARGE)) {
        Some(problem) => Ok(Err(problem.to_owned())),
        None => Err(error.into()),
    }
}

/// The server cannot judge a topology that cannot be sent to it. The planner here shows each of the plugins'
/// `problems` at its line.
fn explain(document: Document, problems: BTreeMap<String, String>) -> Failure {
    let component =
        |name: &str, path: &Path| problems.get(name).map_or_else(|| load::component(path), |it| Err(it.clone()));
    match load::plugins(&document, component).map(|plugins| arashi_plan::check(document, &AnySecret(plugins))) {
        Err(error) => error.into(),
        Ok(Err(report)) => report.into(),
        Ok(Ok(_)) => Failure::usage(Vec::from_iter(problems.into_values()).join("; ")),
    }
}

/// Only the server knows which secrets there are.
struct AnySecret(Plugins);

impl Catalog for AnySecret {
    fn entries(&self, plugin: Option<&str>) -> Result<Vec<Entry>, String> {
        self.0.entries(plugin)
    }

    fn describe(&self, export: &Export) -> Result<Description, Vec<ConfigProblem>> {
        self.0.describe(export)
    }

    fn check_input(&self, export: &Export, fields: &[Field]) -> Result<(), String> {
        self.0.check_input(export, fields)
    }

    fn check_request(&self, request: &arashi_plan::Request) -> Result<(), String> {
        self.0.check_request(request)
    }

    fn secret(&self, name: &str) -> Result<String, String> {
        Ok(format!("${{secret:{name}}}"))
    }
}

fn unicode(folder: &Path) -> Result<String, Failure> {
    let problem = || Failure::usage(format!("the name of {} is not UTF-8; work in another folder", folder.display()));
    folder.to_str().map(str::to_owned).ok_or_else(problem)
}
