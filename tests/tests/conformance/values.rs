//! Every field type, with nulls and extreme values.

use std::collections::BTreeMap;

use arashi_tests::*;
use base64::{Engine, prelude::BASE64_STANDARD};

use crate::sdk::{Sdk, table, through};

const VALUES: &str = r#"id: int, flag: "bool?", whole: "int?", real: "float?", text: "text?", blob: "bytes?",
    at: "timestamp?", doc: "json?""#;

/// In order, as the host writes them, with their microseconds.
const TIMES: [(&str, i64); 6] = [
    ("0001-01-01T00:00:00Z", -62_135_596_800_000_000),
    ("1969-12-31T23:59:59.999999Z", -1),
    ("1970-01-01T00:00:00Z", 0),
    ("2024-02-29T12:00:00.000001Z", 1_709_208_000_000_001),
    ("2255-06-05T23:47:34.740993Z", (1 << 53) + 1),
    ("9999-12-30T21:59:59.999999Z", 253_402_207_199_999_999),
];
const WHOLES: [i64; 8] = [i64::MIN, -(1 << 53) - 1, -1, 0, 2, 10, (1 << 53) + 1, i64::MAX];
/// In the order of their UTF-8, which is not that of their UTF-16.
const TEXTS: [&str; 8] = ["", "\0", "a", "a\0b\r\n\"\\", "é", "\u{FEFF}嵐", "\u{FFFD}", "🌩\u{10FFFF}"];

fn blobs() -> Vec<Vec<u8>> {
    vec![vec![], vec![0], (0..=255).collect(), vec![2], vec![10], vec![0xC3, 0x28], vec![0xFF; 3]]
}

