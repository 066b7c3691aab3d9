//! B11 and B13: a sink whose server is down for longer than the tuple timeout.

use std::time::{Duration, Instant};

use arashi_tests::{
    Client, Server, Signal, Value, json,
    services::{Kafka, Nats},
};
use async_nats::jetstream::stream::Config;
use rdkafka::{
    mocking::{MockCluster, MockCoordinator},
    types::{RDKafkaApiKey, RDKafkaRespErr},
};

use crate::{assert_each_once, pipe, with};

const TIMEOUT: Duration = Duration::from_secs(1);
const BEFORE: usize = 100;
const LINES: usize = 20_000;
const LINE_BYTES: usize = 4000;

fn following(name: &str, path: &str, sink: (&str, Value)) -> String {
    let settings = json!({ "name": name, "timeout": format!("{TIMEOUT:?}"), "max-attempts": 1, "queue-size": "1MiB" });
    with(pipe(("file", json!({ "path": path, "follow": true })), sink), settings).to_string()
}

fn append(tenant: &Client, lines: std::ops::Range<usize>) {
    tenant.append("in", lines.map(|number| format!("{number:0LINE_BYTES$}\n")).collect::<String>());
}

fn ride_out(sink: (&str, Value), address: &str, stop: impl Fn(), start: impl Fn(), values: impl Fn() -> Vec<String>) {
    let server = Server::start_with(|serve| serve.args(["--grace", "1s"]));
    let tenant = server.tenant("acme", &["--allow-host", address]);
    append(&tenant, 0..BEFORE);
    tenant.write("other", "");
    tenant.deploy(&following("stuck", "in", sink)).output().succeeds();
    tenant.deploy(&following("other", "other", ("file", json!({ "path": "other.jsonl" })))).output().succeeds();
    tenant.wait_for_status("stuck", "the first rows", |status| status.count("out", "executed") == BEFORE as u64);

    stop();
    append(&tenant, BEFORE..LINES);
    let names_sink = |waiting: String| waiting.starts_with("out: ") && waiting.contains(address);
    tenant.wait_for_status("stuck", "the sink to be named", |status| names_sink(status.waiting()));
    let (down_since, mut others) = (Instant::now(), 0);
    while down_since.elapsed() < 3 * TIMEOUT {
        tenant.append("other", "line\n");
        others += 1;
        tenant.wait_until("the other topology", || tenant.rows("other.jsonl").len() == others);
    }
    let status = tenant.status("stuck");
    assert!(names_sink(status.waiting()) && status.counts("out", ["failed", "dead_letters"]) == [0, 0], "{status:?}");
    assert!(status.count("in", "emitted") < LINES as u64 / 2, "what waits must stay in the input: {status:?}");

    start();
    tenant.wait_for_status("stuck", "more rows", |status| status.count("out", "executed") > BEFORE as u64);
    stop();
    append(&tenant, LINES..LINES + BEFORE);
    tenant.wait_for_status("stuck", "the sink to be named again", |status| names_sink(status.waiting()));
    server.stop(Signal::TERM);
    start();
    server.start_again();
    tenant.wait_until("every row", || values().len() >= LINES + BEFORE);
    tenant.ok(["deactivate", "stuck", "--grace", "2m"]);
    assert_each_once(values().iter().map(|value| value.parse().unwrap()), LINES + BEFORE);
}

#[test]
#[ignore = "needs Kafka"]
fn kafka_is_waited_for() {
    let kafka = Kafka::start();
    kafka.create_topic("out", 2, &[]);
    let sink = json!({ "brokers": kafka.address(), "topic": "out", "format": "lines", "compression": "lz4" });
    ride_out(("kafka", sink), &kafka.address(), || kafka.crash(), || kafka.start_again(), || kafka.values("out"));
}

/// A real broker is lost at this step of a transaction only by chance.
#[test]
#[ignore = "takes 20 s"]
fn a_group_coordinator_that_is_lost_during_a_transaction_is_waited_for() {
    let (kafka, server) = (MockCluster::new(2).unwrap(), Server::start());
    kafka.create_topic("out", 1, 1).unwrap();
    kafka.partition_leader("out", 0, Some(1)).unwrap();
    let denial = RDKafkaRespErr::RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED;
    kafka.request_errors(RDKafkaApiKey::OffsetFetch, &[denial; 1000]);
    let brokers = kafka.bootstrap_servers();
    let tenant = server.tenant("acme", &Vec::from_iter(brokers.split(',').flat_map(|it| ["--allow-host", it])));
    tenant.write("in", "first\n");
    let sink = json!({ "brokers": brokers, "topic": "out", "format": "lines" });
    tenant.deploy(&following("stuck", "in", ("kafka", sink))).output().succeeds();
    let denied = tenant.wait_for_status("stuck", "the group's name", |status| status.waiting().contains("the group"));
    let id = denied.waiting().split('`').nth(1).unwrap().to_owned();
    kafka.coordinator(MockCoordinator::Transaction(id.clone()), 1).unwrap();
    kafka.coordinator(MockCoordinator::Group(id), 2).unwrap();
    kafka.clear_request_errors(RDKafkaApiKey::OffsetFetch);
    tenant.wait_for_status("stuck", "the first row", |status| status.count("out", "executed") == 1);

    kafka.broker_down(2).unwrap();
    tenant.append("in", "second\n");
    tenant.wait_for_status("stuck", "the sink to be named", |status| status.waiting().starts_with("out: Kafka at"));
    kafka.broker_up(2).unwrap();
    tenant.wait_for_status("stuck", "the second row", |status| status.count("out", "executed") == 2);
}

#[test]
#[ignore = "needs nats-server"]
fn nats_is_waited_for() {
    let nats = Nats::start();
    nats.create_stream("out", Config { duplicate_window: Duration::from_hours(1), ..Config::default() });
    let sink = json!({ "servers": nats.address(), "subject": "out", "format": "lines" });
    ride_out(("nats", sink), &nats.address(), || nats.stop(), || nats.start_again(), || nats.values("out"));
}
