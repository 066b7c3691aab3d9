//! Makes clients, and turns what the library reports of them into faults.

use std::{fmt::Display, net::SocketAddr, sync::Arc, time::Duration};

use arashi_model::{Fault, shorten};
use arashi_outbound::{ReachError, Slot};
use parking_lot::Mutex;
use rdkafka::{
    ClientConfig, ClientContext,
    config::RDKafkaLogLevel,
    consumer::{BaseConsumer, Consumer as _, ConsumerContext},
    error::{KafkaError, RDKafkaErrorCode as Code},
    producer::{BaseProducer, DeliveryResult, Producer as _, ProducerContext},
};
use tokio::sync::Notify;

use super::{cluster::Cluster, native};

/// How long any one request is waited for.
pub const PATIENCE: Duration = Duration::from_secs(15);

const MAX_BROKERS: usize = 256;
const MAX_REASON_BYTES: usize = 400;

pub type Consumer = BaseConsumer<Watch>;
pub type Producer = BaseProducer<Watch>;

/// What one client's threads have reported. Most of it comes in only while the client is polled.
pub struct Watch {
    cluster: Cluster,
    pub has_events: Arc<Notify>,
    /// One for each broker that it has connected to.
    slots: Mutex<Vec<((String, u16), Slot)>>,
    pub reports: Mutex<Reports>,
}

#[derive(Default)]
pub struct Reports {
    /// What makes further waiting pointless.
    verdict: Option<Fault>,
    is_all_down: bool,
    last_reason: Option<String>,
    /// How many records have been answered for, and the errors among those.
    pub answered: usize,
    pub errors: Vec<Code>,
}

pub fn consumer(cluster: &Cluster, settings: &mut ClientConfig) -> Result<Consumer, Fault> {
    settings.set("enable.auto.commit", "false").set("isolation.level", "read_committed");
    let mut consumer: Consumer = settings.create_with_context(Watch::new(cluster)).map_err(unusable)?;
    let has_events = consumer.context().has_events.clone();
    consumer.set_nonempty_callback(move || has_events.notify_one());
    native::connect(consumer.client(), &cluster.brokers)?;
    Ok(consumer)
}

pub fn producer(cluster: &Cluster, settings: &ClientConfig) -> Result<Producer, Fault> {
    let producer: Producer = settings.create_with_context(Watch::new(cluster)).map_err(unusable)?;
    native::connect(producer.client(), &cluster.brokers)?;
    Ok(producer)
}

fn unusable(error: KafkaError) -> Fault {
    Fault::fatal(match error {
        // Its other parts quote the value.
        KafkaError::ClientConfig(_, _, property, _) => format!("the Kafka client does not take its `{property}`"),
        other => format!("cannot make a Kafka client: {other}"),
    })
}

impl Watch {
    fn new(cluster: &Cluster) -> Self {
        let (has_events, slots, reports) = Default::default();
        Self { cluster: cluster.clone(), has_events, slots, reports }
    }

    /// The addresses at which a broker may be reached, be it one that was listed or one that the cluster names.
    pub(super) fn admit(&self, host: &str, port: u16) -> Vec<SocketAddr> {
        let admitted = match self.cluster.hosts.resolve_blocking(host, port) {
            Ok(addresses) => self.take_slot(host, port).map(|()| addresses),
            Err(ReachError::Refused(reason)) => {
                Err(Fault::fatal(format!("cannot use a broker of the cluster: {reason}")))
            }
            Err(_) => return Vec::new(),
        };
        admitted.unwrap_or_else(|fault| {
            self.reports.lock().verdict = Some(fault);
            self.has_events.notify_one();
            Vec::new()
        })
    }

    fn take_slot(&self, host: &str, port: u16) -> Result<(), Fault> {
        let (mut slots, broker) = (self.slots.lock(), (host.to_owned(), port));
        if slots.len() == MAX_BROKERS {
            return Err(Fault::unavailable(format!("the cluster has named {MAX_BROKERS} brokers, which is the limit")));
        }
        if !slots.iter().any(|(known, _)| *known == broker) {
            slots.push((broker, self.cluster.hosts.slot()?));
        }
        Ok(())
    }

    /// Fails once it is known that no request will be answered.
    pub fn check(&self) -> Result<(), Fault> {
        let reports = self.reports.lock();
        let is_hopeless = reports.verdict.is_some() || reports.is_all_down;
        drop(reports);
        if is_hopeless { Err(self.explain("connect", "no broker is up")) } else { Ok(()) }
    }

    /// `doing` completes "cannot ...".
    pub fn explain(&self, doing: &str, error: impl Display) -> Fault {
        let reports = self.reports.lock();
        reports.verdict.clone().unwrap_or_else(|| {
            let reason = reports.last_reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
            Fault::unavailable(format!("Kafka at {}: cannot {doing}: {error}{reason}", self.cluster.brokers))
        })
    }
}

impl ClientContext for Watch {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, line: &str) {
        if facility == "FAIL" {
            // A line begins with the name of the library's thread.
            let reason = line.strip_prefix("[thrd:").and_then(|it| it.split_once("]: ")).map_or(line, |it| it.1);
            self.reports.lock().last_reason = Some(shorten(reason.to_owned(), MAX_REASON_BYTES));
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let (mut reports, reason) = (self.reports.lock(), shorten(reason.to_owned(), MAX_REASON_BYTES));
        // A connection that breaks during the handshake is reported under the same two codes.
        let remedy = match error.rdkafka_error_code() {
            Some(Code::AllBrokersDown) => return reports.is_all_down = true,
            Some(Code::Authentication) if reason.contains("uthentication failed") || reason.contains("Unsupported") => {
                "check `sasl`"
            }
            Some(Code::SSL) if reason.contains("certificate") => "check `tls`",
            _ => return,
        };
        let message = format!("Kafka at {}: cannot log in; {remedy} ({reason})", self.cluster.brokers);
        reports.verdict.get_or_insert(self.cluster.acquaintance.denial(message));
    }
}

impl ConsumerContext for Watch {}

impl ProducerContext for Watch {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        let mut reports = self.reports.lock();
        reports.answered += 1;
        let code = result.as_ref().err().map(|(error, _)| error.rdkafka_error_code().unwrap_or(Code::Unknown));
        if let Some(code) = code.filter(|code| !reports.errors.contains(code)) {
            reports.errors.push(code);
        }
    }
}
