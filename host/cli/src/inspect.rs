//! `arashi inspect`: what a plugin offers and what it asks of the host.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, anyhow};
use arashi_model::{Description, Features, Field, Kind, Limits};
use arashi_sandbox::{Allowance, Entry, MAX_COMPONENT_BYTES, Plugin};
use bytesize::ByteSize;
use clap::Args;
use serde::Serialize;
use serde_json::{Value, json};
use wasmparser::{Parser, Payload};

use crate::{
    arguments::assignment,
    exit::{Exit, Failure},
    load,
    table::paragraph,
    terminal,
};

#[derive(Args)]
#[command(after_help = "\
Examples:
  arashi inspect my-plugin
  arashi inspect my-plugin.wasm --json
  arashi inspect my-plugin --config 'split={\"min-length\": 3}'")]
pub struct Inspect {
    /// A plugin's source folder, or a .wasm file
    #[arg(default_value = ".")]
    plugin: PathBuf,

    /// Describe an export as it is under this config, instead of an empty one (repeatable)
    #[arg(long = "config", value_name = "EXPORT=JSON", value_parser = config)]
    configs: Vec<(String, Value)>,

    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    component: String,
    bytes: usize,
    sha256: String,
    imports: Vec<String>,
    exports: Vec<Export>,
}

#[derive(Serialize)]
struct Export {
    name: String,
    kind: Kind,
    /// Why it has no description, which is most often that it needs a config.
    problem: Option<String>,
    #[serde(flatten)]
    description: Option<Value>,
    #[serde(skip)]
    lines: Vec<String>,
}

fn config(text: &str) -> Result<(String, Value), String> {
    let expected = r#"expected an export's name, `=` and a JSON object, such as 'split={"min-length": 3}'"#;
    let (export, json) = assignment(text).map_err(|_| expected)?;
    let config = serde_json::from_str(&json).map_err(|error| format!("{expected} ({error})"))?;
    Ok((export, Value::Object(config)))
}

pub fn inspect(arguments: &Inspect) -> Result<Exit, Failure> {
    let shown = arguments.plugin.display();
    let component = load::component(&arguments.plugin).map_err(|reason| anyhow!(reason))?;
    let bytes = load::read(&component, MAX_COMPONENT_BYTES).map_err(Failure::Usage)?;
    let name = component.file_stem().unwrap_or_default().to_string_lossy();
    let plugin = load::sandbox()?.load(&name, &bytes, &Allowance::default());
    let plugin = plugin.with_context(|| format!("cannot inspect {shown}"))?;
    let names = Vec::from_iter(plugin.entries().iter().map(|entry| entry.name.as_str()));
    if let Some((unknown, _)) = arguments.configs.iter().find(|(name, _)| !names.contains(&name.as_str())) {
        return Err(Failure::usage(format!(
            "--config: {shown} has no export `{unknown}`; it has {}",
            names.join(", ")
        )));
    }

    let config = |entry: &Entry| arguments.configs.iter().rfind(|(name, _)| *name == entry.name).map(|(_, it)| it);
    let report = Report {
        component: component.to_string_lossy().into_owned(),
        bytes: bytes.len(),
        sha256: arashi_sandbox::hash(&bytes),
        imports: imports(&bytes).context("cannot read the component's imports")?,
        exports: plugin.entries().iter().map(|entry| Export::new(&plugin, entry, config(entry))).collect(),
    };
    match arguments.json {
        true => terminal::print_json(&json!(report).to_string())?,
        false => terminal::print(&report.lines())?,
    }
    let is_refused =
        |export: &Export| export.problem.is_some() && arguments.configs.iter().any(|it| it.0 == export.name);
    Ok(if report.exports.iter().any(is_refused) { Exit::BadUsage } else { Exit::Done })
}

/// Those of the outermost component. The ones inside it are given theirs by it.
fn imports(component: &[u8]) -> wasmparser::Result<Vec<String>> {
    let (mut names, mut depth) = (Vec::new(), 0);
    for payload in Parser::new(0).parse_all(component) {
        match payload? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentImportSection(imports) if depth == 1 => {
                for import in imports {
                    names.push(import?.name.full_name().into_owned());
                }
            }
            _ => {}
        }
    }
    names.sort();
    Ok(names)
}

impl Report {
    fn lines(&self) -> Vec<String> {
        let mut lines = vec![format!("{}, sha256 {}", ByteSize(self.bytes as u64), self.sha256)];
        for export in &self.exports {
            lines.extend([String::new(), format!("{} {}", export.kind.name(), export.name)]);
            lines.extend(export.lines.iter().map(|line| format!("  {line}")));
        }
        lines.extend([String::new(), "imports".to_owned()]);
        lines.extend(self.imports.iter().map(|name| format!("  {name}")));
        lines
    }
}

