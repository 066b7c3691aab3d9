//! `arashi schema`, before a real validator and beside the reader that it must agree with.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use arashi_tests::*;

const VALIDATOR: &str = "check-jsonschema==0.39.0";

const GOOD: &str = r#"
name: good
guarantee: exactly-once
max-attempts: 3
queue-size: 4MiB
spouts:
  lines: { use: stdin, parallelism: 1 }
bolts:
  out: { use: stdout, inputs: [{ from: counts, grouping: shuffle }] }
pipelines:
  counts:
    from: lines
    steps:
      - shuffle
      - group-by: [line]
      - window: { length: 10s }
      - aggregate: { use: count, as: n }
"#;

/// Other ways to write parts of [`GOOD`].
const SPELLINGS: [(&str, &str); 16] = [
    ("name: good", "name: ${name:-good}\nversion: 1\nplugins:\nqueries: {}"),
    ("exactly-once", "${guarantee:-exactly-once}"),
    ("attempts: 3", "attempts: ${attempts:-3}"),
    ("attempts: 3", "attempts: '3'"),
    ("4MiB", "${size:-4}MiB"),
    ("4MiB", "1.5 mb"),
    ("4MiB", "4096"),
    ("parallelism: 1", "config: "),
    ("{ use: stdin,", "{ <<: { use: stdin },"),
    ("[{ from: counts, grouping: shuffle }]", "{ from: counts }"),
    ("- shuffle", "- { shuffle: , parallelism: 2 }"),
    ("- shuffle", "- ${repartition:-shuffle}"),
    ("[line]", "line"),
    ("10s", "1m 30s"),
    ("10s", "5"),
    ("10s", "'${length:-10s}'"),
];

const MISTAKES: [(&str, &str); 18] = [
    ("name: good", ""),
    ("name: good", "name: two words"),
    ("name: good", "name: good\nversion: 2"),
    ("name: good", "name: good\nplugins: { geo: { hosts: [example.com] } }"),
    ("spouts:", "spout:"),
    ("exactly-once", "exactly_once"),
    ("attempts: 3", "attempts: 0"),
    ("4MiB", "4 boxes"),
    ("  lines: {", "  - lines: {"),
    ("parallelism: 1", "paralelism: 1"),
    ("parallelism: 1", "parallelism: many"),
    ("parallelism: 1", "config: [a]"),
    ("[{ from: counts, grouping: shuffle }]", "[counts]"),
    ("grouping: shuffle", "grouping: field"),
    ("- shuffle", "- project"),
    ("- window:", "  window:"),
    ("[line]", "[]"),
    ("{ length: 10s }", "{ length: 10s, time: wall }"),
];

fn schema(dir: &Scratch) -> Value {
    dir.arashi(["schema"]).output().succeeds().json()
}

/// The files that the validator refuses, and what it says.
fn refused(files: &[PathBuf]) -> (Vec<PathBuf>, Value) {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("validator");
        let run = |command: &mut Command| assert!(command.status().unwrap().success(), "{command:?} failed");
        run(Command::new("python3").args(["-m", "venv"]).arg(&folder));
        run(Command::new(folder.join("bin/pip")).args(["install", "--quiet", VALIDATOR]));
        folder.join("bin/check-jsonschema")
    });
    let dir = Scratch::new();
    let schema = dir.write("schema.json", schema(&dir).to_string());
    let output = Command::new(&*PROGRAM).args(["-o", "json", "--schemafile"]).arg(schema).args(files).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    assert!(report["parse_errors"].as_array().is_none_or(Vec::is_empty), "{report:#}");
    let errors = report["errors"].as_array().into_iter().flatten();
    let mut refused: Vec<PathBuf> = errors.map(|error| error["filename"].as_str().unwrap().into()).collect();
    refused.dedup();
    (refused, report)
}

fn variants(dir: &Scratch, changes: &[(&str, &str)]) -> Vec<PathBuf> {
    let write = |(index, (old, new)): (usize, &(&str, &str))| {
        assert!(GOOD.contains(old), "{old}");
        dir.write(&format!("{index}.yaml"), GOOD.replacen(old, new, 1))
    };
    changes.iter().enumerate().map(write).collect()
}

fn topologies(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() && !path.is_symlink() && !path.ends_with("target") && !path.ends_with("node_modules") {
        return fs::read_dir(path).unwrap().flat_map(|entry| topologies(&entry.unwrap().path())).collect();
    }
    let is_yaml = path.extension().is_some_and(|extension| extension == "yaml");
    let is_topology = is_yaml && fs::read_to_string(path).unwrap().lines().any(|line| line.starts_with("spouts:"));
    is_topology.then(|| path.to_owned()).into_iter().collect()
}

#[test]
fn every_key_is_described() {
    let schema = schema(&Scratch::new());
    let mappings = schema["definitions"].as_object().unwrap().values().chain([&schema]);
    let keys: Vec<_> = mappings.filter_map(|mapping| mapping["properties"].as_object()).flatten().collect();
    assert!(keys.iter().any(|(name, _)| *name == "concurrency"), "{schema}");
    for (name, key) in keys {
        assert!(key["description"].as_str().is_some_and(|about| about.ends_with('.')), "{name}: {key}");
    }
}

#[test]
#[ignore = "needs Python, and fetches a validator"]
fn every_topology_in_the_repository_is_accepted() {
    let dir = Scratch::new();
    dir.arashi(["new", "project"]).output().succeeds();
    let files: Vec<_> = [repository("plugins"), repository("tests"), dir.path("project")]
        .iter()
        .flat_map(|it| topologies(it))
        .collect();
    assert!(files.len() > 20, "{files:?}");
    let (refused, report) = refused(&files);
    assert!(refused.is_empty(), "{report:#}");
}

#[test]
#[ignore = "needs Python, and fetches a validator"]
fn the_schema_and_the_reader_agree() {
    let (good, bad) = (Scratch::new(), Scratch::new());
    let (spellings, mistakes) = (variants(&good, &SPELLINGS), variants(&bad, &MISTAKES));
    spellings.iter().for_each(|file| _ = good.on_file("validate", file).output().succeeds());
    mistakes.iter().for_each(|file| _ = bad.on_file("validate", file).output().exits(2));
    let (refused, report) = refused(&[spellings, mistakes.clone()].concat());
    assert_same_items(refused, mistakes, &format!("{report:#}"));
}
