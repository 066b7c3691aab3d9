//! A topology file as it was written, checked as far as that can be done without its plugins.

mod aggregator;
mod component;
mod config;
mod keys;
mod parallelism;
mod pipeline;
mod placeholders;
mod plugin;
mod reader;
mod schema;
mod step;
pub mod test_file;
mod tree;
mod window;

use std::path::{Path, PathBuf};

use arashi_model::{Guarantee, Settings};
use bytesize::ByteSize;
pub(crate) use component::{Component, EventTimeSpec, GroupingKind, InputSpec, Use};
pub(crate) use config::{Config, Secrets};
pub(crate) use pipeline::{Pipeline, QuerySpec, Source};
pub(crate) use placeholders::secret_placeholder;
pub(crate) use plugin::Plugin;
pub(crate) use reader::{Fields, Folders, MAX_FIELDS, MAX_NAME_BYTES, fits_a_name};
use reader::{Item, Mapping, Reader};
pub use schema::schema;
pub(crate) use step::{Action, Aggregator, Call, CallRole, JoinSpec, Reach, StateRead, StateSpec, StepSpec};
use tree::Yaml;

use crate::report::{At, Checked, Problems, Reported, Span};

pub const MAX_FILE_BYTES: usize = 1 << 20;
const VERSION: &str = "1";
/// In each of the sections that name things.
const MAX_SECTION_ENTRIES: usize = 256;
const MAX_PARTS: usize = 2048;

pub struct TopologyFile<'a> {
    /// As reports should show it.
    pub name: &'a str,
    pub bytes: &'a [u8],
    /// The folder that the file is in.
    pub folder: &'a Path,
    pub working_folder: &'a Path,
    /// The values of placeholders. The last one of a name counts.
    pub sets: &'a [(String, String)],
}

/// A `.wasm` file or a source folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PluginSource {
    pub name: String,
    pub path: PathBuf,
}

pub struct Document {
    pub(crate) file: String,
    pub(crate) text: String,
    pub(crate) folders: Folders,
    pub(crate) problems: Problems,
    pub(crate) topology: Checked<Topology>,
    plugins: Vec<PluginSource>,
}

impl Document {
    /// None if the file gives no valid name.
    pub fn name(&self) -> Option<&str> {
        Some(&self.topology.as_ref().ok()?.name.as_ref().ok()?.value)
    }

    /// What to load before [`crate::check`].
    pub fn plugins(&self) -> &[PluginSource] {
        &self.plugins
    }
}

pub(crate) struct Topology {
    pub name: Checked<At<String>>,
    pub guarantee: Option<At<Guarantee>>,
    /// All but the guarantee, which may depend on the graph.
    pub settings: Settings,
    pub plugins: Checked<Vec<Plugin>>,
    pub components: Vec<Component>,
    pub pipelines: Vec<Pipeline>,
    pub queries: Vec<QuerySpec>,
    /// Whether `event-time` is anywhere in the file.
    pub has_event_time: bool,
    /// False if a section could not be read, so that any name might have been in it.
    pub is_whole: bool,
}

/// Never fails: its problems are reported by [`crate::check`], together with the rest.
pub fn parse(file: &TopologyFile) -> Document {
    let mut problems = Problems::default();
    let folders = Folders { file: file.folder.to_owned(), working: file.working_folder.to_owned() };
    let text = decode(file.bytes, &mut problems);
    let topology = text.as_ref().map_err(Reported::from).and_then(|text| {
        let root = tree::parse(text, file.sets, &mut problems)?;
        Reader::new(&mut problems).topology(&root, &folders)
    });
    let plugins = topology.iter().flat_map(|topology| topology.plugins.iter().flatten());
    let plugins = plugins
        .filter_map(|Plugin { name, path, .. }| {
            Some(PluginSource { name: name.clone(), path: path.clone().ok()?.value })
        })
        .collect();
    Document { file: file.name.to_owned(), text: text.unwrap_or_default(), folders, problems, topology, plugins }
}

