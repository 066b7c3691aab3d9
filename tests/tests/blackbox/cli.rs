//! Commands, flags and exit codes.

use arashi_tests::*;

const COPY: &str = "
name: copy
spouts: { lines: { use: stdin } }
bolts: { out: { use: stdout, inputs: [{ from: lines }] } }
";

const MISSPELT: &str = "name: misspelt
spouts:
  lines: { use: stdin, paralelism: 1 }
bolts:
  out: { use: stdout, inputs: [{ from: line }] }
";

#[test]
fn help_and_version_are_results() {
    let scratch = Scratch::new();
    let help = scratch.arashi(["--help"]).output().succeeds().stdout;
    for command in ["build", "validate", "run", "graph"] {
        assert!(help.contains(&format!("  {command} ")), "{help}");
        let help = scratch.arashi([command, "--help"]).output().succeeds().stdout;
        assert!(help.contains("--json") && help.contains("Examples:"), "{help}");
    }
    let version = scratch.arashi(["--version"]).output().succeeds().stdout;
    assert_eq!(version.trim(), concat!("arashi ", env!("CARGO_PKG_VERSION")));
}

#[test]
fn bad_usage_exits_with_2_before_anything_runs() {
    let scratch = Scratch::new();
    scratch.write("copy.yaml", COPY);
    let cases = [
        ("", "Usage"),
        ("rum copy.yaml", "'run'"),
        ("run", "<FILE>"),
        ("run missing.yaml", "cannot read missing.yaml"),
        ("run .", "cannot read ."),
        ("run copy.yaml --set tasks", "`=`"),
        ("run copy.yaml --set unused=1", "unused"),
        ("run copy.yaml --for 10", "unit"),
        ("run copy.yaml --rows tables", "`objects`"),
        ("run copy.yaml --query words=a", "under `queries:`"),
        ("run copy.yaml --listen 3774", "127.0.0.1:3774"),
        ("run copy.yaml --listen site.example:3774", "must be 127.0.0.1"),
        ("graph copy.yaml --format png", "mermaid, dot"),
        ("build copy.yaml", "not a folder"),
    ];
    for (arguments, says) in cases {
        let ended = scratch.arashi(arguments.split_whitespace()).feed("unread\n").exits(2).says(&[says]);
        assert_eq!(ended.stdout, "", "{arguments}");
    }
}

#[test]
fn every_command_reports_all_the_problems_of_a_topology() {
    for command in ["validate", "run", "graph"] {
        let ended = Scratch::new().on_yaml(command, MISSPELT).output().exits(2);
        let ended = ended.says(&["topology.yaml:3:24", "`parallelism`", "topology.yaml:5:40", "`lines`", "2 problems"]);
        assert_eq!(ended.stdout, "");
    }
}

#[test]
fn validate_reports_as_json() {
    let validate = |yaml| Scratch::new().on_yaml("validate", yaml).args(["--json"]).output();
    let report = &validate(MISSPELT).exits(2).rows()[0];
    assert_eq!(report["valid"], false);
    let problems = Rows(report["problems"].as_array().unwrap().clone());
    assert_eq!((problems.ints("line"), problems.ints("column")), (vec![3, 5], vec![24, 40]));
    assert!(problems.texts("help")[0].contains("`parallelism`"), "{report}");

    let report = &validate(COPY).succeeds().rows()[0];
    assert_eq!((&report["valid"], &report["guarantee"]), (&json!(true), &json!("exactly-once")));
    assert!(report["notes"][0].as_str().unwrap().contains("lines"), "stdin cannot rewind: {report}");
}

#[test]
fn validate_names_the_guarantee_and_touches_no_file() {
    let yaml = "
name: files
spouts: { lines: { use: file, config: { path: missing.txt } } }
bolts: { out: { use: file, config: { path: out.jsonl }, inputs: [{ from: lines }] } }
";
    let scratch = Scratch::new();
    let report = scratch.on_yaml("validate", yaml).output().succeeds().stdout;
    assert!(report.starts_with("files is valid\nguarantee: exactly-once"), "{report}");
    assert!(!scratch.path("out.jsonl").exists());
}

#[test]
fn graph_draws_mermaid_or_dot() {
    let scratch = Scratch::new();
    let graph = scratch.on_file("graph", topology("branching"));
    let mermaid = graph.output().succeeds().stdout;
    let dot = graph.clone().args(["--format", "dot"]).output().succeeds().stdout;
    assert!(mermaid.contains("flowchart") && dot.starts_with("digraph"), "{mermaid}{dot}");
    for (diagram, arrow) in [(&mermaid, "-->"), (&dot, "->")] {
        assert_eq!(diagram.lines().filter(|line| line.contains(arrow)).count(), 5, "{diagram}");
        assert!(["WordSpout", "JudgeBolt", "ShortWord", "LongWord"].iter().all(|name| diagram.contains(name)));
    }
    let wrapped = &graph.args(["--json"]).output().succeeds().rows()[0];
    assert_eq!((&wrapped["topology"], &wrapped["format"]), (&json!("branching"), &json!("mermaid")));
    assert_eq!(wrapped["diagram"].as_str().unwrap().trim_end(), mermaid.trim_end());
}

