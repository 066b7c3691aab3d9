//! Reports, as a user reads them.

use crate::{HEAD, file_refused, refused, report_with};

#[test]
fn every_problem_is_in_one_report_with_its_place_and_fix() {
    let text = "\
name: count
plugins: { words: words }
spouts:
  lines: { use: stdin }
bolts:
  split:
    use: words/splt
    paralelism: 2
    inputs: [{ from: line }]
  judge:
    use: words/judge
    parallelism: many
    inputs: [{ from: lines, fields: [Line] }]
  count:
    use: words/count
    parallelism: 4
    inputs: [{ from: judge, stream: LongWord }]
  out: { use: stdout, inputs: [{ from: judge, stream: long-word }] }
";
    let expected = "\
error: the plugin `words` has no bolt or sink `splt`
 --> t.yaml:7:10
7 |     use: words/splt
  |          ^^^^^^^^^^
  = help: did you mean `split`?

error: a bolt has no key `paralelism`
 --> t.yaml:8:5
8 |     paralelism: 2
  |     ^^^^^^^^^^
  = help: did you mean `parallelism`?

error: there is no spout, bolt or pipeline `line`
 --> t.yaml:9:22
9 |     inputs: [{ from: line }]
  |                      ^^^^
  = help: did you mean `lines`?

error: `parallelism` must be a whole number from 1 to 1024, but is `many`
  --> t.yaml:12:18
12 |     parallelism: many
   |                  ^^^^

error: `lines` has no field `Line`
  --> t.yaml:13:38
13 |     inputs: [{ from: lines, fields: [Line] }]
   |                                      ^^^^
   = help: did you mean `line`?

error: `count` keeps state in 4 tasks, but this input is not grouped by its key
  --> t.yaml:17:22
17 |     inputs: [{ from: judge, stream: LongWord }]
   |                      ^^^^^
   = help: write `grouping: fields, by: [word]`

error: `judge` has no stream `long-word`
  --> t.yaml:18:55
18 |   out: { use: stdout, inputs: [{ from: judge, stream: long-word }] }
   |                                                       ^^^^^^^^^
   = help: did you mean `LongWord`?

the topology has 7 problems";
    assert_eq!(report_with(text, &[]).to_string(), expected);
}

#[test]
fn an_unknown_component_stream_or_key_field_is_refused() {
    let counter = |input: &str| {
        format!(
            "  1: {{ use: p/random-words, parallelism: 3 }}\n\
             bolts:\n  2: {{ use: p/count, parallelism: 4, inputs: [{{ grouping: fields, {input} }}] }}\n"
        )
    };
    crate::plan(&counter("from: 1, by: [word]"));
    refused(&counter("from: 3, by: [word]"), "3", "there is no spout, bolt or pipeline `3`");
    refused(&counter("from: 1, by: [absent]"), "absent", "its fields: `word`");
    refused(&counter("from: 1, stream: absent, by: [word]"), "absent", "its streams: `default`");
}

#[test]
fn a_use_that_is_missing_or_misplaced_says_where_it_belongs() {
    let bolt = |uses: &str| format!("bolts:\n  b: {{ use: {uses}, inputs: {{ from: lines }} }}\n");
    refused(&bolt("split"), "split", "did you mean `p/split`?");
    refused(&bolt("stdot"), "stdot", "did you mean `stdout`?");
    refused(&bolt("q/split"), "q/split", "there is no plugin `q`");
    refused(&bolt("p/orders"), "p/orders", "it belongs under `spouts:`");
    refused(&bolt("p/median"), "p/median", "is no bolt or sink, but an aggregator");
    refused(&bolt("stdout, limits: { memory: 8MiB }"), "limits", "`limits` are for plugins");
    refused(&bolt("stdout, tick: 1s"), "tick", "gets no ticks");
    refused(&bolt("p/split, config: { fine: 1, refused: 2 }"), "refused", "`p/split`: bad `refused`");
    refused("  more: { use: stdin, parallelism: 2 }\n", "2", "runs as one task");
}

#[test]
fn one_mistake_gives_one_problem() {
    let text = "name: t\nplugins: { broken: x.wasm }\nspouts: { s: { use: broken/orders } }\n\
                bolts: { b: { use: broken/split, inputs: { from: s } }, c: { use: stdout, inputs: { from: b } } }\n\
                pipelines: { a: { from: b, steps: [{ persistent-aggregate: { use: count, state: n } }] } }\n\
                queries: { q: { steps: [{ state-query: { state: n } }, { project: count }] } }\n";
    file_refused(text, "x.wasm", "the plugin `broken` cannot be used: it is not WebAssembly");
    refused("bolts:\n  lines: { use: stdout, inputs: { from: orders } }\n", "lines: { use: stdout", "used twice");
    refused("bolts:\n  b: { use: stdout, input: { from: lines } }\n", "input", "did you mean `inputs`?");
    file_refused("name: t\n", "name", "has no spout");
}

#[test]
fn a_report_stops_growing() {
    let keys: String = (0..5000).map(|n| format!("key{n}: 1\n")).collect();
    let report = report_with(&format!("{HEAD}{keys}"), &[]);
    assert_eq!(report.problems.len(), 201);
    assert!(report.problems[200].message.contains("more problems"));
}

#[test]
fn a_file_cannot_command_the_terminal() {
    let shown = report_with(&format!("{HEAD}guarantee: \"\\e[2J\\nerror: forged\\u202e\"\n"), &[]).to_string();
    assert!(!shown.contains(['\u{1b}', '\u{202e}']) && !shown.contains("\nerror"), "{shown}");
}

#[test]
fn carets_line_up_under_wide_characters() {
    let shown = report_with(
        &format!("{HEAD}bolts: {{ b: {{ config: {{ 語: 語 }}, use: no, inputs: {{ from: lines }} }} }}"),
        &[],
    );
    assert!(shown.to_string().contains(&format!("\n  | {}^^\n", " ".repeat(39))), "{shown}");
}
