//! The `kafka` sink.

use std::process::Command;

use arashi_tests::{GUARANTEES, Scratch, Value, json, services::Kafka};
use rdkafka::{
    Message,
    message::Headers,
    producer::{BaseRecord, Producer},
};

use crate::{numbers, pipe, run, with};

fn writing(input: Value, topic: &str, more: Value) -> Value {
    let config = json!({ "brokers": Kafka::shared().address(), "topic": topic });
    pipe(("file", with(json!({ "path": "in" }), input)), ("kafka", with(config, more)))
}

#[test]
#[ignore = "needs Kafka"]
fn fields_become_keys_headers_timestamps_and_tombstones() {
    let (kafka, dir) = (Kafka::shared(), Scratch::new());
    kafka.create_topic("envelopes", 1, &[]);
    let rows = [
        json!({ "id": 7, "body": "one", "at": "2020-01-01T00:00:00Z", "extra": { "a": ["1", 2], "x\r\ny: z": null } }),
        json!({ "id": 8, "at": "2020-01-01T00:00:01Z" }),
        json!({ "body": "early", "at": "1969-01-01T00:00:00Z" }),
        json!({ "body": "", "at": "2020-01-01T00:00:02Z" }),
    ];
    dir.write("in", rows.map(|row| format!("{row}\n")).concat());
    let input =
        json!({ "format": "jsonl", "fields": { "id": "int?", "body": "text?", "at": "timestamp", "extra": "json?" } });
    let envelope = json!({ "format": "lines", "key": "id", "timestamp": "at", "headers": "extra" });
    run(&dir, &writing(input, "envelopes", envelope)).output().exits(3);
    let text = |bytes: Option<&[u8]>| bytes.map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    let records = kafka.read("envelopes", |record| {
        let headers: Vec<_> =
            record.headers().iter().flat_map(|all| all.iter()).map(|it| (it.key, text(it.value))).collect();
        json!([text(record.key()), text(record.payload()), record.timestamp().to_millis(), headers])
    });
    let expected = [
        json!(["7", "one", 1_577_836_800_000_i64, [["a", "1"], ["a", "2"], ["x\r\ny: z", null]]]),
        json!(["8", null, 1_577_836_801_000_i64, []]),
        json!([null, "", 1_577_836_802_000_i64, []]),
    ];
    assert_eq!(records, expected);
    assert_eq!(dir.dead_letters()[0]["values"]["body"], "early");
}

#[test]
#[ignore = "needs Kafka"]
fn a_key_goes_where_the_java_client_puts_it() {
    let (kafka, dir) = (Kafka::shared(), Scratch::new());
    kafka.create_topic("keyed", 7, &[]);
    let producer = kafka.producer(&[("partitioner", "murmur2")]);
    for key in numbers(0..50) {
        producer.send(BaseRecord::<_, ()>::to("keyed").key(&key)).map_err(|(error, _)| error).unwrap();
    }
    producer.flush(Kafka::PATIENCE).unwrap();
    dir.write("in", numbers(0..50).join("\n"));
    run(&dir, &writing(json!({}), "keyed", json!({ "key": "line" }))).output().succeeds();
    let places = kafka.read("keyed", |record| (record.key().unwrap().to_vec(), record.partition()));
    assert_eq!((places.len(), places.iter().collect::<std::collections::BTreeSet<_>>().len()), (100, 50));
}

#[test]
#[ignore = "needs Kafka"]
fn topologies_of_one_name_keep_apart_under_every_guarantee_and_codec() {
    let kafka = Kafka::shared();
    kafka.create_topic("namesakes", 1, &[]);
    for (round, codec) in (0..).zip(["none", "gzip", "snappy", "lz4", "zstd"]) {
        let dir = Scratch::new();
        dir.write("in", numbers(round * 500..(round + 1) * 500).join("\n"));
        let mut topology = writing(json!({}), "namesakes", json!({ "format": "lines", "compression": codec }));
        topology["guarantee"] = json!(GUARANTEES[(round as usize).min(2)]);
        run(&dir, &topology).durable().output().succeeds();
    }
    assert_eq!(kafka.values("namesakes"), numbers(0..2500));
}

