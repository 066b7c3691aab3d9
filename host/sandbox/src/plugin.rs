//! A loaded plugin, and what it says of itself.

use std::{panic::resume_unwind, sync::Arc, thread};

use arashi_model::{Description, Fault, Kind, Limits, shorten};
use serde_json::Value;

use crate::{
    Export,
    check::{self, MAX_MESSAGE_BYTES},
    imports::Surroundings,
    instance::{Code, Instance},
    kinds,
    wit::catalog,
};

/// Whoever asks the catalog a question names the plugin when reporting the answer.
const IT: &str = "it";

/// One spout, bolt, aggregator or sink that a plugin offers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub name: String,
    pub kind: Kind,
}

#[derive(Debug, thiserror::Error)]
pub enum DescribeError {
    #[error("the plugin has no such export")]
    NoSuchExport,
    /// What the plugin finds wrong with the config, in its own words.
    #[error("{0}")]
    Config(String),
    #[error(transparent)]
    Fault(#[from] Fault),
}

#[derive(Clone)]
pub struct Plugin {
    name: Arc<str>,
    code: Code,
    entries: Arc<[Entry]>,
}

impl Plugin {
    pub(crate) fn new(name: &str, code: Code) -> Result<Self, Fault> {
        let entries = block_on::<_, Fault>(async {
            let mut instance = Instance::new(&code, IT.to_owned(), Limits::default(), Surroundings::bare(name)).await?;
            let entries = instance.function::<(), _>("catalog", "entries")?;
            check::entries(instance.call(entries, ()).await?).map_err(|violation| instance.blame(violation))
        })?;
        Ok(Self { name: name.into(), code, entries: entries.into() })
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Asks a fresh instance what an export would do under `config`. Blocks until it answers.
    pub fn describe(&self, export: &str, config: &Value, limits: Limits) -> Result<Description, DescribeError> {
        let kind = self.entries.iter().find(|entry| entry.name == export).ok_or(DescribeError::NoSuchExport)?.kind;
        block_on(async {
            let mut instance = Instance::new(&self.code, IT.to_owned(), limits, Surroundings::bare(&self.name)).await?;
            kinds::probe(&mut instance, kind)?;
            let describe = instance.function("catalog", "describe")?;
            let answer: Result<catalog::Description, String> =
                instance.call(describe, (export.to_owned(), config_text(config))).await?;
            let described = answer.map_err(|problem| DescribeError::Config(shorten(problem, MAX_MESSAGE_BYTES)))?;
            Ok(check::description(kind, described).map_err(|violation| instance.blame(violation))?)
        })
    }

    /// `description` is what [`Plugin::describe`] gave for this export and config.
    pub fn export(&self, export: &str, config: &Value, description: Description, limits: Limits) -> Export {
        Export {
            who: format!("`{}/{export}`", self.name),
            code: self.code.clone(),
            name: export.to_owned(),
            config: config_text(config),
            description: Arc::new(description),
            limits,
        }
    }
}

fn config_text(config: &Value) -> String {
    if config.is_null() { "{}".to_owned() } else { config.to_string() }
}

/// Runs on a thread of its own, so that the caller may be inside a runtime or have none.
fn block_on<T: Send, E: Send + From<Fault>>(work: impl Future<Output = Result<T, E>> + Send) -> Result<T, E> {
    let cannot_start = |error| Fault::unavailable(format!("cannot start a thread for the plugin: {error}"));
    let run =
        || tokio::runtime::Builder::new_current_thread().enable_time().build().map_err(cannot_start)?.block_on(work);
    thread::scope(|scope| {
        let thread = thread::Builder::new().spawn_scoped(scope, run).map_err(cannot_start)?;
        thread.join().unwrap_or_else(|panic| resume_unwind(panic))
    })
}
