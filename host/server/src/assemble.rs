//! Turns a plan's recipes into things that run.

use std::sync::Arc;

use arashi_model::{Body, ConfigProblem, Fault, Graph, Kind, Node, OperatorFactory};
use arashi_plan::{Described, Recipe};

use crate::Plugins;

pub(crate) fn graph(plan: &Graph<Recipe>, plugins: &Plugins) -> Result<Graph<Body>, Fault> {
    let nodes = plan.nodes.iter().map(|node| body(node, plugins).map(|body| node.clone().with_body(body)));
    Ok(Graph { name: plan.name.clone(), settings: plan.settings.clone(), nodes: nodes.collect::<Result<_, _>>()? })
}

/// For a query, which has neither spouts nor sinks.
pub(crate) fn operator(node: &Node<Recipe>, plugins: &Plugins) -> Result<Arc<dyn OperatorFactory>, Fault> {
    match body(node, plugins)? {
        Body::Operator(factory) => Ok(factory),
        Body::Source(_) | Body::Sink(_) => Err(Fault::fatal(format!("{}: it cannot be part of a query", node.name))),
    }
}

fn body(node: &Node<Recipe>, plugins: &Plugins) -> Result<Body, Fault> {
    let body = match &node.body {
        Recipe::Export(described) if described.export.plugin.is_none() => built_in(described, plugins),
        Recipe::Export(described) => export(described, plugins).map(|export| match described.description.kind {
            Kind::Spout => Body::Source(Arc::new(export)),
            Kind::Sink => Body::Sink(Arc::new(export)),
            Kind::Bolt | Kind::Aggregator => Body::Operator(Arc::new(export)),
        }),
        Recipe::Step(step) => {
            let step = step.clone().try_map(|described, _| export(&described, plugins));
            step.map(|step| Body::Operator(arashi_operators::factory(step)))
        }
        Recipe::Arguments => Err(Fault::fatal("only a query has arguments")),
    };
    body.map_err(|fault| Fault::new(fault.kind, format!("{}: {fault}", node.name)))
}

fn built_in(described: &Described, plugins: &Plugins) -> Result<Body, Fault> {
    let join = |problems: Vec<ConfigProblem>| problems.into_iter().map(|it| it.message).collect::<Vec<_>>().join("; ");
    plugins.connector(&described.export).map(|connector| connector.body).map_err(join).map_err(Fault::fatal)
}

fn export(described: &Described, plugins: &Plugins) -> Result<arashi_sandbox::Export, Fault> {
    let Described { export, description } = described;
    let plugin =
        export.plugin.as_deref().ok_or_else(|| Fault::fatal(format!("`{export}` is not a plugin's export")))?;
    let reach = plugins.reach(plugin, &export.requests)?;
    Ok(plugins.get(plugin).map_err(Fault::fatal)?.export(
        &export.name,
        &export.config,
        description.clone(),
        export.limits,
        reach,
    ))
}
