//! The file itself: its encodings, placeholders, settings and limits.

use std::{path::Path, time::Duration};

use arashi_model::{Guarantee, Settings};
use arashi_plan::{MAX_FILE_BYTES, Plan, Recipe, TopologyFile};
use serde_json::{Value, json};

use crate::{HEAD, check_bytes, file_refused, node, plan, plan_with, refused, report_with};

macro_rules! example {
    ($name:literal) => {
        include_str!(concat!("../../../../tests/topologies/", $name, ".yaml"))
    };
}

pub const EXAMPLES: [&str; 6] = [
    example!("branching"),
    example!("copy"),
    example!("faulty"),
    example!("trident-file-count"),
    example!("trident-word-count"),
    example!("word-count"),
];

/// A value for each placeholder that an example has.
pub fn sets_for(text: &str) -> Vec<(&'static str, &'static str)> {
    let all = [
        ("plugins", "plugins"),
        ("input", "in.txt"),
        ("format", "jsonl"),
        ("guarantee", "at-least-once"),
        ("action", "panic"),
        ("tasks", "5"),
        ("cycles", "218"),
    ];
    all.into_iter().filter(|(name, _)| text.contains(&format!("${{{name}}}"))).collect()
}

fn config(plan: &Plan, name: &str) -> Value {
    let Recipe::Export(described) = &node(plan, name).body else { panic!("`{name}` is a step") };
    described.export.config.clone()
}

#[test]
fn the_examples_mean_the_same_however_they_are_saved() {
    for text in EXAMPLES {
        let drawn = |saved: &str| arashi_plan::dot(&plan_with(saved, &sets_for(text)));
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        for saved in [&windows, &text.replace('\n', "\r"), text.trim_end(), &format!("---\n{text}\n\n---\n")] {
            assert_eq!(drawn(saved), drawn(text));
        }
    }
}

#[test]
fn what_cannot_be_read_names_the_cause() {
    let utf16: Vec<u8> = HEAD.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [&utf16[..], b"name: caf\xe9"] {
        assert!(check_bytes(bytes, &[]).err().unwrap().to_string().contains("save the file as UTF-8"));
    }
    file_refused("", "", "the file is empty");
    file_refused("- a\n", "- a", "this is not a topology");
    refused("name: again\n", "name: again", "given twice");
    refused("---\nname: second\n", "name", "a file holds one topology");
    refused("bolts:\n\tb: {}\n", "", "indent with spaces");
    refused("bolts: { b: { use: ${x} } }\n", "", "a placeholder needs quotes");
    file_refused("name:\u{a0}t\nspouts: {}\n", "", "a no-break or full-width space");
    file_refused(&format!("```yaml\n{HEAD}```\n"), "", "remove the Markdown fence");
    refused("version: 2\nnew-key: 1\n", "2", "needs a later Arashi");
}

#[test]
fn placeholders_fill_values_and_never_structure() {
    let text = format!(
        "{HEAD}  s:\n    use: p/orders\n    parallelism: ${{n}}\n    config:\n      \
         whole: ${{n}}\n      quoted: \"${{n}}\"\n      \
         part: ${{n}}0\n      flag: ${{flag:-true}}\n      literal: $${{n}}\n      odd: ${{odd}}\n      zip: 007\n"
    );
    let odd = "x\nbolts: { a: [${n}";
    let plan = plan_with(&text, &[("n", "2"), ("n", "3"), ("odd", odd)]);
    let expected =
        json!({ "whole": 3, "quoted": "3", "part": "30", "flag": true, "literal": "${n}", "odd": odd, "zip": "007" });
    assert_eq!((config(&plan, "s"), node(&plan, "s").parallelism), (expected, 3));
}

#[test]
fn a_whole_placeholder_takes_the_type_that_the_export_wants() {
    let spout = "  s:\n    use: p/orders\n    config:\n      ";
    let read = |entry: &str| config(&plan_with(&format!("{HEAD}{spout}{entry}\n"), &[("n", "7")]), "s");
    assert_eq!(read("{ a-number: \"${n}\" }"), json!({ "a-number": 7 }));
    assert_eq!(read("a-text: ${n}"), json!({ "a-text": "7" }));
    refused(&format!("{spout}a-number: \"7\"\n"), "config", "bad `type`");
}

#[test]
fn a_placeholder_and_its_set_must_meet() {
    refused("timeout: ${wait}\n", "${wait}", "pass `--set wait=VALUE`");
    let problems = report_with(&format!("{HEAD}timeout: ${{wait}}\n"), &[("wiat", "1s")]).problems;
    assert!(matches!(&problems[..], [only] if only.help.as_ref().unwrap().contains("did you mean `--set wait`?")));
    assert!(report_with(HEAD, &[("extra", "1")]).to_string().contains("`--set extra` fills no placeholder"));
}

