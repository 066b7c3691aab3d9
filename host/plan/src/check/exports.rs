//! Finds what a `use:` means, and has it describe itself.

use std::sync::Arc;

use arashi_model::{ConfigProblem, Kind, Limits};
use indexmap::IndexMap;
use serde_json::Value as Json;

use super::{Planner, secrets::redacted};
use crate::{
    Catalog, Described, Entry, Export, Request,
    document::{Folders, Plugin, Use},
    report::{At, Checked, Problems, Reported},
};

pub struct Exports<'a> {
    catalog: &'a dyn Catalog,
    folders: &'a Folders,
    built_in: Vec<Entry>,
    plugins: Checked<IndexMap<String, Checked<Vec<Entry>>>>,
    requests: IndexMap<String, Arc<[Request]>>,
    /// Describing runs a plugin, and files repeat the same use.
    described: Vec<Described>,
}

impl<'a> Exports<'a> {
    pub fn new(
        plugins: &Checked<Vec<Plugin>>,
        folders: &'a Folders,
        catalog: &'a dyn Catalog,
        problems: &mut Problems,
    ) -> Self {
        let mut requests = IndexMap::new();
        for plugin in plugins.iter().flatten() {
            for request in &plugin.requests {
                if let Err(reason) = catalog.check_request(request) {
                    problems.add_plain(request.span, reason);
                }
            }
            requests.insert(plugin.name.clone(), plugin.requests.iter().map(|it| it.value.clone()).collect());
        }
        let mut entries = |Plugin { name, path, .. }: &Plugin| {
            let span = path.as_ref()?.span;
            let cannot_load =
                |reason| problems.add_plain(span, format!("the plugin `{name}` cannot be used: {reason}"));
            catalog.entries(Some(name)).map_err(cannot_load)
        };
        let plugins = plugins.as_ref().map_err(Reported::from);
        let plugins = plugins.map(|plugins| plugins.iter().map(|it| (it.name.clone(), entries(it))).collect());
        Self {
            catalog,
            folders,
            built_in: catalog.entries(None).unwrap_or_default(),
            plugins,
            requests,
            described: Vec::new(),
        }
    }

    pub fn catalog(&self) -> &'a dyn Catalog {
        self.catalog
    }

    /// `PLUGIN/name`, for a name that was given without its plugin.
    pub fn qualified(&self, name: &str) -> Option<String> {
        let has_it = |entries: &Checked<Vec<Entry>>| entries.iter().flatten().any(|entry| entry.name == name);
        let (plugin, _) = self.plugins.iter().flatten().find(|(_, entries)| has_it(entries))?;
        Some(format!("{plugin}/{name}"))
    }

    fn find(&self, written: &At<String>, kinds: &[Kind], problems: &mut Problems) -> Checked<(Option<String>, Entry)> {
        let (plugin, name, entries) = match written.split_once('/') {
            Some((plugin, name)) => (Some(plugin), name, self.entries(written.span.of(plugin), problems)?),
            None => (None, written.as_str(), &self.built_in[..]),
        };
        let fitting = || entries.iter().filter(|entry| kinds.contains(&entry.kind));
        if let Some(entry) = fitting().find(|entry| entry.name == name) {
            return Ok((plugin.map(str::to_owned), entry.clone()));
        }
        let wanted = kinds.iter().map(|kind| kind.name()).collect::<Vec<_>>().join(" or ");
        if let (None, Some(qualified)) = (plugin, self.qualified(name)) {
            let message = format!("there is no built-in {wanted} `{name}`");
            return Err(problems.add(written.span, message, format!("did you mean `{qualified}`?")));
        }
        if let Some(other) = entries.iter().find(|entry| entry.name == name) {
            let message = format!("`{written}` is no {wanted}, but {}", with_article(other.kind));
            return Err(problems.add(written.span, message, place_of(other.kind)));
        }
        let names = fitting().map(|entry| entry.name.as_str());
        Err(match plugin {
            Some(plugin) => {
                let message = format!("the plugin `{plugin}` has no {wanted} `{name}`");
                problems.unknown(written.span.of(name), message, "those that it has", names)
            }
            None if fitting().next().is_none() => {
                problems.add(written.span, format!("there is no built-in {wanted} `{name}`"), "write `PLUGIN/EXPORT`")
            }
            None => {
                let message = format!("there is no built-in {wanted} `{name}`");
                problems.unknown(written.span.of(name), message, "write `PLUGIN/EXPORT`, or one of these", names)
            }
        })
    }

    /// Describes an export under the first config that it accepts, or gives the fewest problems that any has.
    fn first_accepted(&mut self, export: Export, configs: Vec<Json>) -> Result<Described, Vec<ConfigProblem>> {
        let mut refusals = Vec::new();
        for config in configs {
            let export = Export { config, ..export.clone() };
            if let Some(known) = self.described.iter().find(|known| known.export == export) {
                return Ok(known.clone());
            }
            match self.catalog.describe(&export) {
                Ok(description) => {
                    let described = Described { export, description };
                    self.described.push(described.clone());
                    return Ok(described);
                }
                Err(problems) => refusals.push(problems),
            }
        }
        Err(refusals.into_iter().min_by_key(Vec::len).unwrap_or_default())
    }

    fn entries(&self, plugin: At<&str>, problems: &mut Problems) -> Checked<&[Entry]> {
        let plugins = self.plugins.as_ref()?;
        match plugins.get(plugin.value) {
            Some(entries) => Ok(entries.as_ref()?),
            None => {
                let message = format!("there is no plugin `{plugin}` under `plugins:`");
                Err(problems.unknown(plugin, message, "the plugins", plugins.keys().map(String::as_str)))
            }
        }
    }
}

