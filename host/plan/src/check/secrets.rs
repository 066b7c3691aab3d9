//! Looks up the secrets of a config, and keeps them out of what is said about it.

use arashi_model::ConfigProblem;

use super::Planner;
use crate::{
    document::{Config, Secrets, secret_placeholder},
    report::{Checked, all},
};

impl Planner<'_> {
    pub(super) fn secrets<'c>(&mut self, config: &'c Config, path_keys: &[&str]) -> Checked<Secrets<'c>> {
        let mut secrets = Secrets::new();
        all(config.secret_uses().into_iter().map(|used| {
            self.may_go_on()?;
            if path_keys.contains(&used.key) {
                let help = "paths are shown in logs and messages; use `${name}` and --set";
                return Err(self.problems.add(used.name.span, "a path cannot hold a secret", help));
            }
            let name = used.name.value;
            let missing = |help| self.problems.add(used.name.span, format!("the secret `{name}` has no value"), help);
            let value = self.exports.catalog().secret(name).map_err(missing)?;
            if !self.budget.allows_secret(value.len()) {
                let help = "use each long secret in fewer places";
                return Err(self.problems.add(config.span, "the secrets make the configs too large", help));
            }
            secrets.insert(name, value);
            Ok(())
        }))?;
        Ok(secrets)
    }
}

/// What may be shown of an export's complaint.
pub fn redacted(problem: ConfigProblem, config: &Config, secrets: &Secrets) -> String {
    // It might quote a part of the value, which no search would find.
    if config.is_secret_at(&problem.path) {
        return "it cannot take this value, which has a secret in it".to_owned();
    }
    let mut spellings = Vec::new();
    for (name, value) in secrets.iter().filter(|(_, value)| !value.is_empty()) {
        let unquoted = |quoted: String| quoted[1..quoted.len() - 1].to_owned();
        let in_json = unquoted(serde_json::Value::from(value.as_str()).to_string());
        spellings.extend([value.clone(), in_json, unquoted(format!("{value:?}"))].map(|spelling| (spelling, *name)));
    }
    // One secret may begin with another.
    spellings.sort_by_key(|(spelling, _)| usize::MAX - spelling.len());
    let (mut shown, mut rest) = (String::new(), problem.message.as_str());
    while let Some(next) = rest.chars().next() {
        let (text, length) = match spellings.iter().find(|(spelling, _)| rest.starts_with(spelling.as_str())) {
            Some((spelling, name)) => (secret_placeholder(name), spelling.len()),
            None => (next.to_string(), next.len_utf8()),
        };
        shown.push_str(&text);
        rest = &rest[length..];
    }
    shown
}
