//! The `kafka` spout.

use arashi_tests::{Scratch, Server, Signal, Value, json, services::Kafka, sorted};
use rdkafka::{
    Message,
    message::{Header, OwnedHeaders},
    producer::{BaseProducer, BaseRecord, Producer},
};

use crate::{numbers, pipe, run, with};

fn reading(topic: &str, more: Value) -> Value {
    let config = json!({ "brokers": Kafka::shared().address(), "topic": topic, "follow": false });
    pipe(("kafka", with(config, more)), ("stdout", json!({})))
}

fn write(topic: &str, partitions: u32, range: std::ops::Range<u32>) {
    Kafka::shared().write(topic, range.map(|number| ((number % partitions) as i32, number.to_string())));
}

fn send(producer: &BaseProducer, record: BaseRecord<'_, [u8], str>) {
    producer.send(record).map_err(|(error, _)| error).unwrap();
    producer.flush(Kafka::PATIENCE).unwrap();
}

#[test]
#[ignore = "needs Kafka"]
fn keys_headers_and_nulls_become_fields() {
    let (kafka, dir) = (Kafka::shared(), Scratch::new());
    kafka.create_topic("parts", 1, &[]);
    let (producer, record) = (kafka.producer(&[]), || BaseRecord::to("parts").timestamp(1_700_000_000_123));
    let headers = |all: &[(&str, Option<&[u8]>)]| {
        all.iter().fold(OwnedHeaders::new(), |all, &(key, value)| all.insert(Header { key, value }))
    };
    let repeated = headers(&[("trace", Some(b"1")), ("none", None), ("trace", Some(b"2"))]);
    send(&producer, record().key(&b"k"[..]).payload("a\nb").headers(repeated));
    send(&producer, record().key(&b"gone"[..]));
    send(&producer, record().key(&b"\xff"[..]).payload("odd key"));
    send(&producer, record().payload("odd header").headers(headers(&[("raw", Some(b"\xff"))])));
    send(&producer, record().payload("last"));
    let metadata = json!(["key", "topic", "partition", "offset", "timestamp", "headers", "header:trace"]);
    let ended = run(&dir, &reading("parts", json!({ "metadata": metadata, "tombstones": true }))).output().exits(3);
    let row = |line: Value, key: Value, offset: u32, headers: Value, trace: Value| {
        let place =
            json!({ "topic": "parts", "partition": 0, "offset": offset, "timestamp": "2023-11-14T22:13:20.123Z" });
        with(place, json!({ "line": line, "key": key, "headers": headers, "trace": trace }))
    };
    let first = |line| row(json!(line), json!("k"), 0, json!({ "trace": ["1", "2"], "none": null }), json!("2"));
    let plain = |line, key, offset| row(line, key, offset, json!({}), json!(null));
    let expected = [first("a"), first("b"), plain(json!(null), json!("gone"), 1), plain(json!("last"), json!(null), 4)];
    assert_eq!(ended.rows()[..], expected);
    let reasons = dir.dead_letters().texts("reason");
    assert!(reasons.len() == 2 && reasons[0].contains("`key-bytes`") && reasons[1].contains("`raw`"), "{reasons:?}");
}

/// B28 and B31.
#[test]
#[ignore = "needs Kafka"]
fn a_bad_record_is_a_dead_letter_alone() {
    let (kafka, dir) = (Kafka::shared(), Scratch::new());
    kafka.create_topic("odd", 2, &[]);
    let value = |id| match id {
        10 => json!({ "id": id, "price": null }),
        20 => json!({ "id": id }),
        30 => json!({ "id": id, "price": "dear" }),
        40 => json!({ "id": id, "price": 1.5, "note": "x".repeat(900_000) }),
        _ => json!({ "id": id, "price": 1.5 }),
    };
    kafka.write("odd", (0..100).map(|id| (1, value(id).to_string())));
    let format = json!({ "format": "jsonl", "fields": { "id": "int", "price": "float" }, "max-record-size": "1KiB" });
    let ended = run(&dir, &reading("odd", with(format, json!({ "prefetch": "1MiB" })))).output().exits(3);
    assert_eq!(ended.rows().ints("id"), (0..100).filter(|id| ![10, 20, 30, 40].contains(id)).collect::<Vec<_>>());
    let letters = dir.dead_letters();
    assert_eq!(letters.len(), 4);
    for (letter, (offset, named)) in
        letters.iter().zip([(10, "price"), (20, "price"), (30, "price"), (40, "max-record-size")])
    {
        assert_eq!(letter["origin"]["partition"], "odd/1");
        assert_eq!(letter["origin"]["place"].as_str().unwrap().split(',').next().unwrap(), format!("offset {offset}"));
        assert!(letter["reason"].as_str().unwrap().contains(named), "{letter}");
    }
}

