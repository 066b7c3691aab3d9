//! A window of a topology's work, as the API gives it.

use arashi_engine::{TaskMetrics, Totals};
use arashi_model::{Histogram, Kind};

use super::window::{Window, bottleneck};
use crate::{
    api::{self, Activity, ComponentMetrics, EdgeMetrics, Latency, Measures, QueryMetrics, TopologyMetrics},
    query::QueryReading,
};

pub fn topology(window: &Window, detailed: Option<&str>) -> TopologyMetrics {
    let ((activity, activities), engine) = (window.activities(), &window.now.engine);
    let name = |node: usize| engine.components[node].name.clone();
    let edges = engine.edges.iter().enumerate().map(|(index, edge)| EdgeMetrics {
        from: name(edge.from),
        to: name(edge.to),
        stream: edge.stream.clone(),
        grouping: edge.grouping.to_owned(),
        by: edge.by.clone(),
        tuples: edge.tuples,
        rate: window.rate(edge.tuples.saturating_sub(window.engine_before.map_or(0, |it| it.edges[index].tuples))),
    });
    let commits_before = window.engine_before.map(|before| before.commit_seconds.clone()).unwrap_or_default();
    TopologyMetrics {
        window_seconds: window.seconds,
        activity,
        bottleneck: bottleneck(&activities).map(name),
        commits: engine.commit_seconds.count,
        commit_latency: latency(&engine.commit_seconds.since(&commits_before)),
        commit_age_seconds: engine.commit_age.as_secs_f32(),
        stored_bytes: window.now.stored_bytes,
        components: activities.iter().enumerate().map(|(index, it)| component(window, index, *it, detailed)).collect(),
        edges: edges.collect(),
        queries: window.now.queries.iter().map(|reading| query(window, reading)).collect(),
    }
}

fn component(window: &Window, index: usize, activity: Activity, detailed: Option<&str>) -> ComponentMetrics {
    let component = &window.now.engine.components[index];
    let tuples = |it: Activity| if component.kind == Kind::Spout { it.emitted } else { it.executed };
    let (most, tasks) = (window.tasks(index).map(tuples).fold(0.0, f32::max), component.tasks.len());
    let by_task = window.tasks(index).zip(component.tasks.chunks(1)).map(|(activity, task)| measures(activity, task));
    ComponentMetrics {
        name: component.name.clone(),
        kind: component.kind.name().to_owned(),
        tasks,
        measures: measures(activity, &component.tasks),
        execute_latency: latency(&window.histogram(index, |it| &it.execute_seconds)),
        complete_latency: latency(&window.histogram(index, |it| &it.complete_seconds)),
        skew: (most > 0.0 && tasks > 1).then(|| most * tasks as f32 / tuples(activity)),
        by_task: if detailed == Some(&component.name) { by_task.collect() } else { Vec::new() },
        metrics: component.plugin.clone(),
    }
}

fn measures(activity: Activity, tasks: &[TaskMetrics]) -> Measures {
    let watermark = tasks.iter().filter_map(|task| task.watermark).min();
    let sum: Totals = tasks.iter().map(|task| task.totals).sum();
    Measures {
        activity,
        totals: api::Totals {
            executed: sum.executed,
            emitted: sum.emitted,
            acked: sum.acked,
            failed: sum.failed,
            replayed: sum.replayed,
            late: sum.late,
            dead_letters: sum.dead_letters,
            dropped: sum.dropped,
            restarts: sum.restarts,
            busy_seconds: sum.busy.as_secs_f64(),
            blocked_seconds: sum.blocked.as_secs_f64(),
            waiting_seconds: sum.waiting.as_secs_f64(),
            cpu_seconds: sum.cpu.as_secs_f64(),
        },
        state_bytes: tasks.iter().map(|task| task.state_bytes).sum(),
        plugin_bytes: tasks.iter().map(|task| task.plugin_bytes).sum(),
        watermark: watermark.and_then(|at| jiff::Timestamp::from_microsecond(at).ok()).map(|at| at.to_string()),
    }
}

/// A query lasts as long as its revision, which may be longer than a run.
fn query(window: &Window, now: &QueryReading) -> QueryMetrics {
    let earlier = window.before.and_then(|sample| {
        let same = sample.queries.iter().find(|before| before.began == now.began && before.name == now.name)?;
        Some((sample.at, same.seconds.clone()))
    });
    let (since, before) = earlier.unwrap_or((now.began, Histogram::default()));
    let recent = now.seconds.since(&before);
    QueryMetrics {
        name: now.name.clone(),
        requests: now.seconds.count,
        failed: now.failed,
        rate: recent.count as f32 / window.now.at.saturating_duration_since(since).as_secs_f32().max(0.001),
        latency: latency(&recent),
        metrics: now.plugin.clone(),
    }
}

fn latency(seconds: &Histogram) -> Option<Latency> {
    let (mean, p50, p99) = (seconds.mean()?, seconds.bound_of(0.5)?, seconds.bound_of(0.99)?);
    Some(Latency { mean: mean as f32, p50: p50 as f32, p99: p99 as f32 })
}
