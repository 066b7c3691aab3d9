//! Files that are not plugins, and plugins that break the contract. Each message names the culprit.

use arashi_tests::*;

#[test]
fn a_file_that_is_not_a_plugin_is_refused() {
    let yaml = r#"
name: wrong
plugins:
  mine: mine.wasm
spouts:
  lines: { use: stdin }
bolts:
  step: { use: mine/step, inputs: [{ from: lines }] }
"#;
    let files: [(Option<&[u8]>, &str); 6] = [
        (None, "mine.wasm"),
        (Some(b""), "is not a WebAssembly file"),
        (Some(b"#!/bin/sh\n"), "is not a WebAssembly file"),
        (Some(b"\0asm\x01\0\0\0"), "core WebAssembly module, not a component"),
        (Some(b"\0asm\x0d\0\x01\0\x01\x7f"), "is not a valid WebAssembly component"),
        (Some(b"\0asm\x0d\0\x01\0"), "does not export the interface `arashi:plugin/catalog@1.0.0`"),
    ];
    for (content, cause) in files {
        let dir = Scratch::new();
        if let Some(content) = content {
            dir.write("mine.wasm", content);
        }
        for command in ["validate", "run"] {
            dir.on_yaml(command, yaml).output().exits(2).says(&["topology.yaml:4:", "mine", cause]);
        }
    }
}

fn bolt(dir: &Scratch, export: &str, flaw: &str) -> Invocation {
    dir.on_yaml(
        "run",
        &format!(
            r#"
name: malformed
plugins: {{ malformed: "${{fixtures}}/malformed" }}
spouts:
  lines: {{ use: fixed-batch, config: {{ fields: {{ line: text }}, rows: [[go]] }} }}
bolts:
  culprit: {{ use: malformed/{export}, limits: {{ call-time: 200ms }}, config: {{ flaw: {flaw} }}, inputs: [{{ from: lines }}] }}
  out: {{ use: stdout, inputs: [{{ from: culprit }}] }}
"#
        ),
    )
}

fn spout(dir: &Scratch, flaw: &str) -> Invocation {
    let yaml = r#"
name: malformed
plugins: { malformed: "${fixtures}/malformed" }
spouts:
  culprit: { use: malformed/spout, config: { flaw: "${flaw}" } }
bolts:
  out: { use: stdout, inputs: [{ from: culprit }] }
"#;
    dir.on_yaml("run", yaml).set("flaw", flaw)
}

#[track_caller]
fn assert_halts(command: &Invocation, cause: &str) {
    let ended = command.output().exits(1);
    let blames = |line: &str| ["culprit", "broke the plugin contract", cause].iter().all(|text| line.contains(text));
    assert!(ended.stderr.lines().any(blames), "expected {cause:?}{ended}");
    assert_eq!(ended.stdout, "");
}

#[test]
fn a_component_made_without_the_sdk_runs() {
    let dir = Scratch::new();
    let expected = [json!({"word": "ok", "number": 7, "flag": true, "document": []})];
    assert_eq!(*spout(&dir, "none").output().succeeds().rows(), expected);
    assert_eq!(*bolt(&dir, "bolt", "none").output().succeeds().rows(), expected);
}

#[test]
fn malformed_columns_halt_the_topology() {
    let dir = Scratch::new();
    for (flaw, cause) in [
        ("offset-past-the-data", "field `word`"),
        ("falling-offsets", "field `word`"),
        ("too-few-offsets", "field `word`"),
        ("text-that-is-not-utf-8", "field `word`"),
        ("null-in-a-required-field", "field `word`"),
        ("short-number", "field `number`"),
        ("bool-of-two", "field `flag`"),
        ("json-that-does-not-parse", "field `document`"),
        ("missing-column", "3 columns for 4 fields"),
        ("extra-column", "5 columns for 4 fields"),
    ] {
        assert_halts(&spout(&dir, flaw), cause);
        assert_halts(&bolt(&dir, "bolt", flaw), cause);
    }
    assert_halts(&spout(&dir, "huge-row-count"), "4294967295 rows");
    assert_halts(&bolt(&dir, "bolt", "huge-row-count"), "field `word`");
}

#[test]
fn malformed_effects_halt_the_topology() {
    let dir = Scratch::new();
    for (flaw, cause) in [
        ("unknown-stream", "stream 9"),
        ("unknown-parent", "item 9 is a parent"),
        ("missing-parent", "0 parents"),
        ("anchors-of-an-unknown-row", "anchors row 9"),
        ("target-on-a-plain-stream", "not direct"),
        ("nothing-consumed", "consumed 0 of 1"),
        ("too-much-consumed", "consumed 9 of 1"),
        ("failure-of-an-unknown-row", "failed item 9"),
        ("undeclared-state", "wrote state"),
        ("undeclared-timer", "`timers`"),
        ("undeclared-hold", "`holds`"),
    ] {
        assert_halts(&bolt(&dir, "bolt", flaw), cause);
    }
}

#[test]
fn a_bad_description_is_refused_before_anything_runs() {
    let dir = Scratch::new();
    for (flaw, cause) in [
        ("unknown-type", "`quaternion`"),
        ("repeated-field", "`word` twice"),
        ("unknown-feature", "`telepathy`"),
        ("key-that-is-not-read", "field 9"),
        ("endless-description", "call time of 200ms"),
    ] {
        bolt(&dir, "bolt", flaw).output().exits(2).says(&["topology.yaml:7:", "malformed/bolt", cause]);
    }
}

#[test]
fn an_export_without_its_interface_is_refused() {
    let causes = ["malformed/sink", "does not export", "arashi:plugin/sink@1.0.0"];
    bolt(&Scratch::new(), "sink", "none").output().exits(2).says(&causes);
}
