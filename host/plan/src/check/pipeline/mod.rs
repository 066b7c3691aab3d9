//! Compiles a pipeline, one step at a time, into nodes of the same graph as spouts and bolts.

mod aggregate;
mod cursor;
mod function;
mod join;
mod names;
mod state;

use arashi_model::{
    DEFAULT_STREAM, Grouping, Kind,
    step::{LATE_STREAM, Step},
};
use indexmap::IndexMap;

use self::cursor::{Cursor, Key, Route};
use super::{Planner, flow::Flow, schedule::Job, scope::Outlet};
use crate::{
    Described,
    document::{Action, CallRole, EventTimeSpec, Pipeline, Reach, StepSpec},
    report::{At, Checked, Reported},
};

pub struct Progress<'d> {
    pub pipeline: &'d Pipeline,
    steps: Vec<Checked<Prepared<'d>>>,
    /// None until its source has been read.
    next: Option<usize>,
    cursor: Checked<Cursor>,
    /// Of its windows by event time.
    late: Vec<Flow>,
}

/// A step, with what can be known before its input is.
struct Prepared<'d> {
    spec: &'d StepSpec,
    /// `PIPELINE.STEP`, at the step's key.
    name: At<String>,
    /// One for its function, or for each of its aggregators. A built-in aggregator has none.
    plugins: Vec<Checked<Option<Described>>>,
}