#[test]
fn a_secret_is_text_and_only_for_a_config() {
    let spout = |value: &str| format!("  s:\n    use: p/orders\n    config:\n      a-text: {value}\n");
    let filled = |value: &str| config(&plan_with(&(HEAD.to_owned() + &spout(value)), &[]), "s")["a-text"].clone();
    assert_eq!(filled("${secret:pin}"), "1234");
    assert_eq!(filled("é${secret:pin}-$${secret:pin}-${secret:pin}!"), "é1234-${secret:pin}-1234!");
    let given = plan_with(&(HEAD.to_owned() + &spout("${n}")), &[("n", "${secret:pin}")]);
    assert_eq!(config(&given, "s")["a-text"], "${secret:pin}");

    refused(&spout("${secret:other}"), "${secret", "the secret `other` has no value");
    refused(&spout("${secret:pin:-0}"), "${secret", "a secret has no default");
    refused(&spout(&"${secret:long}".repeat(1000)), "config", "too large");
    refused("timeout: ${secret:pin}\n", "${secret", "only inside `config`");
    refused("  s: { use: file, config: { path: [\"${secret:pin}\"] } }\n", "\"${secret", "a path cannot hold a secret");
}

#[test]
fn a_caller_can_set_parallelism() {
    let text = format!(
        "{HEAD}pipelines:\n  a:\n    from: lines\n    steps:\n      \
         - {{ distinct: line, name: one, parallelism: 2 }}\n      - {{ distinct: line, name: two, parallelism: 3 }}\n"
    );
    let check = |tasks: &[(&str, usize)]| {
        let (bytes, folder) = (text.as_bytes(), Path::new("/"));
        let mut document =
            arashi_plan::parse(&TopologyFile { name: "", bytes, folder, working_folder: folder, sets: &[] });
        document.set_parallelism(&tasks.iter().map(|(name, count)| (name.to_string(), *count)).collect());
        let plan = arashi_plan::check(document, &crate::catalog::MadeUp).map_err(|report| report.to_string());
        plan.map(|plan| ["orders", "a.one", "a.two"].map(|name| node(&plan, name).parallelism))
    };
    assert_eq!(check(&[]), Ok([1, 2, 3]));
    assert_eq!(check(&[("orders", 5), ("a.one", 4)]), Ok([5, 4, 3]));
    assert_eq!(check(&[("a", 7), ("a.two", 8)]), Ok([1, 7, 8]));
    assert!(check(&[("ordres", 2)]).unwrap_err().contains("did you mean `orders`?"));
    assert!(check(&[("orders", 0)]).unwrap_err().contains("from 1 to 1024"));
}

#[test]
fn paths_are_relative_to_whoever_gave_them() {
    let spout = "  s: { use: file, config: { path: [a.txt, \"${set}/b.txt\", \"${other:-c.txt}\", /d.txt, 12] } }\n";
    let plan = plan_with(&format!("{HEAD}{spout}"), &[("set", "in")]);
    let paths = ["/files/a.txt", "/working/in/b.txt", "/files/c.txt", "/d.txt", "/files/12"];
    assert_eq!(config(&plan, "s"), json!({ "path": paths }));
}

#[test]
fn every_setting_has_a_key() {
    assert_eq!(plan("").graph.settings, Settings::default());
    let keys = "guarantee: best-effort\nmax-attempts: 7\ntimeout: 2m\nmax-pending: 10\ncommit-interval: 50ms\n\
                dead-letter-streak: 5\nqueue-size: 64KiB\nstate-cache-size: 1GiB\n";
    let expected = Settings {
        guarantee: Guarantee::BestEffort,
        max_attempts: 7,
        timeout: Duration::from_secs(120),
        max_pending: 10,
        commit_interval: Duration::from_millis(50),
        dead_letter_streak: 5,
        queue_bytes: 64 << 10,
        state_cache_bytes: 1 << 30,
    };
    assert_eq!(plan(keys).graph.settings, expected);
    refused("timeout: 30\n", "30", "a number and a unit");
    refused("guarantee: Exactly_Once\n", "Exactly", "did you mean `exactly-once`?");
}

#[test]
fn anchors_share_what_components_have_in_common() {
    let plan =
        plan("  a: &common { use: p/orders, parallelism: 3 }\n  b: { <<: *common, parallelism: 5 }\n  c: *common\n");
    assert_eq!(["a", "b", "c"].map(|name| node(&plan, name).parallelism), [3, 5, 3]);
}

#[test]
fn a_file_past_a_limit_is_refused() {
    refused(&"#".repeat(MAX_FILE_BYTES), "", "larger than the limit");
    refused(&format!("bolts: {}{}", "[".repeat(100), "]".repeat(100)), "[", "nested more than 32 deep");
    refused(&format!("bolts:\n{}x", "- ".repeat(400_000)), "-", "nested more than 32 deep");
    refused(&format!("bolts: {}", "[".repeat(1_000_000)), "[", "");
    refused("  s: { use: p/orders, limits: { call-time: 11m } }\n", "11m", "from 1ms to 10m");
    let doubling: String = (1..30).map(|n| format!("k{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    refused(&format!("k0: &a0 x\n{doubling}"), "*a", "expand the file past 8 MiB");
    refused(&crate::pipeline("lines", &["shuffle"; 2047]), "", "the limit is 2048");
    let spouts: String = (0..16).map(|n| format!("  s{n}: {{ use: p/orders, parallelism: 1024 }}\n")).collect();
    refused(&spouts, "", "16386 tasks, and the limit is 16384");

    let fields: Vec<_> = (0..1024).map(|n| format!("f{n}: int")).collect();
    let wide = format!("  wide: {{ use: file, config: {{ fields: {{ {} }} }} }}\n", fields.join(", "));
    refused(&(wide + &crate::pipeline("wide", &["distinct: f0"; 2000])), "", "too many fields");
}
