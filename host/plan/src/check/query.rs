//! A query: pipelines in a graph of their own, which begins with the request.

use arashi_model::{DEFAULT_STREAM, Field, Grouping, Node, Stream, Type};

use super::{Planner, prune::prune, scope::Scope};
use crate::{
    Query, Recipe,
    document::{QuerySpec, Source},
    report::{Checked, Reported},
};

impl Planner<'_> {
    pub(super) fn query(&mut self, query: &QuerySpec) -> Checked<Query> {
        let name = &query.main.name;
        self.scope = Scope::new(true, query.branches.is_ok());
        let streams = vec![Stream::new(DEFAULT_STREAM, vec![Field::new("args", Type::Text)])];
        self.add_node(Node { streams, ..Node::new(format!("{name}:request"), Recipe::Arguments) }, name.span);
        let pipelines = [&query.main].into_iter().chain(query.branches.iter().flatten());
        let jobs = pipelines.filter_map(|pipeline| self.begin_pipeline(pipeline)).collect();
        self.run(jobs)?;

        let answer = self.read(&Source { from: name.clone(), stream: None })?;
        if !self.problems.is_empty() {
            return Err(Reported);
        }
        // While columns are pruned, a last node stands for the client.
        let inputs = vec![answer.parts[0].input(&answer.fields, Grouping::Forward, &[])];
        let client = self.add_node(Node { inputs, ..Node::new("", Recipe::Arguments) }, name.span);
        let Scope { nodes, wired, .. } = &mut self.scope;
        prune(nodes, wired);
        let answer = nodes.remove(client).inputs.remove(0);
        Ok(Query { name: name.value.clone(), timeout: query.timeout, nodes: std::mem::take(nodes), answer })
    }
}
