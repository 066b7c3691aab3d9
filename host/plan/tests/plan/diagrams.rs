use arashi_plan::{dot, mermaid};

use crate::{plan, plan_with};

const SMALL: &str = "\
name: small
plugins: { p: p }
spouts: { words: { use: p/random-words } }
bolts:
  judge: { use: p/judge, parallelism: 5, inputs: { from: words, grouping: fields, by: word } }
  end: { use: stdout, inputs: { from: judge, stream: LongWord } }
queries: { echo: { steps: { project: args } } }
";

#[test]
fn mermaid_shows_components_streams_groupings_and_queries() {
    let expected = r#"flowchart LR
  n0_0(["words<br>p/random-words"])
  n0_1["judge<br>p/judge, 5 tasks"]
  n0_2[["end<br>stdout"]]
  n0_0 -->|"fields (word)"| n0_1
  n0_1 -->|"LongWord, shuffle"| n0_2
  subgraph g1 ["query echo"]
    n1_0(["args"])
    n1_1[["answer"]]
    n1_0 --> n1_1
  end"#;
    assert_eq!(mermaid(&plan_with(SMALL, &[])), expected);
}

#[test]
fn dot_shows_the_same() {
    let expected = r#"digraph "small" {
  rankdir=LR
  n0_0 [shape=ellipse, label="words\np/random-words"]
  n0_1 [shape=box, label="judge\np/judge, 5 tasks"]
  n0_2 [shape=cylinder, label="end\nstdout"]
  n0_0 -> n0_1 [label="fields (word)"]
  n0_1 -> n0_2 [label="LongWord, shuffle"]
  subgraph cluster_1 {
    label="query echo"
    n1_0 [shape=ellipse, label="args"]
    n1_1 [shape=cylinder, label="answer"]
    n1_0 -> n1_1 [label=""]
  }
}"#;
    assert_eq!(dot(&plan_with(SMALL, &[])), expected);
}

#[test]
fn a_plugins_names_stay_text() {
    let plan = plan(
        "bolts:\n  odd: { use: p/odd, inputs: { from: lines, fields: line } }\n  \
         out: { use: stdout, inputs: { from: odd, stream: 'a\"]|<b>%%`\\', grouping: partial-key } }\n",
    );
    let escaped = r#"|"a#34;#93;#124;#60;b#62;#37;#37;#96;#92;, partial-key (x#34;#38;#92;u#123;1b#125;)"|"#;
    assert!(mermaid(&plan).contains(escaped), "{}", mermaid(&plan));
    assert!(dot(&plan).contains(r#"[label="a\"]|<b>%%`\\, partial-key (x\"&amp;\\u{1b})"]"#), "{}", dot(&plan));
}
