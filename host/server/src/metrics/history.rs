//! A topology's last hour, in memory that is charged to its tenant.

use std::{collections::VecDeque, sync::Arc};

use arashi_engine::Metrics;
use arashi_model::{Charge, MemoryBudget};

use super::HISTORY_INTERVAL;
use crate::api::{Activity, Point};

const MAX_MOMENTS: usize = 3600 / HISTORY_INTERVAL.as_secs() as usize;
/// A topology with hundreds of components gets less than an hour.
const MAX_BYTES: usize = 4 << 20;
/// Below this capacity, a topology that moves no tuple is at rest.
const RESTING: f32 = 0.01;

pub struct History {
    /// With no activity, the topology was at rest.
    moments: VecDeque<(i64, Option<Box<Moment>>)>,
    /// Those of the latest run.
    names: (u64, Arc<[String]>),
    memory: Arc<MemoryBudget>,
    charge: Charge,
}

struct Moment {
    whole: Activity,
    names: Arc<[String]>,
    components: Vec<Activity>,
}

impl Moment {
    fn bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&*self.components)
    }
}

impl History {
    pub fn new(memory: Arc<MemoryBudget>) -> Self {
        Self { moments: VecDeque::new(), names: Default::default(), charge: Charge::new(memory.clone()), memory }
    }

    pub fn push(&mut self, engine: &Metrics, whole: Activity, components: Vec<Activity>) {
        if self.names.0 != engine.run {
            self.names = (engine.run, engine.components.iter().map(|it| it.name.clone()).collect());
        }
        let is_active = |it: &Activity| {
            let has_backlog = it.queue_bytes.max(it.lag_records.unwrap_or(0)).max(it.lag_bytes.unwrap_or(0)) > 0;
            has_backlog
                || it.executed + it.emitted + it.failed + it.given_up > 0.0
                || it.capacity + it.blocked >= RESTING
        };
        let is_active = components.iter().any(is_active);
        let moment = is_active.then(|| Box::new(Moment { whole, names: self.names.1.clone(), components }));
        let mut bytes = self.charge.bytes() + moment.as_deref().map_or(0, Moment::bytes);
        self.moments.push_back((jiff::Timestamp::now().as_second(), moment));
        // History must not be what pauses a tenant's spouts.
        let room = self.memory.limit().map_or(MAX_BYTES, |limit| MAX_BYTES.min(limit / 256));
        let room = if self.memory.is_tight() { room.min(self.charge.bytes() / 2) } else { room };
        while self.moments.len() > MAX_MOMENTS || bytes > room {
            bytes -= self.moments.pop_front().and_then(|(_, moment)| moment).map_or(0, |moment| moment.bytes());
        }
        self.charge.set(bytes);
    }

    pub fn points(&self, component: Option<&str>) -> Vec<Point> {
        let activity = |moment: &Moment| match component {
            None => Some(moment.whole),
            Some(name) => moment.names.iter().position(|known| known == name).map(|index| moment.components[index]),
        };
        let point = |(at, moment): &(i64, Option<Box<Moment>>)| Point {
            at: *at,
            activity: moment.as_deref().and_then(activity).unwrap_or_default(),
        };
        self.moments.iter().map(point).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_an_hour_and_gives_its_memory_back_when_that_is_short() {
        let memory = Arc::<MemoryBudget>::default();
        let mut history = History::new(memory.clone());
        let push = |history: &mut History, emitted| {
            let activity = Activity { emitted, ..Activity::default() };
            history.push(&Metrics::default(), activity, vec![activity]);
        };
        (0..500).for_each(|_| push(&mut history, 0.0));
        assert_eq!((history.points(None).len(), memory.used()), (360, 0));
        (1..=500).for_each(|rate| push(&mut history, rate as f32));
        assert_eq!(history.points(None)[0].activity.emitted, 141.0);

        let (full, mut rival) = (memory.used(), Charge::new(memory.clone()));
        memory.set_limit(Some(1 << 30));
        rival.set(1 << 30);
        push(&mut history, 1.0);
        assert!(memory.used() - rival.bytes() <= full / 2 && history.points(None).len() == 180);
    }
}
