//! From a document to a plan: finds what each name means, wires the graph and checks it as a whole.
//!
//! Checking goes on after a problem, and whatever depends on the faulty part stays silent. So the
//! graph may be incomplete while there are problems, and is then thrown away.

mod binding;
mod bolt;
mod budget;
mod component;
mod concurrency;
mod exports;
mod flow;
mod guarantee;
mod keyed;
mod notes;
mod pipeline;
mod prune;
mod query;
mod schedule;
mod scope;
mod secrets;
mod states;
mod time;

use arashi_model::{Graph, Settings, step::Measure};

use self::{budget::Budget, exports::Exports, schedule::Job, scope::Scope, states::States};
use crate::{
    Catalog, Document, Plan, Report,
    document::{Folders, Topology},
    report::{Checked, Problems, Reported, Span, all},
};

const MAX_TASKS: usize = 16_384;

pub fn check(document: Document, catalog: &dyn Catalog) -> Result<Plan, Report> {
    let Document { file, text, folders, mut problems, topology, .. } = document;
    let plan = topology.and_then(|topology| Planner::new(&topology, &folders, catalog, &mut problems).plan(&topology));
    match plan {
        Ok(plan) if problems.is_empty() => Ok(plan),
        _ => Err(problems.into_report(&file, &text)),
    }
}

struct Planner<'a> {
    problems: &'a mut Problems,
    exports: Exports<'a>,
    states: States,
    /// The graph that is being wired: the topology's, and after that each query's.
    scope: Scope,
    budget: Budget,
    /// For windows of time that name none.
    default_clock: Measure,
    notes: Vec<String>,
}

impl<'a> Planner<'a> {
    fn new(topology: &Topology, folders: &'a Folders, catalog: &'a dyn Catalog, problems: &'a mut Problems) -> Self {
        Self {
            exports: Exports::new(&topology.plugins, folders, catalog, problems),
            states: States::new(topology, problems),
            problems,
            scope: Scope::new(false, topology.is_whole),
            budget: Budget::default(),
            default_clock: if topology.has_event_time { Measure::EventTime } else { Measure::ProcessingTime },
            notes: Vec::new(),
        }
    }

    fn plan(mut self, topology: &Topology) -> Checked<Plan> {
        let mut jobs: Vec<Job> = topology.components.iter().filter_map(|it| self.begin_component(it)).collect();
        jobs.extend(topology.pipelines.iter().filter_map(|pipeline| self.begin_pipeline(pipeline)));
        self.run(jobs)?;
        self.check_size(topology);
        self.check_event_times();
        let (guarantee, why_guarantee) = self.guarantee(topology.guarantee);
        self.add_notes(topology);

        let Scope { mut nodes, wired, .. } = std::mem::replace(&mut self.scope, Scope::new(true, true));
        let queries = all(topology.queries.iter().map(|query| self.query(query)));
        self.check_lookups();
        if !self.problems.is_empty() {
            return Err(Reported);
        }
        prune::prune(&mut nodes, &wired);
        let settings = Settings { guarantee, ..topology.settings.clone() };
        let graph = Graph { name: topology.name.clone()?.value, settings, nodes };
        Ok(Plan { graph, queries: queries?, why_guarantee, notes: self.notes })
    }

    fn check_size(&mut self, topology: &Topology) {
        let has_only_queries =
            topology.components.is_empty() && topology.pipelines.is_empty() && !topology.queries.is_empty();
        if topology.is_whole && !has_only_queries && !topology.components.iter().any(|it| it.is_spout) {
            self.problems.add(Span::START, "the topology has no spout", "add one under `spouts:`");
        }
        let tasks: usize = self.scope.nodes.iter().map(|node| node.parallelism).sum();
        if tasks > MAX_TASKS {
            let message = format!("the topology has {tasks} tasks, and the limit is {MAX_TASKS}");
            self.problems.add(Span::NOWHERE, message, "lower `parallelism`");
        }
    }
}
