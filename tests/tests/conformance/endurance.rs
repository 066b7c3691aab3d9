//! Long runs and kills.

use std::{
    fs,
    time::{Duration, Instant},
};

use arashi_tests::*;

use crate::sdk::Sdk;

const TUPLES: u64 = 5_000_000;
/// A leak of 16 bytes a tuple would pass this between the second fifth of the run and its end.
const MAX_GROWTH_BYTES: u64 = 40_000_000;

fn resident_bytes(running: &Running) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{}/status", running.pid().as_raw_nonzero())).ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.strip_suffix("kB"))?;
    Some(kibibytes.trim().parse::<u64>().ok()? << 10)
}

fn five_million_tuples_leave_memory_level(sdk: Sdk) {
    let lines: Vec<_> = (0..250).map(|line| format!("{line:04}").repeat(256)).collect();
    let config =
        json!({ "fields": { "line": "text" }, "rows": lines.chunks(1).collect::<Vec<_>>(), "cycles": TUPLES / 250 });
    let body = format!(
        "
spouts:
  in: {{ use: fixed-batch, config: {config} }}
bolts:
  same: {{ use: it/identity, inputs: {{ from: in }} }}
pipelines:
  tally: {{ from: same, steps: [{{ group-by: line }}, {{ persistent-aggregate: {{ state: seen, use: count, as: count }} }}] }}
queries:
  seen: {{ steps: [{{ state-scan: {{ state: seen }} }}, {{ project: [line, count] }}] }}
"
    );
    let dir = Scratch::new();
    let running = sdk.run(&dir, &body).args(["--query", "seen="]).listen().spawn();
    let mut peaks = [0; 5];
    for (fifth, peak) in (1..).zip(&mut peaks) {
        running.wait_until("another fifth of the tuples", || {
            *peak = resident_bytes(&running).unwrap_or(0).max(*peak);
            let executed = running.try_status().map_or(0, |status| status.count("same", "executed"));
            executed >= TUPLES / 5 * fifth || running.has_exited()
        });
    }
    let ended = running.finish().succeeds();
    let counts = ended.json().as_array().unwrap().iter().map(Value::to_string).collect::<Vec<_>>();
    assert_same_items(counts, lines.iter().map(|line| json!([line, TUPLES / 250]).to_string()), "the tally");

    let restarts = ended.summary().count("same", "restarts");
    println!("{sdk:?}: peak MB in each fifth {:?}, {restarts} restarts", peaks.map(|peak| peak / 1_000_000));
    // The first fifth has the peak of loading the plugin.
    let [_, settled, later @ ..] = peaks;
    assert!(settled > 0, "memory was never read");
    assert!(restarts > 0 || later.iter().all(|&peak| peak < settled + MAX_GROWTH_BYTES), "memory grew: {peaks:?}");
}

#[test]
#[ignore = "takes long"]
fn five_million_tuples_in_rust() {
    five_million_tuples_leave_memory_level(Sdk::Rust);
}

#[test]
#[ignore = "needs Python and componentize-py, and takes long"]
fn five_million_tuples_in_python() {
    five_million_tuples_leave_memory_level(Sdk::Python);
}

#[test]
#[ignore = "needs Node and componentize-js, and takes long"]
fn five_million_tuples_in_js() {
    five_million_tuples_leave_memory_level(Sdk::Js);
}

/// Each language has a spout's positions or state that a kill could spoil, and feeds the other two.
const MIXED: &str = r#"
name: mixed
commit-interval: 20ms
plugins: { rust: "${rust}", python: "${python}", js: "${js}" }
spouts:
  from-rust: { use: rust/numbers, config: &numbers { count: "${count}", partitions: 2, step: 10, pause-ms: 5 } }
  from-python: { use: python/numbers, config: *numbers }
  from-js: { use: js/numbers, config: *numbers }
bolts:
  same: { use: js/identity, inputs: { from: from-rust, fields: partition } }
  split: { use: python/split, inputs: [{ from: same }, { from: from-js, fields: partition }] }
  by-rust: { use: rust/count, parallelism: "${tasks}", inputs: { from: split, grouping: fields, by: word } }
  by-python: { use: python/count, parallelism: "${tasks}", inputs: { from: by-rust, grouping: fields, by: word } }
  by-js: { use: js/count, parallelism: "${tasks}", inputs: { from: by-python, grouping: fields, by: word } }
  route: { use: rust/route, inputs: { from: from-python } }
  rust-out: { use: file, config: { path: rust.jsonl }, inputs: { from: by-rust } }
  python-out: { use: file, config: { path: python.jsonl }, inputs: { from: by-python } }
  js-out: { use: file, config: { path: js.jsonl }, inputs: { from: by-js } }
  even-out: { use: file, config: { path: even.jsonl }, inputs: { from: route, stream: even } }
"#;

#[test]
#[ignore = "needs Python, Node and their component tools"]
fn a_topology_of_all_three_languages_is_exact_through_kills() {
    let dir = Scratch::new();
    let run = dir.run(MIXED).durable();
    let plugins = [("rust", Sdk::Rust), ("python", Sdk::Python), ("js", Sdk::Js)];
    let run = plugins.into_iter().fold(run, |run, (name, sdk)| run.set(name, sdk.folder().display()));
    // Until the last run the spouts have no end, so every kill comes in mid-stream.
    let mut lifetime = Duration::ZERO;
    for tasks in [1, 3, 2, 1, 2] {
        let written = dir.read("js.jsonl").len();
        let (started, running) = (Instant::now(), run.clone().set("count", i32::MAX).set("tasks", tasks).spawn());
        running.wait_until("new output", || dir.read("js.jsonl").len() > written);
        running.signal(Signal::KILL);
        assert_eq!(running.wait().exit.code(), None);
        lifetime += started.elapsed();
    }
    // A partition gives at most 10 numbers in 5 ms, so none has got this far.
    let count = lifetime.as_millis() as i64 * 2 + 1000;
    run.set("count", count).set("tasks", 3).output().succeeds();

    let counts = |word: &'static str| (1..=2 * count).map(move |count| (word.to_owned(), count));
    for language in ["rust", "python", "js"] {
        let counted = dir.rows(&format!("{language}.jsonl")).pairs("word", "count");
        assert_same_items(counted, counts("p0").chain(counts("p1")), language);
    }
    let even = (0..count).step_by(2);
    assert_same_items(dir.rows("even.jsonl").ints("n"), even.clone().chain(even), "the numbers from Python");
}
