//! What happened between two samples.

use arashi_engine::{ComponentMetrics, Metrics, TaskMetrics, Totals};
use arashi_model::{Histogram, Kind, Lag};

use super::Sample;
use crate::api::Activity;

/// The busiest component is the bottleneck from this capacity on, or once any task is blocked this much.
const FULL: f32 = 0.7;
const HELD_BACK: f32 = 0.3;

pub struct Window<'a> {
    pub now: &'a Sample,
    pub before: Option<&'a Sample>,
    /// Only if it is of the same run. Otherwise the window is the whole of this one.
    pub engine_before: Option<&'a Metrics>,
    pub seconds: f32,
}

impl<'a> Window<'a> {
    pub fn new(before: Option<&'a Sample>, now: &'a Sample) -> Self {
        let of_this_run = before.filter(|before| before.engine.run == now.engine.run);
        let start = of_this_run.map(|before| before.at).or(now.engine.began).unwrap_or(now.at);
        let seconds = now.at.saturating_duration_since(start).as_secs_f32().max(0.001);
        Self { now, before, engine_before: of_this_run.map(|before| &before.engine), seconds }
    }

    /// The whole topology's, and each component's.
    pub fn activities(&self) -> (Activity, Vec<Activity>) {
        let all = &self.now.engine.components;
        let components = Vec::from_iter((0..all.len()).map(|index| self.component(index)));
        let (mut whole, mut completed) = (Activity::default(), Histogram::default());
        for (index, activity) in components.iter().enumerate() {
            let only_of = |kind, rate| if all[index].kind == kind { rate } else { 0.0 };
            let (executed, emitted) = (only_of(Kind::Sink, activity.executed), only_of(Kind::Spout, activity.emitted));
            whole = together(whole, Activity { executed, emitted, ..*activity });
            completed.merge(&self.histogram(index, |it| &it.complete_seconds));
        }
        (Activity { complete_seconds: mean(&completed), ..whole }, components)
    }

    fn component(&self, index: usize) -> Activity {
        Activity {
            execute_seconds: mean(&self.histogram(index, |it| &it.execute_seconds)),
            complete_seconds: mean(&self.histogram(index, |it| &it.complete_seconds)),
            ..self.tasks(index).fold(Activity::default(), together)
        }
    }

    pub fn tasks(&self, component: usize) -> impl Iterator<Item = Activity> {
        let before = self.engine_before.map(|before| &before.components[component].tasks);
        let tasks = self.now.engine.components[component].tasks.iter().enumerate();
        tasks.map(move |(index, task)| self.task(task, before.map_or_else(Totals::default, |it| it[index].totals)))
    }

    fn task(&self, task: &TaskMetrics, before: Totals) -> Activity {
        let done = task.totals.since(before);
        Activity {
            executed: self.rate(done.executed),
            emitted: self.rate(done.emitted),
            failed: self.rate(done.failed),
            given_up: self.rate(done.dead_letters + done.dropped),
            capacity: ((done.busy + done.waiting).as_secs_f32() / self.seconds).min(1.0),
            blocked: (done.blocked.as_secs_f32() / self.seconds).min(1.0),
            cpu_cores: done.cpu.as_secs_f32() / self.seconds,
            execute_seconds: None,
            complete_seconds: None,
            queue_bytes: task.queue_bytes,
            lag_records: if let Some(Lag::Records(records)) = task.lag { Some(records) } else { None },
            lag_bytes: if let Some(Lag::Bytes(bytes)) = task.lag { Some(bytes) } else { None },
        }
    }

    pub fn histogram(&self, component: usize, which: fn(&ComponentMetrics) -> &Histogram) -> Histogram {
        let before = self.engine_before.map(|before| which(&before.components[component]));
        which(&self.now.engine.components[component]).since(before.unwrap_or(&Histogram::default()))
    }

    pub fn rate(&self, count: u64) -> f32 {
        count as f32 / self.seconds
    }
}

/// A component that back-pressure holds up is blocked, not busy. So the busiest is the one at its source.
pub fn bottleneck(components: &[Activity]) -> Option<usize> {
    let (index, busiest) = components.iter().enumerate().max_by(|(_, a), (_, b)| a.capacity.total_cmp(&b.capacity))?;
    let holds_others_back = busiest.capacity >= HELD_BACK && components.iter().any(|it| it.blocked >= HELD_BACK);
    (busiest.capacity >= FULL || holds_others_back).then_some(index)
}

fn together(a: Activity, b: Activity) -> Activity {
    let sum = |a: Option<u64>, b: Option<u64>| a.into_iter().chain(b).reduce(u64::saturating_add);
    Activity {
        executed: a.executed + b.executed,
        emitted: a.emitted + b.emitted,
        failed: a.failed + b.failed,
        given_up: a.given_up + b.given_up,
        capacity: a.capacity.max(b.capacity),
        blocked: a.blocked.max(b.blocked),
        cpu_cores: a.cpu_cores + b.cpu_cores,
        execute_seconds: None,
        complete_seconds: None,
        queue_bytes: a.queue_bytes + b.queue_bytes,
        lag_records: sum(a.lag_records, b.lag_records),
        lag_bytes: sum(a.lag_bytes, b.lag_bytes),
    }
}

fn mean(histogram: &Histogram) -> Option<f32> {
    histogram.mean().map(|mean| mean as f32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bottleneck_is_busy_and_either_full_or_holding_others_back() {
        let of = |loads: &[(f32, f32)]| {
            let activity = |&(capacity, blocked)| Activity { capacity, blocked, ..Activity::default() };
            bottleneck(&Vec::from_iter(loads.iter().map(activity)))
        };
        assert_eq!(of(&[(0.02, 0.98), (0.05, 0.9), (0.99, 0.0), (0.1, 0.0)]), Some(2));
        assert_eq!(of(&[(0.9, 0.0), (0.2, 0.0)]), Some(0));
        assert_eq!(of(&[(0.1, 0.6), (0.5, 0.0)]), Some(1));
        assert_eq!(of(&[(0.1, 0.0), (0.5, 0.0)]), None);
        // All of them wait for a commit.
        assert_eq!(of(&[(0.0, 1.0), (0.01, 0.99)]), None);
    }
}
