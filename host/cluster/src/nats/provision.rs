//! Makes the vault's streams for a new cluster, and checks those of one that exists.

use arashi_model::Fault;
use async_nats::Client;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Options,
    api::{self, NAME_IN_USE, NO_STREAM, NOT_CLUSTERED, NOT_FOR_ACCOUNT, Refusal},
};
use crate::{
    Seal,
    vault::stream::{Append, Patient},
};

const FORMAT: u32 = 1;
const STAMP: &str = "stamp";
const STAMP_PREFIX: &str = "arashi cluster, format ";
const SAFE_REPLICAS: usize = 3;

pub const RECORDS: &str = "records";
pub const LOGS: &str = "logs";
pub const BLOBS: &str = "blobs";

#[derive(Deserialize)]
struct Info {
    config: Value,
    state: Contents,
}

#[derive(Deserialize)]
struct Contents {
    messages: u64,
}

pub struct Provision<'a> {
    pub client: &'a Client,
    pub options: &'a Options,
}

impl Provision<'_> {
    /// Gives the least number of replicas that any has, and what is unsafe about them.
    pub async fn streams(&self) -> Result<(usize, Vec<String>), Fault> {
        // It is made last, so a cluster that has it has had them all.
        if self.info(RECORDS).await?.is_none() {
            let has_data = self.create(LOGS).await? | self.create(BLOBS).await?;
            if has_data && self.info(RECORDS).await?.is_none() {
                return Err(self.missing(RECORDS));
            }
            self.create(RECORDS).await?;
        }
        let (mut replicas, mut warnings) = (usize::MAX, Vec::new());
        for kind in [RECORDS, LOGS, BLOBS] {
            let Info { config, .. } = self.info(kind).await?.ok_or_else(|| self.missing(kind))?;
            self.check(kind, &config)?;
            replicas = replicas.min(config["num_replicas"].as_u64().unwrap_or(1) as usize);
            if config["persist_mode"] == "async" {
                let name = self.name(kind);
                warnings
                    .push(format!("the stream {name} acknowledges writes before they are on disk (`persist_mode`)"));
            }
        }
        if replicas < SAFE_REPLICAS {
            warnings.push(format!(
                "the cluster's streams have {replicas} of the {SAFE_REPLICAS} replicas that are needed to outlive \
                 the loss of a NATS server"
            ));
        }
        Ok((replicas, warnings))
    }

    pub fn name(&self, kind: &str) -> String {
        super::stream_name(&self.options.namespace, kind)
    }

    fn config(&self, kind: &str) -> Value {
        let namespace = &self.options.namespace;
        let (subjects, kept) = match kind {
            RECORDS => (&["records.>", "fences.*", STAMP][..], 1),
            LOGS => (&["logs.*"][..], -1),
            _ => (&["blobs.>", "pages.>"][..], 1),
        };
        let mut config = json!({
            "name": self.name(kind),
            "subjects": subjects.iter().map(|subject| format!("{namespace}.vault.{subject}")).collect::<Vec<_>>(),
            "storage": "file",
            "retention": "limits",
            // A stream that is full must refuse writes, and never drop what it has.
            "discard": "new",
            "max_age": 0,
            "max_msgs_per_subject": kept,
            "allow_direct": true,
        });
        if kind == RECORDS {
            let (from, to) = (format!("{namespace}.vault.records.>"), format!("{namespace}.changed.>"));
            config["republish"] = json!({"src": from, "dest": to, "headers_only": true});
            config["allow_msg_ttl"] = true.into();
        }
        config
    }

    /// Refuses settings under which it would lose messages.
    fn check(&self, kind: &str, found: &Value) -> Result<(), Fault> {
        let (wanted, name) = (self.config(kind), self.name(kind));
        let settings = ["storage", "retention", "discard", "max_age", "max_msgs_per_subject"];
        settings.into_iter().find(|&setting| found[setting] != wanted[setting]).map_or(Ok(()), |setting| {
            let (found, wanted) = (&found[setting], &wanted[setting]);
            Err(Fault::fatal(format!(
                "the stream {name} in NATS has `{setting}` {found}, and can lose data unless that is {wanted}; \
                 change it, or use another namespace if the stream is not this cluster's"
            )))
        })
    }

    async fn info(&self, kind: &str) -> Result<Option<Info>, Fault> {
        let subject = format!("$JS.API.STREAM.INFO.{}", self.name(kind));
        match api::ask(self.client, subject, api::json(&json!({}))).await? {
            Ok(info) => Ok(Some(info)),
            Err(refusal) if refusal.code == NO_STREAM => Ok(None),
            Err(refusal) => Err(self.explain(refusal, "look up", kind)),
        }
    }

    /// Says whether it was there already, with messages.
    async fn create(&self, kind: &str) -> Result<bool, Fault> {
        let (subject, mut config) = (format!("$JS.API.STREAM.CREATE.{}", self.name(kind)), self.config(kind));
        // Counting the servers that are up would settle for too few replicas for good.
        config["num_replicas"] = self.options.replicas.unwrap_or(SAFE_REPLICAS).into();
        if self.options.replicas.is_none() && self.client.server_info().cluster.is_none() {
            config["num_replicas"] = 1.into();
        }
        loop {
            match api::ask::<Info>(self.client, subject.clone(), api::json(&config)).await? {
                Ok(info) => return Ok(info.state.messages > 0),
                Err(Refusal { code: NAME_IN_USE, .. }) => {
                    return Ok(self.info(kind).await?.is_some_and(|info| info.state.messages > 0));
                }
                Err(Refusal { code: NOT_CLUSTERED, .. })
                    if self.options.replicas.is_none() && config["num_replicas"] != 1 =>
                {
                    config["num_replicas"] = 1.into();
                }
                Err(refusal) => return Err(self.explain(refusal, "make", kind)),
            }
        }
    }

    fn explain(&self, refusal: Refusal, verb: &str, kind: &str) -> Fault {
        match refusal.code {
            NOT_FOR_ACCOUNT => Fault::fatal("this login's account in NATS does not have JetStream; enable it there"),
            NOT_CLUSTERED => Fault::fatal("this NATS server is not part of a cluster, so it can keep only one replica"),
            _ => refusal.into_fault(&format!("{verb} the stream {}", self.name(kind))),
        }
    }

    /// A new one would make the cluster look empty.
    fn missing(&self, kind: &str) -> Fault {
        Fault::fatal(format!(
            "the stream {} is missing from NATS, though the cluster's others are there; \
             restore NATS's data, or start a new cluster in another namespace",
            self.name(kind)
        ))
    }
}