fn decode(bytes: &[u8], problems: &mut Problems) -> Checked<String> {
    if bytes.len() > MAX_FILE_BYTES {
        let message = format!("the file is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
        return Err(problems.add(Span::NOWHERE, message, "keep data in a file of its own, and read it with a spout"));
    }
    let text = str::from_utf8(bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
        problems.add(Span::NOWHERE, format!("line {line} is not UTF-8"), "save the file as UTF-8")
    })?;
    // YAML would take a NUL for the end of the file, and drop the rest.
    if text.contains('\0') {
        return Err(problems.add(Span::NOWHERE, "the file has a NUL byte, as UTF-16 does", "save the file as UTF-8"));
    }
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

impl Reader<'_> {
    fn topology(&mut self, root: &Yaml, folders: &Folders) -> Checked<Topology> {
        // The keys of another version are not ours to judge.
        if let Some(version) = root.entries().into_iter().flat_map(reader::items).find(|item| *item.key == "version")
            && self.scalar(version, VERSION)?.text != VERSION
        {
            return Err(self.mismatch(version, VERSION, "a later version of the format needs a later Arashi"));
        }
        if root.entries().is_none() {
            root.value.as_ref()?;
            let message = "this is not a topology";
            return Err(self.problems.add(root.span, message, "a topology is a mapping, with `name:` and `spouts:`"));
        }
        let top = self.mapping(Item { key: Span::START.of("topology"), yaml: root }, &keys::TOPOLOGY)?;
        let guarantees = Guarantee::ALL.map(|guarantee| (guarantee.name(), guarantee));
        let mut is_whole = true;
        let mut section = |reader: &mut Self, key| {
            let entries = top.optional(key, |item| reader.named(item, MAX_SECTION_ENTRIES));
            is_whole &= entries.is_ok();
            entries.ok().flatten().unwrap_or_default()
        };
        let [spouts, bolts, pipelines, queries] =
            ["spouts", "bolts", "pipelines", "queries"].map(|key| section(self, key));
        let mut components: Vec<_> = spouts.into_iter().map(|item| self.spout(item)).collect();
        components.extend(bolts.into_iter().map(|item| self.bolt(item)));
        let pipelines = pipelines.into_iter().map(|item| self.pipeline(item)).collect();
        let queries = queries.into_iter().map(|item| self.query(item)).collect();
        if self.parts > MAX_PARTS {
            let message = format!(
                "there are {} components, inputs, steps and aggregators, and the limit is {MAX_PARTS}",
                self.parts
            );
            return Err(self.problems.add(Span::NOWHERE, message, "split the work between topologies"));
        }
        Ok(Topology {
            name: top.required("name").and_then(|item| self.name(item)),
            guarantee: top.or("guarantee", None, |item| self.choice(item, &guarantees).map(Some)),
            settings: self.settings(&top),
            plugins: top.optional("plugins", |item| self.plugins(item, folders)).map(Option::unwrap_or_default),
            components,
            pipelines,
            queries,
            has_event_time: self.has_event_time,
            is_whole,
        })
    }

    fn settings(&mut self, top: &Mapping) -> Settings {
        let default = Settings::default();
        Settings {
            guarantee: default.guarantee,
            max_attempts: top
                .or("max-attempts", default.max_attempts, |item| Ok(self.count(item, keys::ATTEMPTS)? as u32)),
            timeout: top.or("timeout", default.timeout, |item| self.duration(item)),
            max_pending: top.or("max-pending", default.max_pending, |item| self.count(item, keys::PENDING)),
            commit_interval: top.or("commit-interval", default.commit_interval, |item| self.duration(item)),
            dead_letter_streak: top.or("dead-letter-streak", default.dead_letter_streak, |item| {
                Ok(self.count(item, keys::STREAK)? as u64)
            }),
            queue_bytes: top
                .or("queue-size", default.queue_bytes, |item| self.size(item, ByteSize::kib(1)..=ByteSize::gib(1))),
            state_cache_bytes: top.or("state-cache-size", default.state_cache_bytes, |item| {
                self.size(item, ByteSize::kib(64)..=ByteSize::tib(1))
            }),
        }
    }
}
