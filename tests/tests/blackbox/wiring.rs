//! A badly wired topology is refused before anything runs.

use arashi_tests::*;

const SOUND: &str = r#"name: wiring
plugins:
  words: ${plugins}/words
  probes: ${fixtures}/probes
spouts:
  names: { use: words/random-words, parallelism: 3, config: { count: 10 } }
bolts:
  counter:
    use: words/count
    parallelism: 4
    inputs: [{ from: names, stream: default, grouping: fields, by: [word] }]
  out: { use: stdout, inputs: [{ from: counter }] }
"#;

fn problems(yaml: &str) -> Rows {
    let report = Scratch::new().on_yaml("validate", yaml).args(["--json"]).output().exits(2).rows();
    Rows(report[0]["problems"].as_array().unwrap().clone())
}

/// The line and column at which `text` first appears.
fn position(yaml: &str, text: &str) -> [i64; 2] {
    let before = &yaml[..yaml.find(text).unwrap()];
    [before.split('\n').count(), before.rsplit('\n').next().unwrap().len() + 1].map(|number| number as i64)
}

#[track_caller]
fn assert_points_at(problem: &Value, yaml: &str, culprit: &str, fix: &str) {
    assert_eq!(["line", "column"].map(|key| problem[key].as_i64().unwrap()), position(yaml, culprit), "{problem}");
    assert!(problem["message"].as_str().unwrap().contains(culprit), "{problem}");
    assert!(problem["help"].as_str().unwrap().contains(fix), "{problem}");
}

#[test]
fn sound_wiring_runs() {
    assert_eq!(Scratch::new().run(SOUND).output().succeeds().rows().len(), 30);
}

#[test]
fn an_unknown_name_is_refused_with_its_place_and_the_likely_fix() {
    for (key, right, wrong) in [
        ("from: ", "names", "nomes"),
        ("stream: ", "default", "defualt"),
        ("by: [", "word", "wrod"),
        ("use: words/", "count", "cuont"),
        ("    ", "parallelism", "paralelism"),
    ] {
        let yaml = SOUND.replacen(&format!("{key}{right}"), &format!("{key}{wrong}"), 1);
        let problems = problems(&yaml);
        assert_eq!(problems.len(), 1, "{problems:?}");
        let problem = &problems[0];
        assert_eq!(problem["line"], position(&yaml, wrong)[0], "{problem}");
        assert!(problem["message"].as_str().unwrap().contains(wrong), "{problem}");
        assert!(problem["help"].as_str().unwrap().contains(right), "{problem}");

        let ended = Scratch::new().run(&yaml).output().exits(2);
        assert!(ended.rows().iter().all(|row| row.get("word").is_none()), "it ran{ended}");
    }
}

#[test]
fn every_problem_is_in_one_report() {
    let yaml = SOUND.replace("by: [word]", "by: [wrod]").replace("from: counter", "from: conter") + "timeuot: 2s\n";
    let problems = problems(&yaml);
    assert_eq!(problems.len(), 3, "{problems:?}");
    let expected = [("wrod", "word"), ("conter", "counter"), ("timeuot", "timeout")];
    for (problem, (culprit, fix)) in problems.iter().zip(expected) {
        assert_points_at(problem, &yaml, culprit, fix);
    }
}

#[test]
fn state_without_a_key_is_refused() {
    let problems = problems(&SOUND.replace("grouping: fields, by: [word]", "grouping: shuffle"));
    assert_eq!(problems.ints("line"), [11]);
    assert!(problems.texts("message")[0].contains("state"), "{problems:?}");
    assert!(problems.texts("help")[0].contains("fields"), "{problems:?}");
}

#[test]
fn a_field_of_the_wrong_type_is_refused() {
    let yaml = format!("{SOUND}  split: {{ use: words/split, inputs: [{{ from: counter, fields: [count] }}] }}\n");
    let problems = problems(&yaml);
    assert_eq!(problems.ints("line"), [13]);
    let message = &problems.texts("message")[0];
    assert!(["count", "int", "text"].iter().all(|word| message.contains(word)), "{message}");
}

#[test]
fn a_direct_stream_and_the_direct_grouping_need_each_other() {
    let route = "  route: { use: probes/route, inputs: [{ from: names, fields: [word] }] }\n";
    for input in ["from: route", "from: names, grouping: direct"] {
        let problems = problems(&format!("{SOUND}{route}  end: {{ use: discard, inputs: [{{ {input} }}] }}\n"));
        assert_eq!(problems.ints("line"), [14]);
        assert!(problems[0].to_string().contains("direct"), "{problems:?}");
    }
}

#[test]
fn exactly_once_is_the_default_unless_the_graph_rules_it_out() {
    let report = |yaml: &str| Scratch::new().on_yaml("validate", yaml).args(["--json"]).output().succeeds().rows();
    assert_eq!(report(SOUND).texts("guarantee"), ["exactly-once"]);

    let holding = "  keeper: { use: probes/hold, inputs: [{ from: names, fields: [word] }] }\n";
    let cycle = "  keeper: { use: words/tag, inputs: [{ from: names }, { from: keeper }] }\n";
    for bolt in [holding, cycle] {
        let report = report(&format!("{SOUND}{bolt}"));
        assert_eq!(report.texts("guarantee"), ["at-least-once"]);
        assert!(report.texts("why")[0].contains("keeper"), "{report:?}");

        let problems = problems(&format!("{SOUND}{bolt}guarantee: exactly-once\n"));
        assert_eq!(problems.len(), 1, "{problems:?}");
        assert!(problems.texts("message")[0].contains("keeper"), "{problems:?}");
    }
}
