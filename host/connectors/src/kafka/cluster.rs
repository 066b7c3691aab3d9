//! How to reach a cluster: the config that the spout and the sink share.

use arashi_model::Task;
use arashi_outbound::{Hosts, TlsOptions, split_host_port};
use rdkafka::{ClientConfig, config::RDKafkaLogLevel};
use serde_json::Value;

use crate::{Authority, Config, broker::Acquaintance, config::text};

const DEFAULT_PORT: u16 = 9092;
const MAX_BROKERS: usize = 16;
const MAX_NAME_BYTES: usize = 249;
const MECHANISMS: [&str; 3] = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"];

#[derive(Clone)]
pub struct Cluster {
    /// `HOST:PORT`, with commas between them.
    pub brokers: String,
    pub hosts: Hosts,
    pub acquaintance: Acquaintance,
    tenant: Option<String>,
    tls: Option<TlsOptions>,
    /// The mechanism, the user and the password.
    sasl: Option<[String; 3]>,
}

impl Cluster {
    pub fn configure(config: &mut Config<'_>) -> Option<Self> {
        let (brokers, tls, sasl) = (read_brokers(config), config.tls(), read_sasl(config));
        let tenant = match config.authority {
            Authority::User => None,
            Authority::Tenant(grants) => Some(grants.tenant.clone()),
        };
        let (hosts, acquaintance) = (config.authority.hosts(), Acquaintance::default());
        Some(Self { brokers: brokers?, hosts, acquaintance, tenant, tls, sasl })
    }

    /// What a component is called on the cluster.
    pub fn name(&self, task: &Task) -> String {
        let parts = [Some("arashi"), self.tenant.as_deref(), Some(&task.topology), Some(&task.component)];
        parts.into_iter().flatten().collect::<Vec<_>>().join(".")
    }

    /// Without the brokers, which are added once the client is held to the grants.
    pub fn settings(&self, task: &Task) -> ClientConfig {
        let mut settings = ClientConfig::new();
        let protocol = match (&self.sasl, &self.tls) {
            (None, None) => "plaintext",
            (None, Some(_)) => "ssl",
            (Some(_), None) => "sasl_plaintext",
            (Some(_), Some(_)) => "sasl_ssl",
        };
        settings
            .set_log_level(RDKafkaLogLevel::Info)
            .set("client.id", self.name(task))
            .set("security.protocol", protocol)
            .set("allow.auto.create.topics", "false")
            .set("enable.metrics.push", "false")
            .set("reconnect.backoff.max.ms", "2000")
            .set("socket.keepalive.enable", "true")
            .set("socket.nagle.disable", "true")
            .set("socket.timeout.ms", "15000");
        if let Some([mechanism, user, password]) = &self.sasl {
            settings.set("sasl.mechanism", mechanism).set("sasl.username", user).set("sasl.password", password);
        }
        if let Some(TlsOptions { ca, certificate, key }) = &self.tls {
            let pems = [("ssl.ca.pem", ca), ("ssl.certificate.pem", certificate), ("ssl.key.pem", key)];
            for (property, pem) in pems {
                pem.as_ref().map(|pem| settings.set(property, pem.trim_start_matches('\u{feff}')));
            }
            if ca.is_none() {
                settings.set("ssl.ca.location", "probe");
            }
        }
        settings
    }
}

/// Whether Kafka takes it as the name of a topic. Groups and transactional ids are held to the same.
pub fn is_name(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    (1..=MAX_NAME_BYTES).contains(&name.len()) && name.bytes().all(is_plain) && !matches!(name, "." | "..")
}

pub fn read_name(config: &mut Config<'_>, key: &'static str) -> Option<String> {
    let expected = format!("a name of up to {MAX_NAME_BYTES} letters, digits, `.`, `_` and `-`");
    config.scalar(key, &expected, |name| is_name(name).then(|| name.to_owned()))
}

fn read_brokers(config: &mut Config<'_>) -> Option<String> {
    config.require("brokers", "localhost:9092")?;
    let listed = config.texts("brokers")?.join(",");
    let brokers: Option<Vec<_>> = listed.split(',').map(|it| split_host_port(it.trim(), DEFAULT_PORT)).collect();
    let Some(brokers) = brokers.filter(|brokers| brokers.len() <= MAX_BROKERS) else {
        // What was given is not shown, since a URL may have a password in it.
        let message = format!(
            "`brokers` must have 1 to {MAX_BROKERS} of `HOST:PORT`, with no scheme or user; use `tls` and `sasl` for those"
        );
        config.problem(&["brokers"], message);
        return None;
    };
    brokers.iter().for_each(|(host, port)| config.host(&["brokers"], host, *port));
    let spell = |(host, port): (String, u16)| match host.contains(':') {
        true => format!("[{host}]:{port}"),
        false => format!("{host}:{port}"),
    };
    Some(brokers.into_iter().map(spell).collect::<Vec<_>>().join(","))
}

fn read_sasl(config: &mut Config<'_>) -> Option<[String; 3]> {
    let given = config.get("sasl")?;
    let part = |key| given.get(key).and_then(text).filter(|text| !text.is_empty() && !text.contains('\0'));
    let (Value::Object(keys), [Some(mechanism), Some(user), Some(password)]) =
        (given, ["mechanism", "user", "password"].map(part))
    else {
        let example = "{ mechanism: scram-sha-512, user: app, password: \"${secret:kafka}\" }";
        config.problem(&["sasl"], format!("`sasl` needs `mechanism`, `user` and `password`, such as `{example}`"));
        return None;
    };
    if keys.len() > 3 {
        config.problem(&["sasl"], "`sasl` takes only `mechanism`, `user` and `password`");
    }
    let mechanism = mechanism.to_ascii_uppercase();
    if !MECHANISMS.contains(&mechanism.as_str()) {
        config.problem(&["sasl", "mechanism"], "`mechanism` must be `plain`, `scram-sha-256` or `scram-sha-512`");
    }
    Some([mechanism, user, password])
}
