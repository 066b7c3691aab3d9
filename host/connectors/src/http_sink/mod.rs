//! The `http` sink, which sends batches of records to one URL.

mod batch;
mod patience;
mod sender;

use std::{sync::Arc, time::Duration};

use arashi_model::{Fault, Features, Operator, OperatorFactory, Task};
use arashi_outbound::{
    Hosts,
    http::{Headers, MAX_BODY_BYTES, MAX_TIMEOUT, Method, Target},
    tls_config,
};
use async_trait::async_trait;
use rustls::ClientConfig;

use self::sender::Sender;
use crate::{Config, Connector, config::text, format::OutputFormat};

const KEY_HEADER: &str = "idempotency-key";
const DEFAULT_BATCH_ROWS: usize = 500;
const MAX_BATCH_ROWS: usize = 100_000;
const DEFAULT_BODY_BYTES: usize = 1 << 20;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// The statuses that find fault with the body, and not with the sender or the moment.
const DEFAULT_REJECTIONS: [u16; 3] = [400, 413, 422];

struct Settings {
    hosts: Hosts,
    tls: Option<Arc<ClientConfig>>,
    method: Method,
    target: Target,
    headers: Headers,
    timeout: Duration,
    format: OutputFormat,
    batch_rows: usize,
    max_body_bytes: usize,
    rejections: Vec<u16>,
}

pub fn configure(config: &mut Config<'_>) -> Option<Connector> {
    let (target, format) = (target(config), OutputFormat::configure(config));
    let method = config.choice("method", &["POST", "PUT", "PATCH"].map(|name| (name, name))).unwrap_or("POST");
    let headers = headers(config, format);
    let batch_rows = config.count("batch-size", 1..=MAX_BATCH_ROWS);
    if !format.holds_many() && batch_rows.is_some_and(|rows| rows > 1) {
        config.problem(&["batch-size"], "records of this format would run together; remove `batch-size`");
    }
    let batch_rows = batch_rows.unwrap_or(if format.holds_many() { DEFAULT_BATCH_ROWS } else { 1 });
    let max_body_bytes = config.size("max-body-size", MAX_BODY_BYTES).unwrap_or(DEFAULT_BODY_BYTES);
    let timeout = config.duration("timeout").unwrap_or(DEFAULT_TIMEOUT);
    if timeout > MAX_TIMEOUT {
        config.problem(&["timeout"], format!("`timeout` may be at most {MAX_TIMEOUT:?}"));
    }
    let (rejections, tls) = (rejections(config), config.tls());
    let target = target?;
    if tls.is_some() && !target.is_https() {
        config.problem(&["tls"], "`tls` needs a `url` that starts with https://");
    }
    let settings = Settings {
        hosts: config.authority.hosts(),
        tls: tls.map(|options| tls_config(&options).map(Arc::new)).transpose().ok()?,
        method: Method::parse(method).ok()?,
        target,
        headers,
        timeout,
        format,
        batch_rows,
        max_body_bytes,
        rejections,
    };
    Some(Connector::sink(Some(format), Features { is_remote: true, ..Features::default() }, Sink(Arc::new(settings))))
}

// The problems below quote no value. Each is put at a part of one, so that it is shown even beside a secret.

fn target(config: &mut Config<'_>) -> Option<Target> {
    let url = config.required_text("url", "https://example.com/events")?;
    let target = Target::parse(url.trim()).map_err(|reason| config.problem(&["url", "syntax"], reason)).ok()?;
    config.host(&["url"], target.host(), target.port());
    Some(target)
}

fn headers(config: &mut Config<'_>, format: OutputFormat) -> Headers {
    let (mut headers, given) = (Headers::default(), config.get("headers"));
    if given.is_some_and(|given| !given.is_object()) {
        config.problem(&["headers"], "`headers` must map names to values, such as `{ Authorization: Bearer … }`");
    }
    for (name, value) in given.and_then(|given| given.as_object()).into_iter().flatten() {
        let added = match text(value) {
            _ if name.eq_ignore_ascii_case(KEY_HEADER) => {
                Err("each request gets an `Idempotency-Key` of its own".into())
            }
            Some(value) => headers.add(name, &value),
            None => Err("a header's value must be text".to_owned()),
        };
        added.unwrap_or_else(|reason| config.problem(&["headers", name, "syntax"], reason));
    }
    if headers.get("content-type").is_none() {
        let added = headers.add("content-type", format.content_type());
        added.unwrap_or_else(|reason| config.problem(&["headers"], reason));
    }
    headers
}

fn rejections(config: &mut Config<'_>) -> Vec<u16> {
    let Some(given) = config.texts("rejected-statuses") else { return DEFAULT_REJECTIONS.to_vec() };
    let is_about_a_record = |status: &u16| (400..500).contains(status) && ![401, 408, 429].contains(status);
    let statuses: Vec<_> = given.iter().filter_map(|status| status.parse().ok()).filter(is_about_a_record).collect();
    if statuses.len() < given.len() {
        let message = "`rejected-statuses` must list numbers from 400 to 499, apart from 401, 408 and 429";
        config.problem(&["rejected-statuses"], message);
    }
    statuses
}

struct Sink(Arc<Settings>);

#[async_trait]
impl OperatorFactory for Sink {
    async fn open(&self, task: &Task, _: Option<&[u8]>) -> Result<Box<dyn Operator>, Fault> {
        Ok(Box::new(Sender::new(self.0.clone(), task)?))
    }
}
