//! Pipelines, and the queries that are made of them.

use std::time::Duration;

use super::{
    MAX_SECTION_ENTRIES, keys,
    reader::{Item, Mapping, Reader},
    step::StepSpec,
};
use crate::report::{At, Checked, Reported};

const DEFAULT_QUERY_TIMEOUT: Duration = Duration::from_secs(10);

/// A stream of a spout, bolt, pipeline or step.
pub struct Source {
    pub from: At<String>,
    pub stream: Option<At<String>>,
}

pub struct Pipeline {
    pub name: At<String>,
    /// None for the request of a query.
    pub source: Checked<Option<Source>>,
    pub parallelism: usize,
    pub steps: Vec<Checked<StepSpec>>,
}

pub struct QuerySpec {
    pub timeout: Duration,
    /// Named as the query is. It gives the answer.
    pub main: Pipeline,
    pub branches: Checked<Vec<Pipeline>>,
}

impl Reader<'_> {
    pub(super) fn pipeline(&mut self, item: Item) -> Pipeline {
        let mapping = self.mapping(item, &keys::PIPELINE);
        let mut pipeline = self.any_pipeline(item, &mapping, &keys::BESIDE_STEP);
        pipeline.source = pipeline.source.and_then(|source| source.map(Some).ok_or(Reported));
        pipeline
    }

    pub(super) fn query(&mut self, item: Item) -> QuerySpec {
        let mapping = self.mapping(item, &keys::QUERY);
        let main = self.any_pipeline(item, &mapping, &keys::BESIDE_QUERY_STEP);
        let Ok(mapping) = mapping else {
            return QuerySpec { timeout: DEFAULT_QUERY_TIMEOUT, main, branches: Err(Reported) };
        };
        let branches = mapping.optional("pipelines", |item| self.named(item, MAX_SECTION_ENTRIES)).map(|branches| {
            let branch = |item| {
                let mapping = self.mapping(item, &keys::QUERY_BRANCH);
                self.any_pipeline(item, &mapping, &keys::BESIDE_QUERY_STEP)
            };
            branches.into_iter().flatten().map(branch).collect()
        });
        QuerySpec { timeout: mapping.or("timeout", DEFAULT_QUERY_TIMEOUT, |item| self.deadline(item)), main, branches }
    }

    fn any_pipeline(&mut self, item: Item, mapping: &Checked<Mapping>, beside_step: &[keys::Key]) -> Pipeline {
        self.parts += 1;
        let name = item.key.span.of(item.key.to_string());
        let Ok(mapping) = mapping else {
            return Pipeline { name, source: Err(Reported), parallelism: 1, steps: vec![Err(Reported)] };
        };
        let steps = match mapping.required("steps").and_then(|item| self.nonempty_list(item, super::MAX_PARTS)) {
            Ok(steps) => steps.into_iter().map(|item| self.step(item, beside_step)).collect(),
            Err(reported) => vec![Err(reported)],
        };
        let source = match (mapping.get("from"), mapping.get("stream")) {
            (Some(_), _) => self.source_in(mapping).map(Some),
            (None, Some(stream)) => Err(self.problems.add_plain(stream.key.span, "`stream` needs a `from`")),
            (None, None) => Ok(None),
        };
        Pipeline { name, source, parallelism: self.parallelism(mapping, item.key.span).value, steps }
    }

    /// A name, or `{ from, stream }`.
    pub(super) fn source(&mut self, item: Item) -> Checked<Source> {
        self.parts += 1;
        if item.yaml.entries().is_none() {
            return Ok(Source { from: self.text(item)?, stream: None });
        }
        let mapping = self.mapping(item, &keys::SOURCE)?;
        self.source_in(&mapping)
    }

    pub(super) fn source_in(&mut self, mapping: &Mapping) -> Checked<Source> {
        let stream = mapping.optional("stream", |item| self.text(item));
        let from = mapping.required("from")?;
        if from.yaml.is_list() {
            return Err(self.mismatch(
                from,
                "one name",
                "a bolt can have many `inputs`, and a pipeline a `merge` step",
            ));
        }
        Ok(Source { from: self.text(from)?, stream: stream? })
    }
}
