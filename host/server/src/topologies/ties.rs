//! What binds parts of a topology to one node of a cluster.

use std::convert::Infallible;

use arashi_model::{Kind, Node};
use arashi_plan::{Export, Plan, Recipe, Request};

/// The built-ins that are reached through the topology's owner, or use its process.
const OWNERS_OWN: [(Kind, &str); 3] = [(Kind::Spout, "http"), (Kind::Spout, "stdin"), (Kind::Sink, "stdout")];

/// The components whose tasks stay on the topology's owner.
pub(super) fn homebound(plan: &Plan) -> Vec<String> {
    let is_bound = |export: &Export| {
        uses_files(export) || (export.plugin.is_none() && OWNERS_OWN.contains(&(export.kind, &export.name)))
    };
    plan.graph.nodes.iter().filter(|node| exports(node).iter().any(is_bound)).map(|node| node.name.clone()).collect()
}

/// The first component, or step of a query, that uses a node's own files.
pub(super) fn user_of_files(plan: &Plan) -> Option<&str> {
    let mut nodes = plan.graph.nodes.iter().chain(plan.queries.iter().flat_map(|query| &query.nodes));
    nodes.find(|node| exports(node).iter().any(uses_files)).map(|node| &*node.name)
}

fn uses_files(export: &Export) -> bool {
    match export.plugin {
        Some(_) => export.requests.iter().any(|request| matches!(request, Request::Folder { .. })),
        None => arashi_connectors::find(export.kind, &export.name).is_some_and(|it| !it.path_keys.is_empty()),
    }
}

fn exports(node: &Node<Recipe>) -> Vec<Export> {
    let mut exports = Vec::new();
    match node.body.clone() {
        Recipe::Export(described) => exports.push(described.export),
        Recipe::Step(step) => {
            let Ok(_) = step.try_map(|described, _| {
                exports.push(described.export);
                Ok::<_, Infallible>(())
            });
        }
        Recipe::Arguments => {}
    }
    exports
}
