//! Draws a plan as Mermaid or DOT.
//!
//! Shapes get made-up identifiers, and names go only into escaped labels, so that no name can be
//! taken for syntax or markup.

use std::fmt::Write;

use arashi_model::{DEFAULT_STREAM, Input, Kind, Node, step::Step};

use crate::{
    Plan, Recipe,
    wording::{counted, printable},
};

pub fn mermaid(plan: &Plan) -> String {
    let mut text = "flowchart LR\n".to_owned();
    for (number, Group { title, shapes, arrows }) in groups(plan).into_iter().enumerate() {
        let indent = if title.is_some() { "    " } else { "  " };
        if let Some(title) = &title {
            _ = writeln!(text, "  subgraph g{number} [\"{}\"]", mermaid_text(title));
        }
        for (index, (role, lines)) in shapes.iter().enumerate() {
            let label = lines.iter().map(|line| mermaid_text(line)).collect::<Vec<_>>().join("<br>");
            let (open, close) = match role {
                Role::Start => ("([", "])"),
                Role::Middle => ("[", "]"),
                Role::End => ("[[", "]]"),
            };
            _ = writeln!(text, "{indent}n{number}_{index}{open}\"{label}\"{close}");
        }
        for (from, to, label) in arrows {
            let label = if label.is_empty() { label } else { format!("|\"{}\"|", mermaid_text(&label)) };
            _ = writeln!(text, "{indent}n{number}_{from} -->{label} n{number}_{to}");
        }
        if title.is_some() {
            text.push_str("  end\n");
        }
    }
    text.trim_end().to_owned()
}

pub fn dot(plan: &Plan) -> String {
    let mut text = format!("digraph \"{}\" {{\n  rankdir=LR\n", dot_text(&plan.graph.name));
    for (number, Group { title, shapes, arrows }) in groups(plan).into_iter().enumerate() {
        let indent = if title.is_some() { "    " } else { "  " };
        if let Some(title) = &title {
            _ = writeln!(text, "  subgraph cluster_{number} {{\n    label=\"{}\"", dot_text(title));
        }
        for (index, (role, lines)) in shapes.iter().enumerate() {
            let label = lines.iter().map(|line| dot_text(line)).collect::<Vec<_>>().join("\\n");
            let shape = match role {
                Role::Start => "ellipse",
                Role::Middle => "box",
                Role::End => "cylinder",
            };
            _ = writeln!(text, "{indent}n{number}_{index} [shape={shape}, label=\"{label}\"]");
        }
        for (from, to, label) in arrows {
            _ = writeln!(text, "{indent}n{number}_{from} -> n{number}_{to} [label=\"{}\"]", dot_text(&label));
        }
        if title.is_some() {
            text.push_str("  }\n");
        }
    }
    text + "}"
}

/// Mermaid reads labels as HTML, Markdown and directives, so all but harmless characters become entities.
fn mermaid_text(text: &str) -> String {
    let escape = |c: char| match c.is_alphanumeric() || " -,./()".contains(c) {
        true => c.to_string(),
        false => format!("#{};", u32::from(c)),
    };
    printable(text).chars().map(escape).collect()
}

fn dot_text(text: &str) -> String {
    printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}

/// The topology's graph, or one query's.
struct Group {
    title: Option<String>,
    shapes: Vec<(Role, Vec<String>)>,
    arrows: Vec<(usize, usize, String)>,
}

enum Role {
    Start,
    Middle,
    End,
}

fn groups(plan: &Plan) -> Vec<Group> {
    let queries = plan.queries.iter().map(|query| {
        let mut group = group(Some(format!("query {}", query.name)), &query.nodes);
        group.arrows.push((query.answer.from, group.shapes.len(), String::new()));
        group.shapes.push((Role::End, vec!["answer".to_owned()]));
        group
    });
    [group(None, &plan.graph.nodes)].into_iter().chain(queries).collect()
}

fn group(title: Option<String>, nodes: &[Node<Recipe>]) -> Group {
    let edges = nodes.iter().enumerate().flat_map(|(to, node)| node.inputs.iter().map(move |input| (input, to)));
    let arrows = edges.map(|(input, to)| (input.from, to, arrow_label(input, &nodes[input.from], title.is_none())));
    Group { arrows: arrows.collect(), shapes: nodes.iter().map(shape).collect(), title }
}

fn shape(node: &Node<Recipe>) -> (Role, Vec<String>) {
    let (role, runs) = match &node.body {
        Recipe::Arguments => return (Role::Start, vec!["args".to_owned()]),
        Recipe::Export(it) if it.export.kind == Kind::Spout => (Role::Start, it.export.to_string()),
        Recipe::Export(it) if it.export.kind == Kind::Sink => (Role::End, it.export.to_string()),
        Recipe::Export(it) => (Role::Middle, it.export.to_string()),
        Recipe::Step(step) => (Role::Middle, step_label(step)),
    };
    let tasks = if node.parallelism > 1 { format!(", {}", counted(node.parallelism, "task")) } else { String::new() };
    (role, vec![node.name.clone(), runs + &tasks])
}

fn step_label(step: &Step<crate::Described>) -> String {
    let kind = match step {
        Step::Each { bolt, .. } => return format!("each {}", bolt.export.export),
        Step::Filter { bolt } => return format!("filter {}", bolt.export.export),
        Step::StateQuery { state, .. } => return format!("state-query {state}"),
        Step::StateScan { state, .. } => return format!("state-scan {state}"),
        Step::Pass => "pass",
        Step::FilterNull { .. } => "filter-null",
        Step::Distinct { .. } => "distinct",
        Step::Combine(_) => "combine",
        Step::Aggregate { .. } => "aggregate",
        Step::PersistentAggregate { .. } => "persistent-aggregate",
        Step::Store { .. } => "partition-persist",
        Step::Join(_) => "join",
        Step::Window { .. } => "window",
    };
    kind.to_owned()
}

fn arrow_label(input: &Input, from: &Node<Recipe>, has_tasks: bool) -> String {
    let stream = &from.streams[input.stream];
    let key = |key: &[usize]| key.iter().map(|&column| &*stream.fields[column].name).collect::<Vec<_>>().join(", ");
    let grouping = match input.grouping.key() {
        [] => input.grouping.name().to_owned(),
        by => format!("{} ({})", input.grouping.name(), key(by)),
    };
    let parts = [(stream.name != DEFAULT_STREAM).then(|| stream.name.clone()), has_tasks.then_some(grouping)];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
