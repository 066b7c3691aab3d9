//! `arashi inspect`.

use std::fs;

use arashi_tests::*;

fn inspect(dir: &Scratch, example: &str) -> Invocation {
    dir.arashi(["inspect"]).args([repository("plugins").join(example)])
}

fn export(report: &Value, name: &str) -> Value {
    report["exports"].as_array().unwrap().iter().find(|export| export["name"] == name).unwrap().clone()
}

#[test]
fn a_folder_and_its_component_show_exports_fields_states_imports_and_size() {
    let dir = Scratch::new();
    let text = inspect(&dir, "words").output().succeeds().stdout;
    let count = "bolt count
  reads     (word: text)
  key       (word)
  emits     (word: text, count: int) on default
  state     count: int, version 1
";
    for part in [count, "spout random-words\n", "(word: text) on LongWord\n", "  arashi:plugin/host@1.0.0\n"] {
        assert!(text.contains(part), "no {part:?} in\n{text}");
    }

    dir.arashi(["build", "-o", "words.wasm"]).args([repository("plugins/words")]).output().succeeds();
    assert_eq!(dir.arashi(["inspect", "words.wasm"]).output().succeeds().stdout, text);
    let report = dir.arashi(["inspect", "words.wasm", "--json"]).output().succeeds().json();
    assert_eq!(report["bytes"], fs::metadata(dir.path("words.wasm")).unwrap().len());
    let state = json!({ "name": "count", "type": "int", "sub_key": null, "version": 1, "expiry_seconds": null });
    assert_eq!(export(&report, "count")["states"], json!([state]));
    assert_eq!(export(&report, "split")["reads"], json!([{ "name": "line", "type": "text", "nullable": false }]));
}

#[test]
fn a_config_changes_what_is_shown() {
    let dir = Scratch::new();
    let with = |config| inspect(&dir, "words").args(["--json", "--config", config]).output();
    assert_eq!(export(&with("count={}").succeeds().json(), "count")["features"], json!([]));
    assert_eq!(
        export(&with(r#"count={"emit":"totals"}"#).succeeds().json(), "count")["features"],
        json!(["finish-keys"])
    );
    with("cuont={}").exits(2).says(&["has no export `cuont`", "count"]);
    with("count=[1]").exits(2).says(&["a JSON object"]);

    let needy = inspect(&dir, "faulty").output().succeeds().stdout;
    assert!(needy.contains("missing") && needy.contains("--config 'misbehave={...}'"), "{needy}");
}

#[test]
fn what_a_plugin_says_stays_text() {
    let config = r#"count={"emit":"\u001b[2J\nbolt forged"}"#;
    let shown = inspect(&Scratch::new(), "words").args(["--config", config]).output().exits(2).stdout;
    assert!(shown.contains("[2J") && !shown.contains('\x1b') && !shown.contains("\nbolt forged"), "{shown}");
}

#[test]
fn what_is_no_plugin_is_told_why() {
    let dir = Scratch::new();
    dir.write("notes.wasm", "some text");
    dir.arashi(["inspect", "notes.wasm"]).output().exits(1).says(&["notes.wasm", "not a WebAssembly file"]);
    dir.arashi(["inspect", "absent.wasm"]).output().exits(2).says(&["cannot read absent.wasm"]);
    dir.arashi(["inspect"]).output().exits(1).says(&["has no Cargo.toml, pyproject.toml or package.json"]);
}