/// The first node stamps the cluster with its format and a trace of its key. All others must agree.
pub async fn check_stamp(records: &Patient, seal: &Seal) -> Result<(), Fault> {
    let trace: String = seal.derive("key check").iter().map(|byte| format!("{byte:02x}")).collect();
    let found = match records.last(STAMP).await? {
        Some(found) => found,
        None => {
            let payload = format!("{STAMP_PREFIX}{FORMAT}\n{trace}\n").into();
            records.append(Append { subject: STAMP.to_owned(), payload, after: Some(0), lifetime: None }).await?;
            records.last(STAMP).await?.ok_or_else(|| Fault::unavailable("NATS has not stored the cluster's stamp"))?
        }
    };
    let text = String::from_utf8_lossy(&found.payload);
    let mut lines = text.lines();
    match lines.next().and_then(|line| line.strip_prefix(STAMP_PREFIX)?.parse().ok()) {
        Some(FORMAT) if lines.next() == Some(&trace) => Ok(()),
        Some(FORMAT) => Err(Fault::fatal(
            "the cluster key is not this cluster's; give every node the same, or use another namespace for a new cluster",
        )),
        Some(newer) if newer > FORMAT => Err(Fault::fatal(format!(
            "the cluster has format {newer}, which is newer than format {FORMAT} of this version; use a newer arashi"
        ))),
        _ => Err(Fault::fatal("the cluster's stamp in NATS names no format version; restore NATS's data")),
    }
}
