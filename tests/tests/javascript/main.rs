//! What only JavaScript plugins meet: bundling, stacks, promises and the engine's own heap.
//! The conformance suite has the rest, and `guest-sdk/js/tests` the SDK's logic.

use arashi_tests::*;

const PLUGIN: &str = r#"import { bolt } from "arashi";
import { shout } from "shouting";
import { check } from "./check.ts";

const leaked: object[] = [];

export const doAsTold = bolt({
  reads: { line: "text" },
  create(setup) {
    const out = setup.stream("default", { line: "text" });
    const emit = (line: string) => out.emit({ line });
    return {
      execute({ line }) {
        check(line);
        if (line === "async") return Promise.resolve("awaited").then(emit);
        if (line === "stray") Promise.resolve("lost").then(emit);
        if (line === "timeout") new Promise((resolve) => setTimeout(resolve, 1));
        if (line === "leak") leaked.push(Array.from({ length: 200_000 }, () => ({ line })));
        emit(shout(line.match(/[\p{L}\d]+/gu)!.join("-")));
      },
    };
  },
});
"#;

const CHECK: &str = r#"interface Unused {
  movesTheLines: true;
}

export function check(line: string) {
  if (line === "throw") throw new RangeError("told to");
}
"#;

const TOPOLOGY: &str = r#"
name: told
plugins: { js: plugin }
spouts:
  lines: { use: file, config: { path: input.txt } }
bolts:
  told: { use: js/do-as-told, limits: { call-time: 60s }, inputs: [{ from: lines }] }
  out: { use: stdout, inputs: [{ from: told }] }
"#;

/// A project that depends on a package of its own, so that no registry is asked for it.
fn project(entry: &str, dependency: &str) -> Scratch {
    let dir = Scratch::new();
    dir.write("shouting/package.json", r#"{ "name": "shouting", "version": "1.0.0" }"#);
    dir.write("shouting/index.js", dependency);
    dir.write("plugin/.npmrc", "install-links=true\n");
    dir.write("plugin/package.json", "\u{feff}{ \"dependencies\": { \"shouting\": \"file:../shouting\" } }\r\n");
    dir.write("plugin/src/index.ts", entry);
    dir.write("plugin/src/check.ts", CHECK.replace('\n', "\r\n"));
    dir
}

#[test]
#[ignore = "needs Node"]
fn a_bundled_plugin_runs_and_loses_nothing_silently() {
    let dir = project(PLUGIN, "exports.shout = (text) => text.toUpperCase();");
    let run = |input: &[&str]| {
        dir.write("input.txt", lines(input));
        dir.run(TOPOLOGY).dead_letters().output()
    };

    let ran = run(&["naïve, буря!", "throw", "async"]).exits(3);
    assert_eq!(ran.rows().texts("line"), ["NAÏVE-БУРЯ", "awaited"]);
    let stack = "RangeError: told to\n    at check (src/check.ts:6)\n    at execute (src/index.ts:14)";
    assert_eq!(dir.dead_letters().texts("reason"), [stack]);

    let strayed = run(&["stray"]).exits(1).says(&["had not awaited"]);
    assert!(!strayed.stderr.contains("building"), "installing a dependency is no change{strayed}");
    run(&["timeout"]).exits(1).says(&["no `setTimeout` in a plugin", "src/index.ts:17"]);

    let leaking = run(&["leak"; 8]).succeeds().says(&["out of memory"]);
    assert_eq!(leaking.rows().texts("line"), ["LEAK"; 8]);
    assert!(leaking.summary().count("told", "restarts") > 0, "{leaking}");
}

#[test]
#[ignore = "needs Node"]
fn a_build_that_fails_says_where_and_why() {
    let dir = project(PLUGIN, r#"exports.shout = require("node:fs").readFileSync;"#);
    let refuses = |texts: &[&str]| {
        let built = dir.arashi(["build", "plugin"]).output().says(texts);
        assert!(!built.exit.success(), "{built}");
    };
    refuses(&["the package `shouting` needs Node's `node:fs`"]);

    let entry = |source: &[u8]| dir.write("plugin/src/index.ts", source);
    entry(b"import 'absent';");
    refuses(&["`absent`, which is not installed", "src/index.ts:1"]);
    entry(b"\nexport const = 1;");
    refuses(&["src/index.ts:2"]);
    entry(b"export const word = 'caf\xe9';");
    refuses(&["index.ts is not in UTF-8"]);
    entry(b"import { check } from './check';\ncheck('throw');");
    refuses(&["RangeError: told to", "at check (src/check.ts:6)", "at src/index.ts:2"]);
    dir.write("plugin/package.json", r#"{ "dependencies": { "arashi": "1" } }"#);
    refuses(&["which is not this SDK"]);
}

#[test]
fn a_missing_node_is_named() {
    let dir = project(PLUGIN, "");
    let built = dir.arashi(["build", "plugin"]).env("PATH", dir.path("nothing")).output();
    assert!(!built.exit.success(), "{built}");
    built.says(&["needs `node`", "install Node.js 20.19"]);
}

#[test]
#[ignore = "needs Node"]
fn the_example_counts_words() {
    let (dir, text) = (Scratch::new(), prose(1, 2000) + "\tnaïve\u{a0}one 嵐\u{c}😀  嵐\n");
    dir.write("input.txt", &text);
    let ran = dir.run_file(repository("plugins/words-js/word-count.yaml")).set("input", "input.txt").output();
    assert_eq!(Counts::from_iter(ran.succeeds().rows().pairs("word", "count")), count_words(&text));
}
