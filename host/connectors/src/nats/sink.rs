//! The `nats` sink. A row's series and number are its message's id, by which the stream drops a repeat.

use std::{error::Error, sync::Arc, time::Duration};

use arashi_model::{Call, Effects, Event, Fault, Features, Level, Operator, OperatorFactory, Task, micros};
use async_nats::{
    HeaderMap, HeaderName, HeaderValue,
    header::NATS_MESSAGE_ID,
    jetstream::{
        self, ErrorCode,
        context::{PublishError, PublishErrorKind},
        message::PublishMessage,
    },
};
use async_trait::async_trait;
use bytes::Bytes;
use humantime::format_duration;
use serde::{Deserialize, Serialize};

use super::{
    MAX_SUBJECT_BYTES, is_subject, is_token,
    servers::{Connection, Servers},
};
use crate::{
    Config, Connector,
    broker::{Envelope, Message, Packer, Parcel},
    position,
};

/// Fewer than the crate lets wait for their acks.
const MAX_IN_FLIGHT: usize = 4096;
const DEFAULT_MIN_WINDOW: Duration = Duration::from_secs(60);

pub fn configure(config: &mut Config<'_>) -> Option<Connector> {
    let servers = Servers::configure(config);
    let subject = config.require("subject", "results").and_then(|_| {
        let expected = "a subject such as `orders.paid`, with no wildcards or spaces";
        config.scalar("subject", expected, |it| (is_subject(it) && !it.starts_with('$')).then(|| it.to_owned()))
    });
    let envelope = Envelope::configure(config, "subject-suffix");
    for name in envelope.header_names() {
        let own_id = is_id(name).then(|| "each message gets an id of Arashi's own".to_owned());
        if let Some(reason) = own_id.or(check_header_name(name).err()) {
            config.problem(&["headers", name], reason);
        }
    }
    let has_suffix = config.get("subject-suffix").is_some();
    let min_window = config.duration("min-duplicate-window").unwrap_or(DEFAULT_MIN_WINDOW);
    let sink = Sink { servers: servers?, subject: subject?, has_suffix, envelope: envelope.clone(), min_window };
    let features = Features { is_remote: true, ..Features::default() };
    Some(Connector::sink(None, features, Factory(Arc::new(sink))).checking(move |fields| envelope.check(fields)))
}

struct Sink {
    servers: Servers,
    subject: String,
    has_suffix: bool,
    envelope: Envelope,
    min_window: Duration,
}

impl Sink {
    /// Gives the stream's duplicate window too.
    async fn connect(&self, task: &Task) -> Result<(Connection, Duration), Fault> {
        let connection = self.servers.connect(task).await?;
        let subject = if self.has_suffix { format!("{}.*", self.subject) } else { self.subject.clone() };
        let doing = format!("find a stream that takes `{subject}`");
        let name =
            connection.jetstream.stream_by_subject(subject).await.map_err(|it| connection.explain(&doing, it))?;
        let stream = connection.jetstream.get_stream(&name).await.map_err(|it| connection.explain(&doing, it))?;
        let window = stream.cached_info().config.duplicate_window;
        if window < self.min_window {
            return Err(Fault::fatal(format!(
                "the stream `{name}` drops repeats for only {}, and `min-duplicate-window` is {}; \
                 lengthen the stream's duplicate window, or lower that",
                format_duration(window),
                format_duration(self.min_window)
            )));
        }
        Ok((connection, window))
    }

    /// A message's subject and headers. No value can name another subject, or give the server an order.
    fn address(&self, message: &Message, bytes: &[u8]) -> Result<(String, HeaderMap), String> {
        let text = |range: &Option<std::ops::Range<usize>>| str::from_utf8(&bytes[range.clone().unwrap_or(0..0)]).ok();
        let subject = match text(&message.key).filter(|it| is_token(it) && it.len() <= MAX_SUBJECT_BYTES) {
            _ if !self.has_suffix => self.subject.clone(),
            Some(token) => format!("{}.{token}", self.subject),
            None => return Err("its `subject-suffix` must be a short text with no spaces, `.`, `*` or `>`".to_owned()),
        };
        let mut headers = HeaderMap::new();
        for (name, value) in message.headers.iter().filter(|(name, _)| !is_id(name)) {
            let checked = check_header_name(name)?;
            let value = text(value).and_then(|value| value.parse::<HeaderValue>().ok());
            headers.append(checked, value.ok_or_else(|| format!("its header `{name}` must be one line of text"))?);
        }
        Ok((subject, headers))
    }
}

fn is_id(name: &str) -> bool {
    name.eq_ignore_ascii_case("Nats-Msg-Id")
}

