//! State, timers, ticks and lookups.

use std::collections::BTreeMap;

use arashi_tests::*;

use crate::sdk::{ORDER, Sdk, order, table, through};

pub fn words_are_split_and_counted(sdk: Sdk) {
    // Only ASCII whitespace parts words.
    let text = prose(1, 2000) + "\x0Cno\u{A0}break\u{2003}here 🌩\x1Fand\x0Bhere\n";
    let body = "
spouts:
  in: { use: stdin }
bolts:
  same: { use: it/identity, inputs: { from: in } }
  split: { use: it/split, parallelism: 2, inputs: { from: same } }
  count: { use: it/count, parallelism: 3, config: { emit: totals }, inputs: { from: split, grouping: fields, by: word } }
  out: { use: stdout, inputs: { from: count } }
";
    let ended = sdk.run(&Scratch::new(), body).feed(&text).succeeds();
    assert_same_items(ended.rows().pairs("word", "count"), count_words(&text), "the totals");
}

pub fn values_and_maps_agree_with_a_model(sdk: Sdk) {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut keys = BTreeMap::<&str, (Option<i64>, BTreeMap<i64, i64>)>::new();
    // More entries than one page of a scan has.
    let mut input: String = (0..1500).map(|a| order("large", "put", a, -a)).collect();
    keys.insert("large", (None, (0..1500).map(|a| (a, -a)).collect()));
    input += &order("large", "scan", (), ());
    let mut expected: Vec<_> = (0..1500).map(|a| format!("large scanned {a} {}", -a)).collect();
    let (mut failures, words) = (0, ["set", "clear", "get", "put", "put", "put", "remove", "entry", "scan"]);
    for _ in 0..1500 {
        let (key, a, b) = (["a", "b", "large"][rng.usize(..3)], rng.i64(-20..20), rng.i64(-20..40));
        let mut op: Vec<_> = (0..rng.usize(1..5)).map(|_| words[rng.usize(..words.len())]).collect();
        if rng.u32(..60) == 0 {
            op.insert(0, "empty");
        }
        let ((mut value, mut map), mut said) = (keys.get(key).cloned().unwrap_or_default(), Vec::new());
        for &word in &op {
            match word {
                "set" => value = Some(a),
                "clear" => value = None,
                "get" => said.push(format!("{key} value {} null", json!(value))),
                "put" => _ = map.insert(a, b),
                "remove" => _ = map.remove(&a),
                "empty" => map.clear(),
                "entry" => said.push(format!("{key} entry {a} {}", json!(map.get(&a)))),
                _ => said.extend(map.range(a..b.max(a)).map(|(at, value)| format!("{key} scanned {at} {value}"))),
            }
        }
        if rng.u32(..8) == 0 {
            op.push("invalid");
            failures += 1;
        } else {
            keys.insert(key, (value, map));
            expected.extend(said);
        }
        input += &order(key, &op.join(" "), a, b);
    }
    let ended = sdk.bolt(&Scratch::new(), "use: it/obey", ORDER).feed(input).exits(3);
    let said = table(&ended.rows());
    assert_eq!(said.iter().zip(&expected).enumerate().find(|(_, (said, expected))| said != expected), None);
    assert_eq!((said.len(), ended.summary().count("tested", "dead_letters")), (expected.len(), failures));
}

pub fn timers_fire_in_order_unless_cancelled(sdk: Sdk) {
    let body = through("use: it/obey", &format!("{ORDER}, at: timestamp"));
    let body = body.replace("use: stdin,", "use: stdin, event-time: { field: at },");
    let orders = [("timer time", 3_000_000, u32::MAX), ("timer", 2_000_000, 1), ("timer", 2_000_000, 1)];
    let orders =
        orders.into_iter().chain([("timer", 2_500_000, 2), ("cancel", 2_500_000, 2), ("cancel", 3_000_000, 0)]);
    let row = |(op, a, b)| json!({ "key": "k", "op": op, "a": a, "b": b, "at": "1970-01-01T00:00:01.000001Z" });
    let ended = sdk.run(&Scratch::new(), &body).feed(lines(orders.map(row))).succeeds();
    assert_eq!(table(&ended.rows()), ["k time 1000001 null", "k event 2000000 1", "k event 3000000 4294967295"]);
}

pub fn a_processing_timer_fires_with_its_keys_state(sdk: Sdk) {
    let dir = Scratch::new();
    let running = sdk.bolt(&dir, "use: it/obey", ORDER).spawn();
    running.send(order("never", "set soon", 3_600_000, 1) + &order("soon", "set soon", 20, 7));
    running.wait_for_rows(1);
    assert_eq!(table(&running.finish().succeeds().rows()), ["soon processing 20 7"]);
}

pub fn ticks_and_the_end_reach_the_bolt(sdk: Sdk) {
    let dir = Scratch::new();
    let running = sdk.bolt(&dir, "use: it/ticker, tick: 20ms", "word: text").spawn();
    running.send(lines(["a", "b", "a"].map(|word| json!({ "word": word }))));
    let total = |rows: &Rows, word: &str| rows.with("word", word).ints("count").iter().sum::<i64>();
    running.wait_until("a tick after the words", || {
        let rows = running.rows();
        total(&rows, "a") + total(&rows, "b") >= 3 && rows.last().is_some_and(|row| row["count"] == -1)
    });
    let rows = running.finish().succeeds().rows();
    assert_eq!([total(&rows, "a"), total(&rows, "b")], [2, 1]);
    assert_eq!(table(&rows)[rows.len() - 3..], ["null 0", "null 1", "null 2"]);
}

pub fn a_lookup_reads_another_bolts_state(sdk: Sdk) {
    let dir = Scratch::new();
    let body = "
spouts:
  in: { use: stdin }
bolts:
  count: { use: it/count, inputs: { from: in, fields: line } }
queries:
  counts:
    steps:
      - flat-map: { use: it/split, fields: args }
      - map: { use: it/look, config: { state: count/count } }
";
    let ended = sdk.run(&dir, body).args(["--query", "counts=to be or"]).feed("to\nbe\nto\n").succeeds();
    assert_eq!(ended.json(), json!([["to", 2], ["be", 1], ["or", null]]));
}
