//! `validate` and `graph`, which plan a topology without running it.

use arashi_plan::Plan;
use serde_json::json;

use crate::{
    arguments::{DiagramFormat, Graph, Validate},
    exit::{Exit, Failure},
    load, terminal,
};

pub fn validate(arguments: &Validate) -> Result<Exit, Failure> {
    let plan = match load::topology(&arguments.source) {
        Ok((plan, _)) => plan,
        Err(failure) => return failure.into_result(arguments.json),
    };
    if arguments.json {
        let report = json!({
            "valid": true,
            "problems": [],
            "topology": plan.graph.name,
            "guarantee": plan.graph.settings.guarantee,
            "why": plan.why_guarantee,
            "notes": plan.notes,
        });
        terminal::print_json(&report.to_string())?;
    } else {
        terminal::print_lines(&format!("{} is valid\n{}", plan.graph.name, promises(&plan)))?;
    }
    Ok(Exit::Done)
}

/// The guarantee, why, and where it falls short.
pub fn promises(plan: &Plan) -> String {
    let guarantee = format!("guarantee: {} ({})", plan.graph.settings.guarantee.name(), plan.why_guarantee);
    plan.notes.iter().fold(guarantee, |text, note| format!("{text}\nnote: {note}"))
}

pub fn graph(arguments: &Graph) -> Result<Exit, Failure> {
    let (plan, _) = load::topology(&arguments.source)?;
    let diagram = match arguments.format {
        DiagramFormat::Mermaid => arashi_plan::mermaid(&plan),
        DiagramFormat::Dot => arashi_plan::dot(&plan),
    };
    if arguments.json {
        let report = json!({ "topology": plan.graph.name, "format": arguments.format, "diagram": diagram });
        terminal::print_json(&report.to_string())?;
    } else {
        terminal::print_lines(&diagram)?;
    }
    Ok(Exit::Done)
}
