//! No plugin and no input can flood the log.

use std::fs;

use arashi_tests::*;

#[test]
fn a_flood_is_capped_and_counted_and_a_different_error_still_shows() {
    let yaml = r#"
name: noisy
plugins: { faulty: "${plugins}/faulty", probes: "${fixtures}/probes" }
spouts:
  lines: { use: file, config: { path: input.jsonl, format: jsonl, fields: { line: text } } }
bolts:
  noisy: { use: faulty/misbehave, config: { when: boom, action: flood }, inputs: [{ from: lines }] }
  check: { use: probes/stumble, inputs: [{ from: noisy }] }
"#;
    let dir = Scratch::new();
    let noise = "{\"line\": \"boom\"}\n".to_owned() + &("{broken\n".repeat(100) + "{\"line\": \"fine\"}\n").repeat(500);
    dir.write("input.jsonl", [&noise, "{\"line\": \"invalid\"}\n", "{\"line\": 7.5.}\n", &noise].concat());
    let ended = dir.run(yaml).output().exits(3).says(&["stumbled on invalid"]);
    let summary = ended.summary();
    assert_eq!(summary.count("lines", "dead_letters"), 100_001);
    // Each kind of line may come a hundred times, and then once a second.
    let allowed = 400 + 4 * summary["seconds"].as_f64().unwrap() as usize;
    assert!(ended.stderr.lines().count() <= allowed, "{ended}");
    assert!(summary.count("lines", "log_lines_left_out") >= (100_001 - allowed) as u64, "{summary:?}");
    assert!(summary.count("noisy", "log_lines_left_out") > 0, "{summary:?}");
}

#[test]
fn every_line_is_either_shown_or_counted() {
    let yaml = r#"
name: chatty
plugins: { probes: "${fixtures}/probes" }
spouts:
  lines: { use: stdin }
bolts:
  out: { use: probes/shaky-sink, config: { outages: 0 }, inputs: [{ from: lines }] }
"#;
    let ended = Scratch::new().run(yaml).feed(lines(0..20_000)).succeeds();
    let shown = ended.logged("wrote: ").len() as u64;
    assert!((100..1000).contains(&shown), "{ended}");
    assert_eq!(shown + ended.summary().count("out", "log_lines_left_out"), 20_000);
}

#[test]
fn a_panic_is_logged_with_its_message_source_line_component_and_task() {
    let yaml = r#"
name: panic
max-attempts: 1
plugins: { probes: "${fixtures}/probes" }
spouts:
  lines: { use: stdin }
bolts:
  fragile: { use: probes/stumble, parallelism: 2, inputs: [{ from: lines, grouping: global }] }
"#;
    let source = fs::read_to_string(repository("tests/plugins/probes/src/failing.rs")).unwrap();
    let place = format!("src/failing.rs:{}:", source.lines().position(|line| line.contains("panic!(")).unwrap() + 1);
    let ended = Scratch::new().on_yaml("run", yaml).feed("panic\n").exits(3);
    let reports = |line: &str| ["stumbled on panic", &place, "fragile[0]"].iter().all(|text| line.contains(text));
    assert!(ended.stderr.lines().any(reports), "{ended}");
}

#[test]
fn a_crash_that_a_new_instance_gets_over_is_logged_too() {
    let yaml = r#"
name: worn
plugins: { probes: "${fixtures}/probes" }
spouts:
  lines: { use: stdin }
bolts:
  leaky: { use: probes/stumble, limits: { memory: 4MiB }, inputs: [{ from: lines }] }
"#;
    let ended = Scratch::new().run(yaml).feed("leak\n".repeat(100)).succeeds();
    assert!(ended.logged("leaky[0]: ").iter().any(|line| line.contains("memory limit of 4 MiB")), "{ended}");
}
