//! From a topology file to a checked plan, building and loading its plugins on the way.

use std::{
    env,
    fs::File,
    io::{self, Read},
    path::{self, Path, PathBuf},
};

use anyhow::Context;
use arashi_plan::{MAX_FILE_BYTES, Plan, TopologyFile};
use arashi_sandbox::Sandbox;
use arashi_server::Plugins;

use crate::{arguments::TopologySource, build, exit::Failure};

pub fn topology(source: &TopologySource) -> Result<(Plan, Plugins), Failure> {
    let name = source.file.to_string_lossy();
    let bytes = read(&source.file).map_err(|error| Failure::usage(format!("cannot read {name}: {error}")))?;
    let working_folder = env::current_dir().context("cannot find the working directory")?;
    let file = path::absolute(&source.file).with_context(|| format!("cannot find the folder of {name}"))?;
    let document = arashi_plan::parse(&TopologyFile {
        name: &name,
        bytes: &bytes,
        folder: file.parent().unwrap_or(&working_folder),
        working_folder: &working_folder,
        sets: &source.sets,
    });

    let mut plugins = Plugins::new(Sandbox::new(cache_dir().ok().map(|cache| cache.join("compiled")))?);
    for plugin in document.plugins() {
        plugins.load(&plugin.name, component(&plugin.path));
    }
    let plan = arashi_plan::check(document, &plugins).map_err(Failure::Topology)?;
    Ok((plan, plugins))
}

/// Where built plugins, their machine code and a fetched toolchain are kept.
pub fn cache_dir() -> anyhow::Result<PathBuf> {
    match env::var_os("ARASHI_CACHE_DIR").filter(|folder| !folder.is_empty()) {
        Some(folder) => path::absolute(folder).context("cannot find ARASHI_CACHE_DIR"),
        None => Ok(dirs::cache_dir().context("there is no home folder; set ARASHI_CACHE_DIR")?.join("arashi")),
    }
}

/// Stops one byte past the limit, which is enough for the planner to refuse it.
fn read(file: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(file)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn component(plugin: &Path) -> Result<PathBuf, String> {
    match plugin.is_dir() {
        true => cache_dir().and_then(|cache| build::build(plugin, &cache)).map_err(|error| format!("{error:#}")),
        false => Ok(plugin.to_owned()),
    }
}
