//! What one topology can `use:`: its own plugins, and the built-in spouts and sinks.

use std::{
    collections::HashMap,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use arashi_connectors::Connector;
use arashi_model::{ConfigProblem, Description, Field};
use arashi_plan::{Catalog, Entry, Export};
use arashi_sandbox::{MAX_COMPONENT_BYTES, Plugin, Sandbox};

pub struct Plugins {
    sandbox: Sandbox,
    /// A failure is kept, so that the planner reports it at its line, along with every other problem.
    by_name: HashMap<String, Result<Plugin, String>>,
}

impl Plugins {
    pub fn new(sandbox: Sandbox) -> Self {
        Self { sandbox, by_name: HashMap::new() }
    }

    /// Adds the component in a file, or the reason that there is none.
    pub fn load(&mut self, name: &str, component: Result<PathBuf, String>) {
        let plugin = component.and_then(|path| {
            let bytes = read_component(&path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
            self.sandbox.load(name, &bytes).map_err(|error| error.to_string())
        });
        self.by_name.insert(name.to_owned(), plugin);
    }

    pub(crate) fn get(&self, name: &str) -> Result<&Plugin, String> {
        let loaded = self.by_name.get(name).ok_or_else(|| format!("the plugin `{name}` is not loaded"))?;
        loaded.as_ref().map_err(String::clone)
    }
}

/// Stops one byte past the limit, which is enough for the sandbox to refuse it.
fn read_component(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_COMPONENT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl Catalog for Plugins {
    fn entries(&self, plugin: Option<&str>) -> Result<Vec<Entry>, String> {
        let entry = |name: &str, kind, path_keys| Entry { name: name.to_owned(), kind, path_keys };
        Ok(match plugin {
            Some(name) => self.get(name)?.entries().iter().map(|it| entry(&it.name, it.kind, &[])).collect(),
            None => arashi_connectors::builtins().iter().map(|it| entry(it.name, it.kind, it.path_keys)).collect(),
        })
    }

    fn describe(&self, export: &Export) -> Result<Description, Vec<ConfigProblem>> {
        let Some(plugin) = &export.plugin else { return Ok(connector(export)?.description) };
        let plugin = self.get(plugin).map_err(problem)?;
        plugin.describe(&export.name, &export.config, export.limits).map_err(|error| problem(error.to_string()))
    }

    fn check_input(&self, export: &Export, fields: &[Field]) -> Result<(), String> {
        // A bad config has been reported already.
        connector(export).map_or(Ok(()), |connector| connector.check_input(fields))
    }
}

pub(crate) fn connector(export: &Export) -> Result<Connector, Vec<ConfigProblem>> {
    let unknown = || problem(format!("there is no built-in {} `{}`", export.kind.name(), export.name));
    arashi_connectors::find(export.kind, &export.name).ok_or_else(unknown)?.configure(&export.config)
}

fn problem(message: String) -> Vec<ConfigProblem> {
    vec![ConfigProblem { path: Vec::new(), message }]
}
