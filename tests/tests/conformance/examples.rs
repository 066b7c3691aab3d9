//! The Rust examples that show what works inside the sandbox.

use std::{collections::BTreeSet, time::SystemTime};

use arashi_tests::*;

#[test]
fn common_crates_work_with_no_set_up() {
    let dir = Scratch::new();
    let run = dir.run_file(repository("plugins/visits/visits.yaml"));
    let days = || SystemTime::now().duration_since(humantime::parse_rfc3339("2024-03-30T23:15:00Z").unwrap()).unwrap();
    let (before, rows, after) = (days(), run.output().succeeds().rows(), days());
    // Berlin's clocks went forward between the first two.
    assert_eq!(rows.texts("local"), ["Sun 00:15", "Sun 03:15", "Sun 14:00"]);
    assert_eq!(rows.texts("at")[2], "2024-03-31T12:00:09Z");
    assert_eq!(rows[1]["request"], json!({ "client": "192.0.2.9", "method": "POST", "path": "/cart", "status": 303 }));
    assert_eq!([&rows[1]["team"], &rows[2]["team"]], [&json!("shop"), &Value::Null]);
    assert!([before, after].iter().any(|age| rows[0]["days_ago"] == age.as_secs() / 86_400), "{rows:?}");

    let line = "192.0.2.7 - - [30/Mar/2024:23:15:00 +0000] \"GET / HTTP/1.1\" 200 512\n";
    let input = dir.write("many.txt", line.repeat(2000));
    let ended = run.set("input", input.display()).set("sample", 0.5).set("tasks", 2).output().succeeds();
    let ids = ended.rows().texts("id");
    // Nine standard deviations to either side.
    assert!((800..1200).contains(&ids.len()), "{}", ids.len());
    assert_eq!(BTreeSet::from_iter(ids.iter().chain(&rows.texts("id"))).len(), ids.len() + 3);
    assert_eq!(ended.summary().component("parse")["metrics"]["skipped"]["counter"], (2000 - ids.len()) as f64);
}

#[test]
fn a_plugin_needs_no_sdk() {
    let ended = Scratch::new().run_file(repository("plugins/bare/lengths.yaml")).feed("hello\n\n嵐\n").succeeds();
    assert_eq!(ended.rows().ints("bytes"), [5, 0, 3]);
}

#[test]
fn a_plugin_imports_only_what_it_uses() {
    let inspect = |plugin| Scratch::new().arashi(["inspect"]).args([repository(plugin)]).output().succeeds().stdout;
    let (plain, reaching) = (inspect("plugins/words"), inspect("tests/plugins/conformance-rust"));
    for import in ["http", "metrics", "filesystem"] {
        assert!(reaching.contains(import) && !plain.contains(import), "{import}:\n{plain}\n{reaching}");
    }
}