fn with_article(kind: Kind) -> String {
    format!("{} {}", if kind == Kind::Aggregator { "an" } else { "a" }, kind.name())
}

fn place_of(kind: Kind) -> &'static str {
    match kind {
        Kind::Spout => "it belongs under `spouts:`",
        Kind::Bolt => "it belongs under `bolts:`, or in a step such as `each`",
        Kind::Sink => "it belongs under `bolts:`, where it can read a pipeline too",
        Kind::Aggregator => "it belongs in a step such as `aggregate`",
    }
}

impl Planner<'_> {
    pub(super) fn describe(&mut self, uses: &Use, kinds: &[Kind]) -> Checked<Described> {
        self.may_go_on()?;
        let (plugin, entry) = self.exports.find(&uses.name, kinds, self.problems)?;
        if let (None, Some(limits)) = (&plugin, uses.limits) {
            let message = format!("`{}` is built in, and `limits` are for plugins", uses.name);
            self.problems.add(limits.span, message, "remove `limits`");
        }
        let config = uses.config.as_ref()?;
        let limits = uses.limits.map(|limits| limits.value).unwrap_or_default();
        let limits = Limits { concurrency: uses.concurrency.map_or(1, |it| it.value), ..limits };
        let requests = plugin.as_ref().and_then(|name| self.exports.requests.get(name)).cloned().unwrap_or_default();
        let export = Export { plugin, name: entry.name, kind: entry.kind, config: Json::Null, limits, requests };
        let secrets = self.secrets(config, entry.path_keys)?;
        let readings = config.readings(entry.path_keys, self.exports.folders, &secrets)?;
        let described = self.exports.first_accepted(export, readings).map_err(|problems| {
            for problem in problems {
                let span = config.span_along(&problem.path);
                self.problems.add_plain(span, format!("`{}`: {}", uses.name, redacted(problem, config, &secrets)));
            }
            Reported
        })?;
        if let Some(concurrency) = uses.concurrency.filter(|concurrency| concurrency.value > 1) {
            self.check_concurrency(&described, concurrency.span);
        }
        self.budget.spend(described.description.reads.as_deref().unwrap_or_default(), 1);
        for stream in &described.description.streams {
            self.budget.spend(&stream.fields, 1);
            self.check_fields(&stream.fields, config.span)?;
        }
        self.states.note_lookups(uses.name.span, &described);
        Ok(described)
    }
}
