//! A loaded plugin, and what it says of itself.

use std::sync::Arc;

use arashi_model::{Charge, Description, Fault, Kind, Limits, shorten};
use serde_json::Value;

use crate::{
    Allowance, Export, Reach,
    allowance::MAX_ANSWER_TIME,
    check::{self, MAX_MESSAGE_BYTES},
    code::Code,
    imports::Surroundings,
    instance::Instance,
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
    code: Arc<Code>,
    /// For the code.
    charge: Arc<Charge>,
    entries: Arc<[Entry]>,
}

impl Plugin {
    pub(crate) fn new(name: &str, code: Arc<Code>, allowance: &Allowance) -> Result<Self, Fault> {
        let charge = code.charge(&allowance.memory)?;
        let entries = allowance.ask::<_, Fault>(async {
            let mut instance = bare_instance(name, &code, Limits::default(), allowance).await?;
            let entries = instance.function::<(), _>("catalog", "entries")?;
            check::entries(instance.call(entries, ()).await?).map_err(|violation| instance.blame(violation))
        })?;
        Ok(Self { name: name.into(), code, charge, entries: entries.into() })
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Asks a fresh instance what an export would do under `config`. Blocks until it answers.
    pub fn describe(
        &self,
        export: &str,
        config: &Value,
        limits: Limits,
        allowance: &Allowance,
    ) -> Result<Description, DescribeError> {
        let kind = self.entries.iter().find(|entry| entry.name == export).ok_or(DescribeError::NoSuchExport)?.kind;
        allowance.ask(async {
            let mut instance = bare_instance(&self.name, &self.code, limits, allowance).await?;
            kinds::probe(&mut instance, kind)?;
            let describe = instance.function("catalog", "describe")?;
            let answer: Result<catalog::Description, String> =
                instance.call(describe, (export.to_owned(), config_text(config))).await?;
            let described = answer.map_err(|problem| DescribeError::Config(shorten(problem, MAX_MESSAGE_BYTES)))?;
            Ok(check::description(kind, described).map_err(|violation| instance.blame(violation))?)
        })
    }

    /// `description` is what [`Plugin::describe`] gave for this export and config.
    pub fn export(
        &self,
        export: &str,
        config: &Value,
        description: Description,
        limits: Limits,
        reach: Reach,
    ) -> Export {
        Export {
            who: format!("`{}/{export}`", self.name),
            code: self.code.clone(),
            _charge: self.charge.clone(),
            name: export.to_owned(),
            config: config_text(config),
            description: Arc::new(description),
            limits,
            reach: Arc::new(reach),
        }
    }
}

fn config_text(config: &Value) -> String {
    if config.is_null() { "{}".to_owned() } else { config.to_string() }
}

async fn bare_instance(name: &str, code: &Code, limits: Limits, allowance: &Allowance) -> Result<Instance, Fault> {
    let surroundings = Surroundings::bare(name, allowance.memory.clone());
    Instance::new(code, IT.to_owned(), limits, MAX_ANSWER_TIME, surroundings).await
}
