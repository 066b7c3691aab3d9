//! The config that all connectors to other hosts share.

use arashi_outbound::{TlsOptions, tls_config};
use serde_json::Value;

use crate::{Config, config::show};

impl Config<'_> {
    /// Notes a host that is named `at` this place, so that a deploy is refused unless it is granted.
    pub fn host(&mut self, at: &[&str], host: &str, port: u16) {
        if let Err(message) = self.authority.hosts().check(host, port) {
            // It is about a part of the value, so it is shown even where another part is a secret.
            let path = at.iter().chain(&["host"]).map(|&step| step.to_owned()).collect();
            self.refusals.push(arashi_model::ConfigProblem { path, message });
        }
    }

    /// `tls: true`, or `tls: { ca, certificate, key }` with any of them as PEM text. `None` if it is absent or false.
    pub fn tls(&mut self) -> Option<TlsOptions> {
        let mut options = TlsOptions::default();
        let given = match self.get("tls")? {
            Value::Object(given) => given,
            _ => {
                let expected = "`true`, `false`, or a mapping of `ca`, `certificate` and `key`";
                // A key that was pasted here must not be shown.
                let value = self.get("tls").and_then(crate::config::text).and_then(|text| text.parse::<bool>().ok());
                if value.is_none() {
                    self.problem(&["tls"], format!("`tls` must be {expected}"));
                }
                return value?.then_some(options);
            }
        };
        for (name, value) in given {
            let option = match name.as_str() {
                "ca" => &mut options.ca,
                "certificate" => &mut options.certificate,
                "key" => &mut options.key,
                _ => {
                    self.problem(
                        &["tls", name],
                        format!("`tls` has no `{name}`; it takes `ca`, `certificate` and `key`"),
                    );
                    continue;
                }
            };
            match value {
                Value::String(pem) => *option = Some(pem.clone()),
                _ => self.problem(&["tls", name], format!("`{name}` must be PEM text, but is {}", show(value))),
            }
        }
        if let Err(message) = tls_config(&options) {
            self.problem(&["tls"], message);
        }
        Some(options)
    }
}
