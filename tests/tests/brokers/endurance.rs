//! Numbered records through kills, rescales and restarts of the servers.

use arashi_tests::{
    Invocation, Scratch,
    services::{Kafka, Nats, Postgres},
};

use crate::assert_each_once;

const KILLS: usize = 20;

const KAFKA: &str = r#"
name: endurance
plugins: { faulty: "${plugins}/faulty" }
spouts:
  lines:
    use: kafka
    parallelism: ${tasks}
    config: { brokers: "${kafka}", topic: numbers, follow: "${follow}" }
  rows:
    use: kafka
    parallelism: ${tasks}
    config: { brokers: "${kafka}", topic: numbers, follow: "${follow}", format: jsonl, fields: { n: int } }
bolts:
  relay:
    use: faulty/misbehave
    parallelism: ${tasks}
    config: { when: never, action: panic }
    inputs: [{ from: lines }]
  out:
    use: kafka
    parallelism: ${tasks}
    config: { brokers: "${kafka}", topic: copies, format: lines }
    inputs: [{ from: relay }]
  table:
    use: postgres
    parallelism: ${tasks}
    config: { url: "${postgres}", password: "${password}", table: copies }
    inputs: [{ from: rows }]
"#;

const NATS: &str = r#"
name: endurance
spouts:
  lines: { use: nats, config: { servers: "${nats}", stream: numbers, follow: "${follow}" } }
bolts:
  out:
    use: nats
    parallelism: ${tasks}
    config: { servers: "${nats}", subject: copies, format: lines }
    inputs: [{ from: lines }]
"#;

/// Each round adds input and kills the run soon after its sink has begun on it. `disturb` comes in between.
fn kill_often(
    invocation: &Invocation,
    per_round: usize,
    write: impl Fn(std::ops::Range<usize>),
    disturb: impl Fn(usize),
) {
    let tasks = |round| [2, 3, 1, 2][round * 4 / (KILLS + 1)];
    for round in 0..KILLS {
        write(round * per_round..(round + 1) * per_round);
        let running = invocation.clone().set("tasks", tasks(round)).set("follow", true).listen().spawn();
        running.wait_for_count("out", "executed", 1);
        disturb(round);
        running.wait_for_count("out", "executed", fastrand::u64(1..per_round as u64));
        running.kill();
    }
    invocation.clone().set("tasks", tasks(KILLS)).set("follow", false).output().succeeds();
}

#[test]
#[ignore = "needs Kafka and PostgreSQL"]
fn a_million_records_reach_kafka_and_postgres_exactly_once() {
    const RECORDS: usize = 1_000_000;
    let (kafka, postgres, dir) = (Kafka::start(), Postgres::start(), Scratch::new());
    ["numbers", "copies"].into_iter().for_each(|topic| kafka.create_topic(topic, 4, &[]));
    postgres.sql("create table copies (n bigint)");
    let invocation = dir.run(KAFKA).durable().set("kafka", kafka.address());
    let invocation = invocation.set("postgres", postgres.url()).set("password", Postgres::PASSWORD);
    let write =
        |range: std::ops::Range<_>| kafka.write("numbers", range.map(|n| (n as i32 % 4, format!("{{\"n\":{n}}}"))));
    kill_often(&invocation, RECORDS / KILLS, write, |round| match round {
        7 => {
            kafka.crash();
            kafka.start_again();
        }
        13 => {
            postgres.crash();
            postgres.start_again();
        }
        _ => {}
    });
    let number = |value: &String| value["{\"n\":".len()..value.len() - 1].parse().unwrap();
    assert_each_once(kafka.values("copies").iter().map(number), RECORDS);
    let summary = postgres.sql("select concat_ws(' ', count(*), count(distinct n), min(n), max(n)) from copies");
    assert_eq!(summary.trim(), format!("{RECORDS} {RECORDS} 0 {}", RECORDS - 1));
}

#[test]
#[ignore = "needs nats-server"]
fn records_go_from_stream_to_stream_exactly_once() {
    const RECORDS: usize = 100_000;
    let (nats, dir) = (Nats::start(), Scratch::new());
    let config = async_nats::jetstream::stream::Config {
        duplicate_window: std::time::Duration::from_hours(1),
        ..Default::default()
    };
    ["numbers", "copies"].into_iter().for_each(|stream| nats.create_stream(stream, config.clone()));
    let write = |range: std::ops::Range<usize>| nats.write(range.map(|number| ("numbers", number.to_string())));
    kill_often(&dir.run(NATS).durable().set("nats", nats.address()), RECORDS / KILLS, write, |round| {
        if round == 7 {
            nats.stop();
            nats.start_again();
        }
    });
    assert_each_once(nats.values("copies").iter().map(|value| value.parse().unwrap()), RECORDS);
}