fn check_header_name(name: &str) -> Result<HeaderName, String> {
    let is_reserved = name.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("nats-"));
    name.parse().ok().filter(|_| !name.is_empty() && !is_reserved).ok_or_else(|| {
        let name = arashi_model::shorten(name.to_owned(), 60);
        format!("{name:?} cannot be a header: a name is ASCII with no spaces or `:`, and does not begin with `Nats-`")
    })
}

/// Stored, so its fields are fixed.
#[derive(Serialize, Deserialize)]
struct Position {
    /// What is delivered after a commit is delivered after this time.
    flushed_at: i64,
}

struct Factory(Arc<Sink>);

#[async_trait]
impl OperatorFactory for Factory {
    async fn open(&self, task: &Task, position: Option<&[u8]>) -> Result<Box<dyn Operator>, Fault> {
        let (sink, packer) = (self.0.clone(), Packer::new(&self.0.envelope, task)?);
        let inherited_since = position.map(position::decode::<Position>).transpose()?.map(|it| it.flushed_at);
        let connection = Some(sink.connect(task).await?);
        Ok(Box::new(Publisher { sink, task: task.clone(), packer, connection, inherited_since, failed_since: None }))
    }
}

struct Publisher {
    sink: Arc<Sink>,
    task: Task,
    packer: Packer,
    connection: Option<(Connection, Duration)>,
    /// The earliest that the rows which come next may have been published: by the last run, or by a call that failed.
    inherited_since: Option<i64>,
    failed_since: Option<i64>,
}

#[async_trait]
impl Operator for Publisher {
    async fn call(&mut self, call: Call<'_>) -> Result<Effects, Fault> {
        let Event::Deliver { tuples, series, first } = call.event else { return Ok(Effects::consumed(call.items())) };
        let (connection, window) = match self.connection.take().filter(|(connection, _)| connection.is_up()) {
            Some(connected) => connected,
            None => self.sink.connect(&self.task).await?,
        };
        let inherited_since = self.inherited_since.take().filter(|_| call.has_stable_numbers);
        let since = *self.failed_since.get_or_insert(inherited_since.unwrap_or(call.now));
        let parcel =
            self.packer.pack(&tuples, MAX_IN_FLIGHT, |message, bytes| self.sink.address(message, bytes).map(drop));
        let effects = self.publish(&connection, parcel, series, first).await?;
        if call.now.saturating_sub(since) > micros(window) {
            let warning = format!(
                "a delivery was interrupted for longer than the stream's duplicate window of {}, so some of its rows \
                 may be there twice",
                format_duration(window)
            );
            self.task.log.write(Level::Warn, self.task.index, &warning);
        }
        (self.connection, self.failed_since) = (Some((connection, window)), None);
        Ok(effects)
    }

    async fn flush(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        let flushed_at = self.failed_since.unwrap_or_else(|| self.task.clock.now());
        self.inherited_since = None;
        Ok(Some(position::encode(&Position { flushed_at })))
    }
}

impl Publisher {
    async fn publish(
        &self,
        connection: &Connection,
        parcel: Parcel,
        series: &str,
        first: u64,
    ) -> Result<Effects, Fault> {
        let Parcel { bytes, messages, mut effects, charge: _charge } = parcel;
        let (bytes, mut acks) = (Bytes::from(bytes), Vec::with_capacity(messages.len()));
        let mut on_error = |row: usize, error: PublishError| {
            if !is_refusal(&error) {
                return Err(connection.explain(&format!("publish to `{}`", self.sink.subject), error));
            }
            effects.failures.push((row as u32, Fault::invalid(format!("the server refused it: {error}"))));
            Ok(())
        };
        for message in &messages {
            let (subject, mut headers) = self.sink.address(message, &bytes).map_err(Fault::invalid)?;
            headers.insert(NATS_MESSAGE_ID, format!("{series}/{}", first + message.row as u64));
            let payload = message.value.clone().map(|range| bytes.slice(range)).unwrap_or_default();
            match connection
                .jetstream
                .send_publish(subject, PublishMessage::build().headers(headers).payload(payload))
                .await
            {
                Ok(ack) => acks.push((message.row, ack)),
                Err(error) => on_error(message.row, error)?,
            }
        }
        for (row, ack) in acks {
            ack.await.map(drop).or_else(|error| on_error(row, error))?;
        }
        effects.failures.sort_by_key(|(row, _)| *row);
        Ok(effects)
    }
}

/// Whether it is the message's own fault.
fn is_refusal(error: &PublishError) -> bool {
    let code = error.source().and_then(|source| source.downcast_ref()).map(jetstream::Error::error_code);
    error.kind() == PublishErrorKind::MaxPayloadExceeded
        || matches!(code, Some(ErrorCode::STREAM_MESSAGE_EXCEEDS_MAXIMUM | ErrorCode::STREAM_HEADER_EXCEEDS_MAXIMUM))
}
