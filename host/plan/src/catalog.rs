//! What the planner needs to know about plugins and built-ins, and cannot find out for itself.

use std::{path::PathBuf, sync::Arc};

use arashi_model::{ConfigProblem, Description, Field, Kind, Limits, step::Plugin};

pub trait Catalog {
    /// The exports of a plugin or, with none, the built-in spouts and sinks.
    /// The error says why the plugin could not be built or loaded.
    fn entries(&self, plugin: Option<&str>) -> Result<Vec<Entry>, String>;

    fn describe(&self, export: &Export) -> Result<Description, Vec<ConfigProblem>>;

    /// Whether a built-in sink can write tuples with these fields.
    fn check_input(&self, export: &Export, fields: &[Field]) -> Result<(), String>;

    /// Whether a plugin may have what it asks for. The error says what to grant.
    fn check_request(&self, request: &Request) -> Result<(), String>;

    /// The value of `${secret:name}`. The error says how to give it one.
    fn secret(&self, name: &str) -> Result<String, String>;
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub name: String,
    pub kind: Kind,
    /// The keys of its config that hold a path, or a list of paths.
    pub path_keys: &'static [&'static str],
}

/// Something outside the sandbox that a topology asks for on a plugin's behalf.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    /// As it was written.
    Host(String),
    /// To be read, and never written.
    Folder { seen_at: String, path: PathBuf },
}

/// One use of a plugin's export, or of a built-in.
#[derive(Clone, PartialEq)]
pub struct Export {
    pub plugin: Option<String>,
    pub name: String,
    pub kind: Kind,
    /// An object, whose paths are absolute and whose secrets are filled: it must never be shown or stored.
    pub config: serde_json::Value,
    pub limits: Limits,
    /// Those of its plugin.
    pub requests: Arc<[Request]>,
}

/// As `use:` spells it.
impl std::fmt::Display for Export {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.plugin {
            Some(plugin) => write!(f, "{plugin}/{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

/// Leaves out the config.
impl std::fmt::Debug for Export {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Described {
    pub export: Export,
    /// Just as the catalog gave it.
    pub description: Description,
}

impl Described {
    pub(crate) fn with_picks(&self, picks: Vec<Option<usize>>) -> Plugin<Self> {
        let description = Box::new(self.description.clone());
        Plugin { export: self.clone(), name: self.export.name.clone(), description, picks }
    }
}