fn columns() -> [(&'static str, Vec<Value>); 7] {
    let reals = [0.1, -0.0, 1.0, 5e-324, f64::MAX, f64::MIN].map(Value::from);
    let docs = json!([
        {}, [], "text", false, 0.1, 1e300, i64::MIN, (1i64 << 53) + 1,
        { "a": [1, null, { "🌩": i64::MAX, "": "\0\"" }], "__proto__": { "digits": "12345678901234567890" } },
    ]);
    [
        ("flag", vec![json!(true), json!(false)]),
        ("whole", WHOLES.map(Value::from).into()),
        ("real", reals.into_iter().chain(["NaN", "Infinity", "-Infinity"].map(Value::from)).collect()),
        ("text", TEXTS.map(Value::from).into()),
        ("blob", blobs().iter().map(|blob| BASE64_STANDARD.encode(blob).into()).collect()),
        ("at", TIMES.map(|(time, _)| time.into()).into()),
        ("doc", docs.as_array().unwrap().clone()),
    ]
}

/// A row of nulls, each value alone among nulls, seeded mixtures, a text of 1 MiB, and then rows with no null.
fn rows() -> Vec<Value> {
    let (columns, mut rng) = (columns(), fastrand::Rng::with_seed(1));
    let nulls: Value = columns.iter().map(|(name, _)| (*name, Value::Null)).collect();
    let with = |name: &str, value: Value| {
        let mut row = nulls.clone();
        row[name] = value;
        row
    };
    let mut rows = vec![nulls.clone()];
    rows.extend(columns.iter().flat_map(|(name, values)| values.iter().map(|value| with(name, value.clone()))));
    let mut mixture = |nulls: usize| -> Value {
        columns.iter().map(|(name, values)| (*name, json!(values.get(rng.usize(..values.len() + nulls))))).collect()
    };
    rows.extend((0..200).map(|_| mixture(2)));
    rows.push(with("text", "🌩 a\0é".repeat(1 << 17).into()));
    rows.extend((0..50).map(|_| mixture(0)));
    rows.iter_mut().zip(0..).for_each(|(row, id)| row["id"] = json!(id));
    rows
}

/// `==` alone would take -0.0 for 0.0.
#[track_caller]
fn assert_unchanged(actual: &[Value], expected: &[Value]) {
    for (actual, expected) in actual.iter().zip(expected) {
        for (name, value) in expected.as_object().unwrap() {
            let signs = [&actual[name], value].map(|value| value.as_f64().map(f64::is_sign_negative));
            let shown = |value: &Value| value.to_string().chars().take(200).collect::<String>();
            let (got, wanted) = (shown(&actual[name]), shown(value));
            assert!(actual[name] == *value && signs[0] == signs[1], "`{name}` is {got}, and should be {wanted}");
        }
    }
    assert_eq!(actual.len(), expected.len());
}

pub fn every_type_comes_through_tuples(sdk: Sdk) {
    let (dir, rows) = (Scratch::new(), rows());
    let seen = "  seen: { use: file, config: { path: seen.jsonl }, inputs: { from: tested, stream: seen } }";
    let ended = sdk.run(&dir, &(through("use: it/echo", VALUES) + seen)).feed(lines(&rows)).succeeds();
    assert_unchanged(&ended.rows(), &rows);

    // Passing bytes on untouched would get that far, so the plugin also says what it made of them.
    let sum = |blob| BASE64_STANDARD.decode(blob).unwrap().into_iter().map(u64::from).sum::<u64>();
    let seen = |row: &Value| {
        json!({
            "id": row["id"],
            "digits": row["whole"].as_i64().map(|whole| whole.to_string()),
            "chars": row["text"].as_str().map(|text| text.chars().count()),
            "sum": row["blob"].as_str().map(str::to_owned).map(sum),
            "micros": TIMES.iter().find(|(time, _)| row["at"] == *time).map(|(_, micros)| micros),
        })
    };
    assert_unchanged(&dir.rows("seen.jsonl"), &rows.iter().map(seen).collect::<Vec<_>>());
}

pub fn every_type_comes_through_state(sdk: Sdk) {
    let (dir, rows) = (Scratch::new(), rows());
    let run = sdk.bolt(&dir, "use: it/store", VALUES).durable();
    let stored = |rows: &[Value]| {
        let mut stored = run.feed(lines(rows)).succeeds().rows().0;
        stored.sort_by_key(|row| row["id"].as_i64());
        stored
    };
    assert_unchanged(&stored(&rows), &rows);

    // The next process replaces or clears the values of half the keys, and reads the rest from the disk.
    let mut replaced: Vec<_> = rows.iter().rev().cloned().collect();
    replaced.iter_mut().zip(0..).for_each(|(row, id)| row["id"] = json!(id));
    replaced.truncate(rows.len() / 2);
    assert_unchanged(&stored(&replaced), &[&replaced, &rows[replaced.len()..]].concat());
}

pub fn every_type_comes_through_keys(sdk: Sdk) {
    let is_short = |row: &Value| row["text"].as_str().is_none_or(|text| text.len() < 100);
    let rows: Vec<_> = rows().into_iter().filter(is_short).collect();
    let key = |row: &Value| {
        // As a key, -0.0 is 0.0.
        let real = row["real"].as_f64().map_or(row["real"].clone(), |real| json!(real + 0.0));
        json!([row["flag"], row["whole"], real, row["text"], row["blob"], row["at"]]).to_string()
    };
    let mut expected = BTreeMap::<_, i64>::new();
    rows.iter().for_each(|row| *expected.entry(key(row)).or_default() += 2);
    let ended = sdk.bolt(&Scratch::new(), "use: it/keyed", VALUES).feed(lines(&rows).repeat(2)).succeeds();
    let counted = ended.rows();
    assert_same_items(counted.iter().map(key).zip(counted.ints("count")), expected, "the keys");
}

pub fn maps_are_ordered_by_every_type_of_sub_key(sdk: Sdk) {
    let (mut rng, blobs) = (fastrand::Rng::with_seed(2), blobs());
    // Each list of values is in order, so an index stands for its value.
    let mut maps = ["flag", "whole", "text", "blob", "at"].map(|name| (name, BTreeMap::new()));
    let (mut input, mut expected) = (Vec::new(), Vec::new());
    for id in 1..=60 {
        let picks = [2, WHOLES.len(), TEXTS.len(), blobs.len(), TIMES.len()].map(|choices| rng.usize(..choices));
        let [flag, whole, text, blob, at] = picks;
        let (blob, at) = (BASE64_STANDARD.encode(&blobs[blob]), TIMES[at].0);
        input.push(json!({ "flag": flag == 1, "whole": WHOLES[whole], "text": TEXTS[text], "blob": blob, "at": at }));
        for ((name, map), pick) in maps.iter_mut().zip(picks) {
            map.insert(pick, id);
            expected.extend(map.values().map(|id| format!("{name} {id}")));
        }
    }
    let fields = "flag: bool, whole: int, text: text, blob: bytes, at: timestamp";
    let ended = sdk.bolt(&Scratch::new(), "use: it/sorted", fields).feed(lines(input)).succeeds();
    assert_eq!(table(&ended.rows()), expected);
}

fn settings(sdk: Sdk, config: &Value) -> Ended {
    sdk.bolt(&Scratch::new(), &format!("use: it/settings, config: {config}"), "").feed("go\n")
}

pub fn every_type_comes_through_config(sdk: Sdk) {
    let doc = json!({ "list": [i64::MAX, 0.5, null, { "deep": true }] });
    let low = json!({ "flag": false, "whole": i64::MIN, "real": 5e-324, "text": "", "doc": doc });
    let high = json!({ "flag": true, "whole": i64::MAX, "real": f64::MAX, "text": "🌩\0\"", "doc": [], "absent": "" });
    for mut config in [low, high] {
        let rows = settings(sdk, &config).succeeds().rows();
        config["absent"] = config["absent"].take();
        assert_unchanged(&rows, &[config]);
    }
}

pub fn a_bad_config_is_refused_by_its_key(sdk: Sdk) {
    let good = json!({ "flag": true, "whole": 1, "real": 1.5, "text": "a", "doc": {} });
    for (key, value) in [("colour", Some(json!(1))), ("whole", Some(json!("one"))), ("real", None)] {
        let mut config = good.clone();
        match value {
            Some(value) => config[key] = value,
            None => _ = config.as_object_mut().unwrap().remove(key),
        }
        let report = settings(sdk, &config).exits(2);
        // The report quotes the file too, so only its messages count.
        assert!(report.logged("error: ").concat().contains(key), "`{key}` is not named{report}");
    }
}
