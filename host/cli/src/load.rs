//! From a topology file to a checked plan, building and loading its plugins on the way.

use std::{
    env,
    fs::File,
    io::Read,
    path::{self, Path, PathBuf},
};

use anyhow::Context;
use arashi_plan::{Document, MAX_FILE_BYTES, Plan, TopologyFile};
use arashi_sandbox::Sandbox;
use arashi_server::Plugins;

use crate::{
    arguments::TopologySource,
    build::{self, Inputs},
    exit::Failure,
};

pub fn topology(source: &TopologySource) -> Result<(Plan, Plugins), Failure> {
    let document = Source::read(source)?.parse();
    let plugins = plugins(&document, |_, path| component(path))?;
    Ok((arashi_plan::check(document, &plugins)?, plugins))
}

/// A topology file, with all that gives its placeholders and paths their meaning.
pub struct Source {
    pub name: String,
    pub bytes: Vec<u8>,
    pub folder: PathBuf,
    pub working_folder: PathBuf,
    pub sets: Vec<(String, String)>,
}

impl Source {
    pub fn read(source: &TopologySource) -> Result<Self, Failure> {
        let name = source.file.to_string_lossy().into_owned();
        let bytes = read(&source.file, MAX_FILE_BYTES).map_err(Failure::Usage)?;
        let working_folder = env::current_dir().context("cannot find the working directory")?;
        let file = path::absolute(&source.file).with_context(|| format!("cannot find the folder of {name}"))?;
        let folder = file.parent().unwrap_or(&working_folder).to_owned();
        Ok(Self { name, bytes, folder, working_folder, sets: source.sets.clone() })
    }

    pub fn parse(&self) -> Document {
        let Self { name, bytes, folder, working_folder, sets } = self;
        arashi_plan::parse(&TopologyFile { name, bytes, folder, working_folder, sets })
    }
}

/// Loads the file that `component` gives for each plugin's name and path.
pub fn plugins(
    document: &Document,
    mut component: impl FnMut(&str, &Path) -> Result<PathBuf, String>,
) -> anyhow::Result<Plugins> {
    let mut plugins = Plugins::new(sandbox()?);
    for plugin in document.plugins() {
        let component = component(&plugin.name, &plugin.path);
        let doing = format!("compiling `{}` to machine code, once", plugin.name);
        build::showing_if_slow(&doing, || plugins.load(&plugin.name, component));
    }
    Ok(plugins)
}

pub fn sandbox() -> anyhow::Result<Sandbox> {
    Sandbox::new(cache_dir().ok().map(|cache| cache.join("compiled")))
}

/// Where built plugins, their machine code and a fetched toolchain are kept.
pub fn cache_dir() -> anyhow::Result<PathBuf> {
    match env::var_os("ARASHI_CACHE_DIR").filter(|folder| !folder.is_empty()) {
        Some(folder) => path::absolute(folder).context("cannot find ARASHI_CACHE_DIR"),
        None => Ok(dirs::cache_dir().context("there is no home folder; set ARASHI_CACHE_DIR")?.join("arashi")),
    }
}

/// Stops one byte past the `limit`, which is enough for the file to be refused.
pub fn read(file: &Path, limit: usize) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let read = File::open(file).and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes));
    read.map_err(|error| format!("cannot read {}: {error}", file.display()))?;
    Ok(bytes)
}

/// Builds a plugin that is a source folder.
pub fn component(plugin: &Path) -> Result<PathBuf, String> {
    component_noting(plugin, &mut Inputs::default())
}

/// `inputs` gains the files whose change calls for another look, whether or not it can be built.
pub fn component_noting(plugin: &Path, inputs: &mut Inputs) -> Result<PathBuf, String> {
    if !plugin.is_dir() {
        inputs.path(plugin);
        return Ok(plugin.to_owned());
    }
    cache_dir().and_then(|cache| build::build(plugin, &cache, inputs)).map_err(|error| format!("{error:#}"))
}
