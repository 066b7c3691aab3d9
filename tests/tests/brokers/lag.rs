//! A spout's lag, while a sink that is down holds it up.

use arashi_tests::{
    Server, Value, json,
    services::{Kafka, Nats, free_port},
};

use crate::{pipe, with};

fn grows_while_held_up(spout: (&str, Value), address: &str, write: impl Fn(Vec<String>)) {
    const RECORDS: usize = 200;
    let (server, closed) = (Server::start(), format!("127.0.0.1:{}", free_port()));
    let tenant = server.tenant("acme", &["--allow-host", address, "--allow-host", &closed]);
    let topology = pipe(spout, ("http", json!({ "url": format!("http://{closed}/") })));
    let topology = with(topology, json!({ "guarantee": "at-least-once", "queue-size": "1MiB" }));
    tenant.deploy(&topology.to_string()).output().succeeds();
    for round in 1..=2 {
        write(vec!["x".repeat(100_000); RECORDS]);
        tenant.wait_until("the lag to be what was not emitted", || {
            let unread = round * RECORDS as u64 - tenant.status("pipe").count("in", "emitted");
            let metrics = tenant.get("/v1/topologies/pipe/metrics").json();
            unread > 0 && metrics["activity"]["lag_records"] == unread
        });
    }
}

#[test]
#[ignore = "needs Kafka"]
fn kafka_lag_grows() {
    let kafka = Kafka::shared();
    kafka.create_topic("lagging", 2, &[]);
    let spout = ("kafka", json!({ "brokers": kafka.address(), "topic": "lagging" }));
    grows_while_held_up(spout, &kafka.address(), |values| kafka.write("lagging", (0..2).cycle().zip(values)));
}

#[test]
#[ignore = "needs nats-server"]
fn nats_lag_grows() {
    let nats = Nats::start();
    nats.create_stream("s", Default::default());
    let spout = ("nats", json!({ "servers": nats.address(), "stream": "s" }));
    grows_while_held_up(spout, &nats.address(), |values| nats.write(values.into_iter().map(|value| ("s", value))));
}