#[test]
fn a_built_component_runs_from_beside_its_topology() {
    let yaml = "
name: built
plugins: { words: words.wasm }
spouts: { lines: { use: stdin } }
bolts:
  split: { use: words/split, inputs: [{ from: lines }] }
  out: { use: stdout, inputs: [{ from: split }] }
";
    let scratch = Scratch::new();
    scratch.write("job/topology.yaml", yaml);
    let build = scratch.arashi(["build"]).args([repository("plugins/words")]);
    let cached = build.output().succeeds().stdout;
    let copied = build.args(["-o", "job/words.wasm", "--json"]).output().succeeds().rows();
    assert_eq!(copied.texts("component"), ["job/words.wasm"]);
    assert!(std::fs::read(cached.trim_end()).unwrap() == std::fs::read(scratch.path("job/words.wasm")).unwrap());
    assert_eq!(scratch.run_file("job/topology.yaml").feed("a b\n").succeeds().rows().texts("word"), ["a", "b"]);
}

#[test]
fn the_summary_has_a_row_for_each_component() {
    let scratch = Scratch::new();
    let ended = scratch.on_yaml("run", COPY).feed(lines(0..1200)).succeeds();
    let ended = ended.says(&["guarantee: exactly-once", "copy finished in"]);
    let row = |name| {
        let line = ended.stderr.lines().find(|line| line.starts_with(name)).unwrap_or_else(|| panic!("{ended}"));
        line.split_whitespace().take(4).collect::<Vec<_>>()
    };
    assert_eq!(row("component"), ["component", "tasks", "executed", "emitted"]);
    assert_eq!(row("lines"), ["lines", "1", "0", "1,200"]);
    assert_eq!(row("out"), ["out", "1", "1,200", "0"]);
    assert!(!ended.stderr.contains(['\r', '\x1b']), "progress is only for terminals{ended}");

    let summary = scratch.run(COPY).feed(lines(0..1200)).succeeds().summary();
    assert_eq!(
        [&summary["topology"], &summary["outcome"], &summary["guarantee"]],
        ["copy", "finished", "exactly-once"]
    );
    assert_eq!(summary.count("out", "executed"), 1200);
}

#[test]
fn dead_letters_exit_with_3_and_are_appended_to_their_file() {
    let scratch = Scratch::new();
    let faulty =
        |guarantee| scratch.on_file("run", topology("faulty")).set("guarantee", guarantee).set("action", "fail");
    faulty("best-effort").feed("a\nboom\n").exits(3).says(&["1 tuple dropped"]);
    faulty("exactly-once").feed("a\nboom\n").exits(3).says(&["1 dead letter: run with --dead-letters"]);

    scratch.write("kept.jsonl", r#"{"component":"with no line break"}"#);
    for _ in 0..2 {
        let kept = faulty("exactly-once").args(["--dead-letters", "kept.jsonl"]);
        kept.feed("a\nboom\n").exits(3).says(&["1 dead letter: see kept.jsonl"]);
    }
    assert_eq!(scratch.rows("kept.jsonl").texts("component"), ["with no line break", "risky", "risky"]);
}

#[test]
fn what_fails_while_running_exits_with_1() {
    let scratch = Scratch::new();
    scratch.write("file", "");
    for (flag, path) in [("--dead-letters", "no/such/folder.jsonl"), ("--data-dir", "file")] {
        assert_eq!(scratch.run(COPY).args([flag, path]).feed("unread\n").exits(1).says(&[path]).stdout, "");
    }
    let missing = COPY.replace("use: stdin", "use: file, config: { path: missing.txt }");
    let summary = scratch.run(&missing).output().exits(1).summary();
    assert_eq!(summary["outcome"], "halted");
    assert!(summary["reason"].as_str().unwrap().contains("missing.txt"), "{summary:?}");
}

#[test]
fn the_log_level_hides_lesser_lines() {
    let scratch = Scratch::new();
    let failing = scratch.run_file(topology("faulty")).set("guarantee", "exactly-once").set("action", "fail");
    failing.feed("boom\n").exits(3).says(&[" warn  risky[0]: "]);
    for quiet in [failing.clone().args(["--log", "error"]), failing.env("ARASHI_LOG", "ERROR")] {
        let ended = quiet.feed("boom\n").exits(3);
        assert!(!ended.stderr.contains(" warn "), "{ended}");
    }
}