impl Export {
    fn new(plugin: &Plugin, Entry { name, kind }: &Entry, config: Option<&Value>) -> Self {
        let described = plugin.describe(name, config.unwrap_or(&Value::Null), Limits::default(), &Allowance::default());
        let (problem, description, lines) = match described {
            Ok(description) => (None, Some(as_json(&description)), as_lines(&description)),
            Err(error) => {
                let mut lines = Vec::from_iter(paragraph(&format!("problem   {error}")));
                lines.extend(
                    config.is_none().then(|| format!("          give it a config with --config '{name}={{...}}'")),
                );
                (Some(error.to_string()), None, lines)
            }
        };
        Self { name: name.clone(), kind: *kind, problem, description, lines }
    }
}

fn as_lines(description: &Description) -> Vec<String> {
    let Description { reads, streams, states, lookups, features, .. } = description;
    let mut lines = Vec::new();
    let mut add = |label: &str, text: String| lines.push(format!("{label:<10}{text}"));
    match reads {
        Some(fields) => add("reads", listed(fields)),
        None if description.kind != Kind::Spout => add("reads", "any fields".to_owned()),
        None => {}
    }
    key(description).inspect(|key| add("key", listed(key)));
    for stream in streams {
        add(
            "emits",
            format!("{} on {}{}", listed(&stream.fields), stream.name, if stream.direct { ", direct" } else { "" }),
        );
    }
    for state in states {
        let map = state.sub_key.map(|sub_key| format!("a map from {sub_key} to ")).unwrap_or_default();
        let expiry = state.expiry.map(|expiry| format!(", expiring after {}", humantime::format_duration(expiry)));
        add(
            "state",
            format!("{}: {map}{}, version {}{}", state.name, state.ty, state.version, expiry.unwrap_or_default()),
        );
    }
    for lookup in lookups {
        add("looks up", format!("{}: {} under the key {}", lookup.state, lookup.ty, listed(&lookup.key)));
    }
    if !feature_names(features).is_empty() {
        add("features", feature_names(features).join(", "));
    }
    lines
}

fn as_json(description: &Description) -> Value {
    let Description { reads, streams, states, lookups, features, .. } = description;
    let fields = |fields: &[Field]| {
        Value::from_iter(
            fields.iter().map(|it| json!({ "name": it.name, "type": it.ty.name(), "nullable": it.nullable })),
        )
    };
    let streams =
        streams.iter().map(|it| json!({ "name": it.name, "fields": fields(&it.fields), "direct": it.direct }));
    let states = states.iter().map(|it| {
        let (sub_key, expiry) = (it.sub_key.map(|ty| ty.name()), it.expiry.as_ref().map(Duration::as_secs_f64));
        json!({ "name": it.name, "type": it.ty.name(), "sub_key": sub_key, "version": it.version, "expiry_seconds": expiry })
    });
    let lookups = lookups.iter().map(|it| {
        json!({ "state": it.state, "key": Value::from_iter(it.key.iter().map(|ty| ty.name())), "type": it.ty.name() })
    });
    json!({
        "reads": reads.as_deref().map(fields),
        "key": key(description),
        "streams": Value::from_iter(streams),
        "states": Value::from_iter(states),
        "lookups": Value::from_iter(lookups),
        "features": feature_names(features),
    })
}

fn key(description: &Description) -> Option<Vec<&str>> {
    let reads = description.reads.as_ref()?;
    description.key.as_ref()?.iter().map(|&index| Some(reads.get(index)?.name.as_str())).collect()
}

/// As `wit/catalog.wit` spells them.
fn feature_names(features: &Features) -> Vec<&'static str> {
    let all = [
        (features.holds, "holds"),
        (features.timers, "timers"),
        (features.windows, "windows"),
        (features.tick_keys, "tick-keys"),
        (features.finish_keys, "finish-keys"),
        (features.hears_acks, "hears-acks"),
        (features.cannot_rewind, "cannot-rewind"),
        (features.combines, "combines"),
        (features.many_rows, "many-rows"),
    ];
    all.into_iter().filter(|(is_set, _)| *is_set).map(|(_, name)| name).collect()
}

fn listed(items: &[impl ToString]) -> String {
    format!("({})", Vec::from_iter(items.iter().map(ToString::to_string)).join(", "))
}