impl Planner<'_> {
    pub(super) fn begin_pipeline<'d>(&mut self, pipeline: &'d Pipeline) -> Option<Job<'d>> {
        self.declare(&pipeline.name).ok()?;
        let mut steps: Vec<_> = pipeline.steps.iter().map(|spec| self.prepare(spec.as_ref()?)).collect();
        self.name_steps(&pipeline.name, &mut steps);
        Some(Job::Pipeline(Box::new(Progress { pipeline, steps, next: None, cursor: Err(Reported), late: Vec::new() })))
    }

    fn prepare<'d>(&mut self, spec: &'d StepSpec) -> Checked<Prepared<'d>> {
        let is_for_streams =
            spec.action.writes().is_some() || matches!(spec.action, Action::Window(_) | Action::EventTime(_));
        if self.scope.is_query && is_for_streams {
            let message = format!("a query cannot have the step `{}`", spec.kind);
            return Err(self.problems.add(spec.kind.span, message, "do that in a pipeline, and query its state"));
        }
        let plugins = match &spec.action {
            Action::Call(_, call) => vec![self.describe(&call.uses, &[Kind::Bolt]).map(Some)],
            Action::Aggregate(_, aggregators) => aggregators.iter().map(|it| self.find_aggregator(it)).collect(),
            _ => Vec::new(),
        };
        Ok(Prepared { spec, name: spec.kind.clone(), plugins })
    }

    /// The bolt or pipeline that must get further before this pipeline can.
    pub(super) fn awaited_by_step<'s>(&'s self, progress: &'s Progress) -> Option<&'s str> {
        let Some(next) = progress.next else {
            return self.scope.awaited(progress.pipeline.source.as_ref().ok()?.as_ref()?);
        };
        match &progress.steps[next].as_ref().ok()?.spec.action {
            Action::Merge(sources) => sources.iter().find_map(|source| self.scope.awaited(source)),
            Action::Join(join) => self.scope.awaited(&join.with),
            Action::StateQuery(read) | Action::StateScan(read) if !self.scope.is_query => {
                self.states.awaited(&read.state)
            }
            _ => None,
        }
    }

    /// Reads its source or compiles its next step, and says whether that was the last.
    pub(super) fn advance(&mut self, progress: &mut Progress) -> bool {
        let pipeline = progress.pipeline;
        let Some(next) = progress.next else {
            let flow = pipeline.source.as_ref().map_err(Reported::from).and_then(|source| match source {
                Some(source) => self.read(source),
                None => Ok(Flow::of(0, 0, &self.scope.nodes[0].streams[0])),
            });
            (progress.cursor, progress.next) = (flow.map(|flow| Cursor::new(flow, pipeline.parallelism)), Some(0));
            return false;
        };
        let before = std::mem::replace(&mut progress.cursor, Err(Reported));
        if let Ok(step) = &progress.steps[next] {
            let has_window = before.as_ref().is_ok_and(|cursor| cursor.window.is_some());
            progress.cursor = self.compile(step, before);
            let outlet = progress.cursor.as_mut().map_err(|reported| *reported).map(|it| it.outlet(step.name.span));
            progress
                .late
                .extend(outlet.iter().filter(|_| has_window).filter_map(|it| it.streams.get(LATE_STREAM).cloned()));
            self.publish(&step.name, outlet);
        }
        if progress.cursor.is_err() && !self.scope.is_query {
            self.states.give_up_on(&pipeline.name);
        }
        progress.next = Some(next + 1);
        let is_finished = next + 1 == progress.steps.len();
        if is_finished {
            let outlet = self.finish(progress);
            self.publish(&pipeline.name, outlet);
        }
        is_finished
    }

    fn finish(&mut self, progress: &Progress) -> Checked<Outlet> {
        let cursor = progress.cursor.as_ref()?;
        let last = progress.steps.last().ok_or(Reported)?.as_ref()?.spec;
        if let Some(window) = cursor.window {
            return Err(self.problems.add(window.span, "no step uses this window", WINDOW_HELP));
        }
        if let Action::GroupBy(_) = last.action {
            let help = "follow it with a step such as `aggregate`; groups do not reach the pipeline's readers";
            return Err(self.problems.add(last.kind.span, "no step uses these groups", help));
        }
        let mut streams = IndexMap::from([(DEFAULT_STREAM.to_owned(), cursor.flow.clone())]);
        if let [late] = &progress.late[..] {
            streams.insert(LATE_STREAM.to_owned(), late.clone());
        }
        Ok(Outlet { streams, tasks: cursor.next_tasks(), span: progress.pipeline.name.span })
    }

    fn compile(&mut self, step: &Prepared, cursor: Checked<Cursor>) -> Checked<Cursor> {
        let action = &step.spec.action;
        let Ok(mut cursor) = cursor else { return Err(self.check_without_input(action)) };
        if let Some(window) = cursor.window.filter(|_| !can_follow_window(action)) {
            let message = format!("`{}` cannot follow the window on line {}", step.spec.kind, window.span.line);
            return Err(self.problems.add(step.name.span, message, WINDOW_HELP));
        }
        if let Some(tasks) = step.spec.parallelism {
            cursor.set_parallelism(tasks);
        }
        let at = &mut cursor;
        match action {
            Action::Call(role, call) => self.function(at, step, *role, call)?,
            Action::FilterNull(names) => {
                let mut fields = self.columns(at.offered(), names)?;
                fields.retain(|&column| at.flow.fields[column].nullable);
                if !fields.is_empty() {
                    self.add_step(at, &step.name, Step::FilterNull { fields }, Route::Onward);
                }
            }
            Action::Distinct(names) => {
                let key = self.columns(at.offered(), names)?;
                self.add_step(at, &step.name, Step::Distinct { key: key.clone() }, Route::ByKey(key));
                at.key = None;
            }
            Action::Project(names) => at.project(&self.columns(at.offered(), names)?),
            Action::Rename(pairs) => {
                let old: Vec<_> = pairs.iter().map(|(old, _)| old.clone()).collect();
                let columns = self.columns(at.offered(), &old)?;
                columns.iter().zip(pairs).for_each(|(&it, (_, new))| at.flow.fields[it].name.clone_from(new));
            }
            Action::GroupBy(names) | Action::PartitionBy(names) => {
                let columns = self.columns(at.offered(), names)?;
                self.repartition(at, &step.name, &Grouping::Fields(columns.clone()));
                at.key = Some(Key { columns, makes_groups: matches!(action, Action::GroupBy(_)) });
            }
            Action::Repartition(grouping) => {
                self.repartition(at, &step.name, grouping);
                at.key = None;
            }
            Action::Aggregate(reach, aggregators) => self.aggregate(at, step, reach, aggregators)?,
            Action::Persist { state, values, sub_key } => {
                self.persist(at, &step.name, state, values, sub_key.as_ref())?
            }
            Action::StateQuery(read) => self.state_query(at, &step.name, read)?,
            Action::StateScan(read) => self.state_scan(at, &step.name, read)?,
            Action::Merge(sources) => self.merge(at, &step.name, sources)?,
            Action::Join(join) => self.join(at, &step.name, join)?,
            Action::Window(window) => at.window = Some(window.span.of(window.with_default(self.default_clock))),
            Action::EventTime(spec) => self.stamp(at, &step.name, spec)?,
        }
        self.check_fields(&cursor.flow.fields, step.name.span)?;
        Ok(cursor)
    }

    /// Checks the names that a step refers to, after a problem has hidden its fields.
    fn check_without_input(&mut self, action: &Action) -> Reported {
        match action {
            Action::Merge(sources) => sources.iter().for_each(|source| _ = self.read(source)),
            Action::Join(join) => _ = self.read(&join.with),
            Action::StateQuery(read) | Action::StateScan(read) => _ = self.read_state(read),
            _ => {}
        }
        Reported
    }

    fn stamp(&mut self, at: &mut Cursor, name: &At<String>, spec: &EventTimeSpec) -> Checked<()> {
        let column = self.column(at.offered(), &spec.field)?;
        self.check_timestamp(&at.flow.fields[column], &spec.field)?;
        // On the sender's own tasks, where tuples are still in order and no task waits for its first one.
        let tasks = at.tasks;
        at.tasks = self.most_senders(&at.flow);
        let node = self.add_step(at, name, Step::Pass, Route::Onward);
        at.tasks = tasks;
        let event_time = arashi_model::EventTime { fields: vec![Some(column)], ..spec.rules.clone() };
        self.scope.nodes[node].event_time = Some(event_time);
        Ok(())
    }
}

const WINDOW_HELP: &str = "follow `window` with `aggregate`, `join`, or `flat-map` with a bolt that takes windows";

fn can_follow_window(action: &Action) -> bool {
    matches!(action, Action::GroupBy(_) | Action::PartitionBy(_)) || takes_window(action)
}

fn takes_window(action: &Action) -> bool {
    matches!(action, Action::Aggregate(Reach::Batch, _) | Action::Join(_) | Action::Call(CallRole::Replace, _))
}
