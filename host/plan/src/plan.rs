//! What a topology file comes to.

use std::time::Duration;

use arashi_model::{Graph, Input, Node, step::Step};

use crate::Described;

#[derive(Clone)]
pub struct Plan {
    /// It has no nodes if the file has only queries.
    pub graph: Graph<Recipe>,
    pub queries: Vec<Query>,
    /// Follows the name of the graph's guarantee and "because".
    pub why_guarantee: String,
    /// What is allowed, but may surprise.
    pub notes: Vec<String>,
}

/// What a node runs.
#[derive(Clone)]
pub enum Recipe {
    /// A spout, bolt or sink, as its description says.
    Export(Described),
    /// A step of a pipeline, or a bolt in its window.
    Step(Step<Described>),
    /// The start of a query: one row, with the text field `args`.
    Arguments,
}

/// A small graph that runs once for each request, on one task.
#[derive(Clone)]
pub struct Query {
    pub name: String,
    pub timeout: Duration,
    /// The first is [`Recipe::Arguments`], and each of the others reads only those before it.
    pub nodes: Vec<Node<Recipe>>,
    pub answer: Input,
}
