//! The planner through its public interface, with a made-up catalog in place of plugins.

mod catalog;
mod components;
mod diagrams;
mod files;
mod mutation;
mod pipelines;
mod queries;
mod reports;
mod soundness;
mod windows;

use std::path::Path;

use arashi_model::{Grouping, Node};
use arashi_plan::{Plan, Recipe, Report, TopologyFile};

/// What most tests begin with. `orders` has event time only where a test declares it again.
const HEAD: &str = "name: test\nplugins: { p: p }\nspouts:\n  lines: { use: stdin }\n  orders: { use: p/orders }\n";

fn check_bytes(bytes: &[u8], sets: &[(&str, &str)]) -> Result<Plan, Report> {
    let sets: Vec<_> = sets.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    let (folder, working_folder) = (Path::new("/files"), Path::new("/working"));
    let document = arashi_plan::parse(&TopologyFile { name: "t.yaml", bytes, folder, working_folder, sets: &sets });
    let plan = arashi_plan::check(document, &catalog::MadeUp);
    plan.inspect(soundness::check).inspect_err(|report| assert!(!report.problems.is_empty(), "refused for no reason"))
}

#[track_caller]
fn plan_with(text: &str, sets: &[(&str, &str)]) -> Plan {
    check_bytes(text.as_bytes(), sets).unwrap_or_else(|report| panic!("{report}"))
}

#[track_caller]
fn plan(body: &str) -> Plan {
    plan_with(&format!("{HEAD}{body}"), &[])
}

#[track_caller]
fn report_with(text: &str, sets: &[(&str, &str)]) -> Report {
    check_bytes(text.as_bytes(), sets).err().unwrap_or_else(|| panic!("accepted:\n{text}"))
}

/// Checks that a whole file has one problem, which is marked at `culprit` and whose text has `says` in it.
#[track_caller]
fn file_refused(text: &str, culprit: &str, says: &str) {
    let report = report_with(text, &[]);
    let [problem] = &report.problems[..] else { panic!("{report}") };
    let line = problem.line.map_or("", |line| text.lines().nth(line - 1).unwrap());
    let marked: String = line.chars().skip(problem.column.unwrap_or(1) - 1).collect();
    assert!(marked.starts_with(culprit) && problem.to_string().contains(says), "{report}");
}

#[track_caller]
fn refused(body: &str, culprit: &str, says: &str) {
    file_refused(&format!("{HEAD}{body}"), culprit, says);
}

/// The pipeline `a`, of 4 tasks.
fn pipeline(from: &str, steps: &[&str]) -> String {
    let steps: String = steps.iter().map(|step| format!("      - {step}\n")).collect();
    format!("pipelines:\n  a:\n    from: {from}\n    parallelism: 4\n    steps:\n{steps}")
}

const SINK: &str = "bolts:\n  out: { use: stdout, inputs: { from: a } }\n";

#[track_caller]
fn node<'a>(plan: &'a Plan, name: &str) -> &'a Node<Recipe> {
    plan.graph.nodes.iter().find(|node| node.name == name).unwrap_or_else(|| panic!("no node `{name}`"))
}

/// Each edge as `TO*TASKS <- FROM/STREAM GROUPING(KEY) [FIELDS]`, naming the sender's fields.
fn edges(nodes: &[Node<Recipe>]) -> Vec<String> {
    let mut edges = Vec::new();
    for node in nodes {
        for input in &node.inputs {
            let (from, stream) = (&nodes[input.from], &nodes[input.from].streams[input.stream]);
            let name = |column: &usize| stream.fields[*column].name.as_str();
            let grouping = match &input.grouping {
                Grouping::Fields(key) => format!("Fields({})", key.iter().map(name).collect::<Vec<_>>().join(" ")),
                Grouping::PartialKey(key) => format!("Partial({})", key.iter().map(name).collect::<Vec<_>>().join(" ")),
                other => format!("{other:?}"),
            };
            let fields: Vec<_> = input.picks.iter().map(|pick| pick.as_ref().map_or("null", name)).collect();
            let stream = if stream.name == "default" { String::new() } else { format!("/{}", stream.name) };
            let (to, tasks, from, fields) = (&node.name, node.parallelism, &from.name, fields.join(" "));
            edges.push(format!("{to}*{tasks} <- {from}{stream} {grouping} [{fields}]"));
        }
    }
    edges
}

#[track_caller]
fn assert_edges(body: &str, expected: &[&str]) {
    assert_eq!(edges(&plan(body).graph.nodes), expected);
}