#[test]
#[ignore = "needs Kafka"]
fn only_committed_records_are_read_and_the_group_ends_with_no_lag() {
    let (kafka, dir) = (Kafka::shared(), Scratch::new());
    kafka.create_topic("txn", 1, &[]);
    let producer = kafka.producer(&[("transactional.id", "txn")]);
    producer.init_transactions(Kafka::PATIENCE).unwrap();
    let transact = |value, is_committed| {
        producer.begin_transaction().unwrap();
        send(&producer, BaseRecord::to("txn").payload(value));
        let end = if is_committed { Producer::commit_transaction } else { Producer::abort_transaction };
        end(&producer, Kafka::PATIENCE).unwrap();
    };
    let running = run(&dir, &reading("txn", json!({ "follow": true, "group": "txn" }))).durable().spawn();
    [("a", true), ("b", false), ("c", true), ("d", false)].into_iter().for_each(|(value, ok)| transact(value, ok));
    running.wait_until("the group to pass the last marker", || kafka.group_offsets("txn", "txn") == [Some(8)]);
    assert_eq!(running.stop(Signal::TERM).succeeds().rows().texts("line"), ["a", "c"]);

    transact("e", true);
    producer.begin_transaction().unwrap();
    send(&producer, BaseRecord::to("txn").payload("open"));
    let ended = run(&dir, &reading("txn", json!({ "group": "txn" }))).durable().output().succeeds();
    assert_eq!(ended.rows().texts("line"), ["e"]);
    assert_eq!(kafka.group_offsets("txn", "txn"), [Some(10)]);
}

#[test]
#[ignore = "needs Kafka"]
fn it_starts_at_a_time() {
    let kafka = Kafka::shared();
    kafka.create_topic("timed", 2, &[]);
    let producer = kafka.producer(&[]);
    for (partition, second) in [(0, 1), (0, 3), (0, 4), (1, 2)] {
        send(
            &producer,
            BaseRecord::to("timed").partition(partition).timestamp(second * 1000).payload(&*second.to_string()),
        );
    }
    let ended = run(&Scratch::new(), &reading("timed", json!({ "start": "1970-01-01T01:00:03+01:00" }))).output();
    assert_eq!(ended.succeeds().rows().texts("line"), ["3", "4"]);
}

#[test]
#[ignore = "needs Kafka"]
fn latest_is_pinned_once_and_new_partitions_are_read_whole() {
    let (kafka, dir) = (Kafka::shared(), Scratch::new());
    kafka.create_topic("growing", 2, &[]);
    write("growing", 2, 1000..1010);
    let mut topology = reading("growing", json!({ "follow": true, "start": "latest" }));
    topology["spouts"]["in"]["parallelism"] = json!(4);
    let invocation = run(&dir, &topology).durable().listen();
    let running = invocation.spawn();
    running.wait_for_status("the first commit", |status| status.commits() > 0);
    running.kill();

    kafka.grow_topic("growing", 3);
    write("growing", 3, 0..30);
    let running = invocation.spawn();
    running.wait_for_rows(30);
    kafka.grow_topic("growing", 6);
    write("growing", 6, 30..90);
    running.wait_for_rows(90);
    assert_eq!(sorted(running.stop(Signal::TERM).succeeds().rows().texts("line")), sorted(numbers(0..90)));
}

#[test]
#[ignore = "needs Kafka"]
fn every_codec_is_read_from_several_topics() {
    let (kafka, codecs) = (Kafka::shared(), ["none", "gzip", "snappy", "lz4", "zstd"]);
    let line = "compressible ".repeat(100);
    for codec in codecs {
        // The broker does the packing, so these are the Java codecs' bytes.
        kafka.create_topic(
            codec,
            1,
            &[("compression.type", codec.strip_suffix("none").map_or(codec, |_| "uncompressed"))],
        );
        kafka.write(codec, (0..20).map(|_| (0, line.clone())));
    }
    let topology = reading("", json!({ "topic": codecs, "metadata": ["topic"] }));
    let rows = run(&Scratch::new(), &topology).output().succeeds().rows();
    assert_eq!(rows.texts("line"), vec![line; 100]);
    assert_eq!(codecs.map(|codec| rows.with("topic", codec).len()), [20; 5]);
}

#[test]
#[ignore = "needs Kafka"]
fn records_that_retention_removed_are_never_skipped_silently() {
    let (kafka, dir) = (Kafka::shared(), Scratch::new());
    kafka.create_topic("brief", 1, &[]);
    write("brief", 1, 0..10);
    run(&dir, &reading("brief", json!({}))).durable().output().succeeds();
    write("brief", 1, 10..30);
    kafka.remove_before("brief", 0, 25);
    let halted = run(&dir, &reading("brief", json!({}))).durable().output().exits(1);
    assert!(halted.says(&["brief/0: offsets 10 to 24 were removed", "`if-lost: skip`"]).stdout.is_empty());
    let ended = run(&dir, &reading("brief", json!({ "if-lost": "skip" }))).durable().output().exits(3);
    assert_eq!(ended.rows().texts("line"), numbers(25..30));
    assert_eq!(
        dir.dead_letters().texts("reason"),
        ["offsets 10 to 24 were removed from the broker before they were read"]
    );
}

