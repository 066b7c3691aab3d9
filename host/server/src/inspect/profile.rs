//! A sampled profile of the plugin that a component runs.

use std::time::Duration;

use arashi_engine::TaskMetrics;
use arashi_sandbox::{Profiler, Tasks};
use serde_json::value::RawValue;
use tokio::time::sleep;

use super::{Feed, Subject};
use crate::{
    ApiError,
    api::{HotFunction, Phase, Profile, ProfileRequest},
    files::blocking,
};

const DEFAULT_SECONDS: f64 = 10.0;
const MIN_SECONDS: f64 = 0.1;
const MAX_SECONDS: f64 = 60.0;

pub struct Profiling {
    profiler: Profiler,
    component: String,
    duration: Duration,
}

impl Profiling {
    pub fn start(subject: &Subject, request: ProfileRequest) -> Result<Self, ApiError> {
        let ProfileRequest { component, task, seconds } = request;
        let seconds = seconds.unwrap_or(DEFAULT_SECONDS);
        if !(MIN_SECONDS..=MAX_SECONDS).contains(&seconds) {
            return Err(ApiError::bad_request(format!("a profile takes from {MIN_SECONDS} to {MAX_SECONDS} seconds")));
        }
        let summary = subject.status().summary;
        let (topology, phase) = (summary.name, summary.status);
        if !matches!(phase, Phase::Active | Phase::Draining) {
            return Err(ApiError::conflict(format!("the topology `{topology}` is {phase}, so no plugin is at work")));
        }
        check(subject, &component, task)?;
        let tasks = Tasks { memory: subject.memory(), topology, component: component.clone(), index: task };
        let profiler = Profiler::start(tasks).map_err(|error| ApiError::too_many(error.to_string()))?;
        Ok(Self { profiler, component, duration: Duration::from_secs_f64(seconds) })
    }

    pub async fn send(self, feed: &Feed) -> Result<(), ApiError> {
        sleep(self.duration).await;
        // It keeps its place and its charge until the client has it all.
        let (line, _profiling) = blocking(move || Ok((self.finish()?, self))).await?;
        feed.send(line).await
    }

    fn finish(&self) -> Result<Vec<u8>, ApiError> {
        let taken = self.profiler.finish().map_err(anyhow::Error::from)?;
        if taken.samples == 0 {
            let Self { component, duration, .. } = self;
            return Err(ApiError::conflict(format!(
                "no sample in {duration:?} found `{component}` at work: it is idle, blocked or waiting. \
                 `arashi top` shows which component is busy"
            )));
        }
        let hottest = taken.hottest.into_iter().map(|it| HotFunction { name: it.name, own: it.own, total: it.total });
        let profile = Profile {
            samples: taken.samples,
            cut_short: taken.is_cut_short,
            hottest: hottest.collect(),
            profile: RawValue::from_string(taken.json).map_err(anyhow::Error::from)?,
        };
        let mut line = serde_json::to_vec(&profile).map_err(anyhow::Error::from)?;
        line.push(b'\n');
        Ok(line)
    }
}

fn check(subject: &Subject, component: &str, task: Option<usize>) -> Result<(), ApiError> {
    let components = subject.sample().engine.components;
    let Some(found) = components.iter().find(|it| it.name == component) else {
        return Err(ApiError::not_found(format!("there is no component `{component}`; `arashi top` lists them")));
    };
    if task.is_some_and(|task| task >= found.tasks.len()) {
        let last = found.tasks.len() - 1;
        return Err(ApiError::not_found(format!("the tasks of `{component}` are numbered from 0 to {last}")));
    }
    // One that keeps crashing has no instance for much of the time.
    let has_plugin = |task: &TaskMetrics| task.plugin_bytes > 0 || task.totals.restarts > 0;
    if !found.tasks.iter().any(has_plugin) {
        return Err(ApiError::conflict(format!(
            "`{component}` runs no plugin: it is built in, or has yet to start. Only a plugin can be profiled"
        )));
    }
    Ok(())
}
