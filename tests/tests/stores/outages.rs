//! A sink whose server is down, or hangs.

use std::{
    net::TcpListener,
    time::{Duration, Instant},
};

use arashi_tests::{
    services::{Postgres, Redis},
    *,
};

use crate::numbered;

const ROWS: i64 = 400_000;

fn topology(guarantee: &str, sink: &str, config: &str) -> String {
    format!(
        "name: copy
guarantee: {guarantee}
timeout: 500ms
queue-size: 256KiB
max-pending: 20000
spouts:
  in: {{ use: file, config: {{ path: in.jsonl, format: jsonl, follow: true, fields: {{ n: int }} }} }}
bolts:
  out: {{ use: {sink}, inputs: [{{ from: in }}], config: {{ {config} }} }}
  spare: {{ use: file, inputs: [{{ from: in }}], config: {{ path: spare.jsonl }} }}"
    )
}

fn postgres_config(postgres: &Postgres) -> String {
    format!("url: '{}', password: {}, table: numbers", postgres.url(), Postgres::PASSWORD)
}

/// Deploys it, and waits until its first row is delivered.
fn deploy(server: &Server, yaml: &str) -> Client {
    let client = server.tenant("shop", &["--allow-host", "127.0.0.1"]);
    client.write("in.jsonl", numbered(0..1));
    client.deploy(yaml).output().succeeds();
    client.wait_for_status("copy", "the first row", |status| status.count("out", "executed") == 1);
    client
}

fn ride_out(yaml: &str, names: &str, stop: impl Fn(), start: impl Fn()) {
    let server = Server::start();
    let client = deploy(&server, yaml);
    let other = "name: other\nspouts: { in: { use: http } }\nbolts: { out: { use: discard, inputs: [{ from: in }] } }";
    client.deploy(other).output().succeeds();
    stop();
    client.append("in.jsonl", numbered(1..ROWS));
    client.wait_for_status("copy", "the wait", |status| status.waiting().contains(names));
    assert!(client.ok(["status", "copy"]).contains(names));

    let began = Instant::now();
    client.wait_until("six tuple timeouts to pass", || {
        assert_eq!(client.post("/v1/topologies/other/spouts/in", "a line").status, 200);
        let (read, usage) = (client.status("copy").count("in", "emitted"), client.get("/v1/tenant").json());
        assert!(client.status("copy").waiting().contains(names), "the wait is shown throughout");
        let memory = usage["usage"]["memory_bytes"].as_u64().unwrap();
        assert!(read < ROWS as u64 * 3 / 4 && memory < 16 << 20, "it has read {read} rows, into {memory} bytes");
        began.elapsed() > Duration::from_secs(3)
    });
    start();
    let is_done = |status: &Status| ["out", "spare"].iter().all(|sink| status.count(sink, "executed") >= ROWS as u64);
    let status = client.wait_for_status("copy", "every row", is_done);
    assert_eq!((status.count("out", "dead_letters"), status.count("in", "replayed")), (0, 0));
    assert_eq!(status.waiting(), "");
    assert!(client.rows("spare.jsonl").ints("n").into_iter().eq(0..ROWS));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_may_be_down_for_longer_than_the_tuple_timeout() {
    let postgres = Postgres::start();
    for guarantee in ["exactly-once", "at-least-once"] {
        postgres.sql("DROP TABLE IF EXISTS numbers; CREATE TABLE numbers (n bigint)");
        let yaml = topology(guarantee, "postgres", &postgres_config(&postgres));
        ride_out(&yaml, "out: PostgreSQL at 127.0.0.1", || postgres.stop(), || postgres.start_again());
        assert_eq!(postgres.sql("SELECT count(*), count(DISTINCT n) FROM numbers"), format!("{ROWS}|{ROWS}"));
    }
}

#[test]
#[ignore = "needs Redis"]
fn redis_may_be_down_for_longer_than_the_tuple_timeout() {
    let redis = Redis::start();
    let yaml =
        topology("exactly-once", "redis", &format!("url: '{}', password: {}, key: n", redis.url(), Redis::PASSWORD));
    ride_out(&yaml, "out: Redis at 127.0.0.1", || redis.stop(), || redis.start_again());
    assert_eq!(redis.command(&["DBSIZE"]), ROWS);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_call_that_hangs_holds_up_no_stop_and_its_rows_come_again() {
    let (postgres, server) = (Postgres::start(), Server::start_with(|serve| serve.args(["--grace", "200ms"])));
    postgres.sql("CREATE TABLE numbers (n bigint)");
    // Far longer than any test waits.
    let yaml = topology("exactly-once", "postgres", &(postgres_config(&postgres) + ", timeout: 1h"));
    let client = deploy(&server, &yaml);
    type Act<'a> = &'a dyn Fn();
    let stops: [(Act, Act); 3] = [
        (&|| drop(server.stop(Signal::TERM)), &|| server.start_again()),
        (&|| drop(client.ok(["kill", "copy", "--grace", "200ms"])), &|| drop(client.deploy(&yaml).output().succeeds())),
        (&|| drop(client.deploy(&yaml.replace("1h", "2h")).args(["--grace", "200ms"]).output().succeeds()), &|| ()),
    ];
    for (round, (stop, start)) in (1..).zip(stops) {
        let mut session = postgres.session();
        session.sql("BEGIN; SELECT FROM arashi_marks FOR UPDATE");
        client.append("in.jsonl", numbered(round..round + 1));
        client.wait_until("the call to hang", || postgres.count("pg_stat_activity WHERE wait_event_type = 'Lock'") > 0);
        stop();
        drop(session);
        start();
        client.wait_until("the row", || postgres.count("numbers") > round as u64);
    }
    assert_eq!(postgres.sql("SELECT array_agg(n ORDER BY n) FROM numbers"), "{0,1,2,3}");
}

#[test]
fn a_server_that_never_answers_is_given_up_on_and_holds_up_no_exit() {
    let (silent, dir) = (TcpListener::bind("127.0.0.1:0").unwrap(), Scratch::new());
    let address = silent.local_addr().unwrap();
    dir.write("in.jsonl", numbered(0..1));
    for (sink, config) in [("postgres", "table: numbers"), ("redis", "key: n")] {
        let yaml = topology("exactly-once", sink, &format!("url: '{sink}://me@{address}', timeout: 200ms, {config}"));
        let running = dir.run(&yaml).args(["--grace", "100ms"]).spawn();
        running.wait_for_log(&format!("at {address}: no answer within the `timeout` of 200ms"));
        assert_eq!(running.stop(Signal::TERM).summary().count("out", "executed"), 0);
    }
}