#[test]
#[ignore = "needs Kafka"]
fn retention_that_overtakes_a_slow_spout_halts_it() {
    let (kafka, dir) = (Kafka::shared(), Scratch::new());
    kafka.create_topic("overtaken", 1, &[]);
    kafka.write("overtaken", (0..40_000).map(|number| (0, format!("{number:01000}"))));
    let mut topology = reading("overtaken", json!({ "follow": true, "prefetch": "1MiB" }));
    (topology["queue-size"], topology["guarantee"]) = (json!("1MiB"), json!("at-least-once"));
    let gate = dir.pipe("gate");
    let running = run(&dir, &topology).listen().in_shell(r#"exec "$@" > >(read -r _ <gate; cat >/dev/null)"#).spawn();
    running.wait_for_count("in", "emitted", 1);
    kafka.remove_before("overtaken", 0, 39_990);
    std::io::Write::write_all(&mut &gate, b"\n").unwrap();
    running.wait().exits(1).says(&["to 39989 were removed"]);
}

/// B14.
#[test]
#[ignore = "needs Kafka"]
fn it_resumes_from_inside_a_hole_that_compaction_made() {
    let (kafka, dir) = (Kafka::shared(), Scratch::new());
    let eager = [("cleanup.policy", "compact"), ("segment.ms", "100"), ("min.cleanable.dirty.ratio", "0")];
    kafka.create_topic("compacted", 1, &eager);
    let producer = kafka.producer(&[("linger.ms", "50")]);
    let write_batch = |keys: &[&str]| {
        for key in keys {
            producer.send(BaseRecord::to("compacted").key(*key).payload(*key)).map_err(|(error, _)| error).unwrap();
        }
        producer.flush(Kafka::PATIENCE).unwrap();
    };
    write_batch(&["a", "b"]);
    let invocation =
        run(&dir, &reading("compacted", json!({ "metadata": ["offset"], "group": "compacted" }))).durable();
    assert_eq!(invocation.output().succeeds().rows().ints("offset"), [0, 1]);
    // Offset 2, where it resumes, goes; and so does 4, at the end of its batch.
    write_batch(&["b", "c", "d"]);
    write_batch(&["b", "d"]);
    let start = std::time::Instant::now();
    while kafka.read("compacted", |record| record.offset())[..4] != [0, 3, 5, 6] {
        assert!(start.elapsed() < Kafka::PATIENCE, "the topic was not compacted");
        write_batch(&["roll"]);
    }
    let rows = invocation.output().succeeds().rows();
    assert_eq!(rows.pairs("line", "offset")[..3], [("c".into(), 3), ("b".into(), 5), ("d".into(), 6)]);
    assert_eq!(kafka.group_offsets("compacted", "compacted"), [rows.ints("offset").last().map(|last| last + 1)]);
}

/// B17.
#[test]
#[ignore = "needs Kafka"]
fn rescaling_with_tuples_in_flight_loses_none() {
    let (kafka, server) = (Kafka::shared(), Server::start());
    kafka.create_topic("rescaled", 4, &[]);
    let tenant = server.tenant("acme", &["--allow-host", &kafka.address()]);
    let topology = format!(
        "name: rescaled
guarantee: at-least-once
max-attempts: 1000
timeout: 1s
plugins: {{ faulty: \"${{plugins}}/faulty\" }}
spouts:
  in: {{ use: kafka, config: {{ brokers: \"{}\", topic: rescaled }} }}
bolts:
  hold: {{ use: faulty/misbehave, config: {{ when: held, action: forget }}, inputs: [{{ from: in }}] }}
  out: {{ use: file, config: {{ path: out.jsonl }}, inputs: [{{ from: hold }}] }}",
        kafka.address()
    );
    tenant.deploy(&topology).output().succeeds();
    kafka.write("rescaled", (0..500).map(|number| (number % 4, "held".to_owned())));
    for (round, tasks) in [(0, "in=3"), (1, "in=1"), (2, "in=3")] {
        write("rescaled", 4, round * 1000..(round + 1) * 1000);
        tenant.wait_until("the round to begin", || tenant.rows("out.jsonl").len() > round as usize * 1000);
        tenant.ok(["rebalance", "rescaled", tasks, "--grace", "1s"]);
    }
    let offsets = || kafka.group_offsets("arashi.acme.rescaled.in", "rescaled");
    tenant.wait_until("the group to reach the end", || offsets() == [Some(875); 4]);
    let distinct = || tenant.rows("out.jsonl").texts("line").into_iter().collect::<std::collections::BTreeSet<_>>();
    tenant.wait_until("every number", || distinct().len() == 3000);
    assert_eq!(tenant.status("rescaled").count("hold", "dead_letters"), 0);
}
