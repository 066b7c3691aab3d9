//! A run's counters, from `GET /status` or from its summary.

use std::ops::Deref;

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Status(pub Value);

impl Status {
    #[track_caller]
    pub fn component(&self, name: &str) -> &Value {
        let found = self["components"].as_array().into_iter().flatten().find(|component| component["name"] == name);
        found.unwrap_or_else(|| panic!("there is no component `{name}` in {}", self.0))
    }

    /// One of a component's counters, such as `executed` or `dead_letters`.
    #[track_caller]
    pub fn count(&self, component: &str, counter: &str) -> u64 {
        let count = self.component(component)[counter].as_u64();
        count.unwrap_or_else(|| panic!("`{component}` has no counter `{counter}` in {}", self.0))
    }

    #[track_caller]
    pub fn counts<const N: usize>(&self, component: &str, counters: [&str; N]) -> [u64; N] {
        counters.map(|counter| self.count(component, counter))
    }

    #[track_caller]
    pub fn commits(&self) -> u64 {
        self["commits"].as_u64().unwrap_or_else(|| panic!("there is no count of commits in {}", self.0))
    }

    /// The nodes of a cluster that run it. The first is its owner.
    pub fn nodes(&self) -> Vec<String> {
        self["nodes"].as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
    }

    /// All that the topology is waiting for, as one text.
    pub fn waiting(&self) -> String {
        let reasons = self["waiting"].as_array().into_iter().flatten().filter_map(Value::as_str);
        reasons.collect::<Vec<_>>().join("\n")
    }
}

impl Deref for Status {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}