/// B12.
#[test]
#[ignore = "needs Kafka"]
fn a_refused_record_is_a_dead_letter_alone() {
    let (kafka, dir) = (Kafka::shared(), Scratch::new());
    kafka.create_topic("narrow", 1, &[("max.message.bytes", "10000")]);
    let line = |number| match number {
        42 => "x".repeat(20_000),
        77 => "y".repeat(2 << 20),
        _ => number.to_string(),
    };
    dir.write("in", (0..100).map(|number| line(number) + "\n").collect::<String>());
    run(&dir, &writing(json!({}), "narrow", json!({ "format": "lines" }))).durable().output().exits(3);
    assert_eq!(kafka.values("narrow"), [numbers(0..42), numbers(43..77), numbers(78..100)].concat());
    let reasons = arashi_tests::sorted(dir.dead_letters().texts("reason"));
    assert!(reasons.len() == 2 && reasons[0].contains("`max-message-size`"), "{reasons:?}");
    assert!(reasons[1].starts_with("the broker refused it for `narrow`"), "{reasons:?}");
}

fn shell(dir: &Scratch, script: &str) {
    assert!(Command::new("sh").args(["-c", script]).current_dir(dir.path("")).status().unwrap().success());
}

/// The older copy of the data folder is what a crash just before Arashi's own commit would leave.
#[test]
#[ignore = "needs Kafka"]
fn a_refused_record_keeps_its_dead_letter_when_its_delivery_is_repeated() {
    let (kafka, dir) = (Kafka::shared(), Scratch::new());
    kafka.create_topic("repeated", 1, &[("max.message.bytes", "2000")]);
    let invocation = run(&dir, &writing(json!({}), "repeated", json!({ "format": "lines" }))).durable();
    dir.write("in", "");
    invocation.output().succeeds();
    shell(&dir, "cp -a data before");
    dir.append("in", "x".repeat(3000) + "\nshort\n");
    for _ in 0..2 {
        invocation.output().exits(3);
        assert_eq!((kafka.values("repeated"), dir.dead_letters().len()), (vec!["short".to_owned()], 1));
        shell(&dir, "rm -r data dead-letters.jsonl && cp -a before data");
    }
}

#[test]
#[ignore = "needs Kafka"]
fn the_rows_of_a_streak_arrive_once_its_cause_is_mended() {
    let (kafka, dir) = (Kafka::shared(), Scratch::new());
    kafka.create_topic("mended", 1, &[]);
    let width = |number| if (5..25).contains(&number) { 1100 } else { 0 };
    dir.write("in", (0..30).map(|number| format!("{number:0width$}\n", width = width(number))).collect::<String>());
    let run_with = |limit: &str| {
        let topology = writing(json!({}), "mended", json!({ "format": "lines", "max-message-size": limit }));
        run(&dir, &with(topology, json!({ "dead-letter-streak": 10 }))).durable().output()
    };
    run_with("1KiB").exits(1).says(&["10 tuples in a row failed", "`max-message-size`"]);
    run_with("2KiB").succeeds();
    crate::assert_each_once(kafka.values("mended").iter().map(|value| value.parse().unwrap()), 30);
}

#[test]
#[ignore = "needs Kafka"]
fn an_older_data_folder_loses_no_row_to_the_mark_of_a_newer() {
    let (kafka, dir) = (Kafka::shared(), Scratch::new());
    kafka.create_topic("rewound", 1, &[]);
    let invocation = run(&dir, &writing(json!({}), "rewound", json!({ "format": "lines" }))).durable();
    let add = |range| {
        dir.append("in", numbers(range).join("\n") + "\n");
        invocation.output().succeeds()
    };
    add(0..10);
    shell(&dir, "cp -a data older");
    add(10..20);
    add(20..30);
    shell(&dir, "rm -r data && mv older data");
    add(30..40).says(&["the data folder is older than the topic"]);
    assert_eq!(kafka.values("rewound"), [numbers(0..30), numbers(10..40)].concat());
}

#[test]
#[ignore = "needs Kafka"]
fn a_missing_topic_is_waited_for() {
    let (kafka, dir) = (Kafka::shared(), Scratch::new());
    dir.write("in", "a\n");
    let running = run(&dir, &writing(json!({}), "late", json!({}))).spawn();
    running.wait_for_log("Kafka has no topic `late`; create it");
    kafka.create_topic("late", 1, &[]);
    running.wait().succeeds();
    assert_eq!(kafka.values("late"), [r#"{"line":"a"}"#]);
}
