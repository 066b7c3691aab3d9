//! What one topology can use: its own plugins, the built-in spouts and sinks, and secrets.

use std::{
    collections::{BTreeMap, HashMap},
    env,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use arashi_connectors::{Authority, Connector, Grants};
use arashi_model::{ConfigProblem, Description, Fault, FaultKind, Field};
use arashi_outbound::HostGrant;
use arashi_plan::{Catalog, Entry, Export, Request};
use arashi_sandbox::{Allowance, DescribeError, MAX_COMPONENT_BYTES, Plugin, Reach, Sandbox};

use crate::masking::VARIABLE_PREFIX;

pub struct Plugins {
    sandbox: Sandbox,
    allowance: Arc<Allowance>,
    authority: Authority,
    /// The user's own may also be in the environment.
    secrets: BTreeMap<String, String>,
    /// A failure is kept, so that the planner reports it at its line, along with every other problem.
    by_name: HashMap<String, Result<Plugin, String>>,
    /// Why a plugin could not be described just now, through no fault of the topology's.
    unavailable: OnceLock<Fault>,
    has_virtual_time: bool,
}

impl Plugins {
    /// For the user's own topology, which has the rights of the process.
    pub fn new(sandbox: Sandbox) -> Self {
        Self {
            sandbox,
            allowance: Arc::default(),
            authority: Authority::User,
            secrets: BTreeMap::new(),
            by_name: HashMap::new(),
            unavailable: OnceLock::new(),
            has_virtual_time: false,
        }
    }

    /// For [`crate::Server::try_out`], with a test file's secrets.
    pub fn under_test(self, secrets: BTreeMap<String, String>) -> Self {
        Self { secrets, has_virtual_time: true, ..self }
    }

    pub(crate) fn of_tenant(
        sandbox: Sandbox,
        allowance: Arc<Allowance>,
        grants: Grants,
        secrets: BTreeMap<String, String>,
    ) -> Self {
        Self { allowance, authority: Authority::Tenant(Arc::new(grants)), secrets, ..Self::new(sandbox) }
    }

    /// Adds the component in a file, compiling it in this process, or the reason that there is none.
    pub fn load(&mut self, name: &str, component: Result<PathBuf, String>) {
        let plugin = component.and_then(|path| {
            let bytes = read_component(&path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
            self.sandbox.load(name, &bytes, &self.allowance).map_err(|error| error.to_string())
        });
        self.add(name, plugin);
    }

    pub(crate) fn add(&mut self, name: &str, plugin: Result<Plugin, String>) {
        self.by_name.insert(name.to_owned(), plugin);
    }

    pub(crate) fn get(&self, name: &str) -> Result<&Plugin, String> {
        let loaded = self.by_name.get(name).ok_or_else(|| format!("the plugin `{name}` is not loaded"))?;
        loaded.as_ref().map_err(String::clone)
    }

    pub(crate) fn connector(&self, export: &Export) -> Result<Connector, Vec<ConfigProblem>> {
        let unknown = || problem(format!("there is no built-in {} `{}`", export.kind.name(), export.name));
        let builtin = arashi_connectors::find(export.kind, &export.name).ok_or_else(unknown)?;
        builtin.configure(&export.config, &self.authority)
    }

    /// Opens what a plugin asks for. The error's kind says whether it is worth trying again.
    pub(crate) fn reach(&self, plugin: &str, requests: &[Request]) -> Result<Reach, Fault> {
        let hosts = requests.iter().filter_map(|request| match request {
            Request::Host(host) => host.parse().ok(),
            Request::Folder { .. } => None,
        });
        let mut reach =
            Reach::new(self.authority.hosts().of_plugin(plugin, hosts.collect()), self.authority.open_files());
        if self.has_virtual_time {
            reach.use_virtual_time();
        }
        for request in requests {
            if let Request::Folder { seen_at, path } = request {
                let cannot_open = |reason| Fault::fatal(format!("`plugins.{plugin}.folders`: {reason}"));
                reach.add_folder(seen_at, self.authority.open_folder(path).map_err(cannot_open)?)?;
            }
        }
        Ok(reach)
    }

    pub(crate) fn unavailable(&self) -> Option<&Fault> {
        self.unavailable.get()
    }
}

/// Stops one byte past the limit, which is enough for the sandbox to refuse it.
pub(crate) fn read_component(path: &Path) -> std::io::Result<Vec<u8>> {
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
        let Some(plugin) = &export.plugin else {
            let connector = self.connector(export)?;
            let refusals = connector.check_grants();
            return if refusals.is_empty() { Ok(connector.description) } else { Err(refusals) };
        };
        let plugin = self.get(plugin).map_err(problem)?;
        plugin.describe(&export.name, &export.config, export.limits, &self.allowance).map_err(|error| {
            if let DescribeError::Fault(fault @ Fault { kind: FaultKind::Unavailable, .. }) = &error {
                self.unavailable.get_or_init(|| fault.clone());
            }
            problem(error.to_string())
        })
    }

    fn check_input(&self, export: &Export, fields: &[Field]) -> Result<(), String> {
        // A bad config has been reported already.
        self.connector(export).map_or(Ok(()), |connector| connector.check_input(fields))
    }

    fn check_request(&self, request: &Request) -> Result<(), String> {
        match request {
            Request::Host(host) => {
                let wanted: HostGrant = host.parse().map_err(|advice| format!("this is not a host: {advice}"))?;
                self.authority.hosts().check_grant(&wanted)
            }
            Request::Folder { path, .. } => self.authority.real_folder(path).map(drop),
        }
    }

    fn secret(&self, name: &str) -> Result<String, String> {
        if let Some(value) = self.secrets.get(name) {
            return Ok(value.clone());
        } else if let Authority::Tenant(_) = self.authority {
            return Err(format!("give it one with `arashi secret set {name}`"));
        }
        let variable = format!("{VARIABLE_PREFIX}{}", name.to_ascii_uppercase().replace('-', "_"));
        env::var(&variable).map_err(|_| format!("set the environment variable {variable} to it, in UTF-8"))
    }
}

fn problem(message: String) -> Vec<ConfigProblem> {
    vec![ConfigProblem { path: Vec::new(), message }]
}
