//! The bolts of a scenario, with their mishaps.

use std::{collections::BTreeMap, ops::Bound, sync::Arc, time::Duration};

use arashi_model::*;
use async_trait::async_trait;

use crate::{
    scenario::{ID, Mishap, Role, Tuple},
    world::{World, row_of, to_batch},
};

pub struct Bolt {
    pub world: Arc<World>,
    pub part: usize,
}

struct Instance {
    world: Arc<World>,
    part: usize,
    task: Task,
    calls: usize,
    held: Vec<(u64, Tuple)>,
}

#[async_trait]
impl OperatorFactory for Bolt {
    async fn open(&self, task: &Task, _: Option<&[u8]>) -> Result<Box<dyn Operator>, Fault> {
        self.world.dawdle().await;
        Ok(Box::new(Instance {
            world: self.world.clone(),
            part: self.part,
            task: task.clone(),
            calls: 0,
            held: Vec::new(),
        }))
    }
}

#[async_trait]
impl Operator for Instance {
    async fn call(&mut self, call: Call<'_>) -> Result<Effects, Fault> {
        self.world.dawdle().await;
        self.calls += 1;
        let has_leaked = self.world.scenario.has_leaks && self.calls > 8 && !matches!(call.event, Event::Tick);
        let result = match call.event {
            _ if has_leaked => Err(Fault::crashed("it ran out of memory")),
            Event::Tuples(tuples) => self.execute(&call, tuples),
            Event::Timers(timers) => self.on_timers(&call, timers),
            Event::FinishKeys => Ok(totals(call.keyed.unwrap().keys)),
            Event::Tick => Ok(self.release()),
            _ => Ok(Effects::consumed(call.items())),
        };
        if result.as_ref().is_err_and(|fault| fault.kind == FaultKind::Crashed) {
            self.world.seen.lock().lost_with_instance.extend(self.held.iter().map(|(_, tuple)| (self.part, tuple[ID])));
            // As a spinner does, so that a tick is due by then.
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        result
    }
}

/// Which of a call's tuples pass, each with whether it is forgotten. `is_skipped` ones are for another task.
pub fn suffer(
    world: &World,
    part: usize,
    batch: &Batch,
    is_skipped: impl Fn(i64) -> bool,
) -> Result<(Effects, Vec<(u32, bool)>), Fault> {
    let rows = if world.one_in(5) { 1 + world.below(batch.rows as u64) as usize } else { batch.rows };
    let (mut effects, mut passed) = (Effects::consumed(rows), Vec::new());
    for (row, id) in (0..rows as u32).map(|row| (row, batch.columns[ID].int(row as usize).unwrap())) {
        match if is_skipped(id) { continue } else { world.strike(part, id) } {
            Some(Mishap::Trap) => return Err(Fault::crashed("it trapped")),
            Some(Mishap::CallFails) => return Err(Fault::retry("the call failed")),
            Some(Mishap::Outage) => return Err(Fault::unavailable("it is down")),
            Some(Mishap::Invalid) => effects.failures.push((row, Fault::invalid("it is invalid"))),
            Some(Mishap::RowFails) => {
                effects.failures.push((row, Fault::retry("the row failed")));
                effects.consumed = row as usize + 1;
                break;
            }
            mishap => passed.push((row, mishap.is_some())),
        }
    }
    Ok((effects, passed))
}

impl Instance {
    fn execute(&mut self, call: &Call<'_>, tuples: Tuples<'_>) -> Result<Effects, Fault> {
        let spec = &self.world.scenario.parts[self.part];
        let is_broadcast = spec.inputs.get(tuples.input).is_some_and(|(_, grouping)| *grouping == Grouping::All);
        let is_skipped = |id: i64| is_broadcast && id as usize % self.task.count != self.task.index;
        let (mut effects, passed) = suffer(&self.world, self.part, tuples.batch, is_skipped)?;
        let tuple = |row: u32| Tuple::try_from(row_of(tuples.batch, row as usize)).unwrap();
        let rows = || passed.iter().map(|&(row, _)| (row, tuple(row)));
        match spec.role {
            Role::Holder => {
                let id = |row: u32| tuples.first_id + u64::from(row);
                effects.holds = passed.iter().map(|&(row, _)| (id(row), HoldAction::Hold)).collect();
                self.held.extend(
                    passed.iter().filter(|(_, is_forgotten)| !is_forgotten).map(|&(row, _)| (id(row), tuple(row))),
                );
            }
            Role::Delayer => effects.writes = delay(call, rows().collect()),
            _ => effects.outputs = self.outputs(rows().collect()),
        }
        if spec.role == Role::Counter {
            let (keys, mut counts) = (call.keyed.unwrap().keys, BTreeMap::new());
            for key in rows().map(|(row, _)| keys.indices[row as usize]) {
                *counts.entry(key).or_insert(keys.values[0].int(key as usize).unwrap_or(0)) += 1;
            }
            let values = Column::from_ints(Type::Int, counts.values().copied());
            effects.writes.values.push(ValueWrites { state: 0, keys: counts.into_keys().collect(), values });
        }
        Ok(effects)
    }

    fn outputs(&self, parents: Vec<(u32, Tuple)>) -> Vec<Output> {
        let scenario = &self.world.scenario;
        let targets: usize = self.task.subscribers.iter().map(|subscriber| subscriber.tasks).sum();
        let output = |stream: usize| {
            let children = parents.iter().flat_map(|&(item, tuple)| {
                let on_stream = scenario.children(self.part, tuple).into_iter().filter(move |it| it.0 == stream);
                on_stream.map(move |(_, child)| (item, child))
            });
            let (mut items, mut tuples): (Vec<u32>, Vec<Tuple>) = children.unzip();
            let mut chosen = Vec::new();
            if scenario.parts[self.part].role == Role::Director && targets > 0 {
                // One copy for each subscriber, so that the model need not know the targets.
                let copies = self.task.subscribers.len();
                let pick = |to: &Subscriber, tuple: &Tuple| (to.first_target + tuple[ID] as usize % to.tasks) as u32;
                chosen = tuples
                    .iter()
                    .flat_map(|tuple| self.task.subscribers.iter().map(move |to| pick(to, tuple)))
                    .collect();
                items = items.iter().flat_map(|&item| vec![item; copies]).collect();
                tuples = tuples.iter().flat_map(|&tuple| vec![tuple; copies]).collect();
            } else if scenario.parts[self.part].role == Role::Director {
                chosen = vec![0; tuples.len()];
            }
            Output { targets: chosen, ..Output::new(stream, to_batch(&tuples), items) }
        };
        vec![output(0), output(1)]
    }

    /// Emits all that the timer's key has kept.
    fn on_timers(&self, call: &Call<'_>, timers: &[Timer]) -> Result<Effects, Fault> {
        let (Keyed { keys, state }, mut parents) = (call.keyed.unwrap(), Vec::new());
        for (item, &key) in keys.indices.iter().enumerate() {
            let kept =
                state.entries(0, keys.distinct.raw(key as usize), (Bound::Unbounded, Bound::Unbounded), 10_000)?;
            let tuple = |row| serde_json::from_slice(kept.values.raw(row)).unwrap();
            parents.extend((0..kept.values.len()).map(|row| (item as u32, tuple(row))));
        }
        let (sub_keys, values) = (Column::new(Type::Bytes), Column::new(Type::Bytes));
        let maps = vec![MapWrites { state: 0, cleared: keys.indices.clone(), keys: Vec::new(), sub_keys, values }];
        let writes = Writes { maps, ..Writes::default() };
        Ok(Effects { outputs: self.outputs(parents), writes, ..Effects::consumed(timers.len()) })
    }

    fn release(&mut self) -> Effects {
        let held = std::mem::take(&mut self.held);
        let mut outputs = self.outputs(held.iter().map(|&(_, tuple)| (0, tuple)).collect());
        let anchors = (0..held.len()).map(|row| (row as u32, vec![held[row].0, held[(row ^ 1).min(held.len() - 1)].0]));
        outputs[0].anchors = Anchors::Listed(anchors.collect());
        Effects { outputs, holds: held.iter().map(|&(id, _)| (id, HoldAction::Ack)).collect(), ..Effects::consumed(1) }
    }
}

fn delay(call: &Call<'_>, rows: Vec<(u32, Tuple)>) -> Writes {
    let keys: Vec<u32> = rows.iter().map(|&(row, _)| call.keyed.unwrap().keys.indices[row as usize]).collect();
    let tuples: Vec<Tuple> = rows.into_iter().map(|(_, tuple)| tuple).collect();
    let timer = |(&key, tuple): (&u32, &Tuple)| {
        let timer = Timer { domain: TimeDomain::Processing, at: call.now + tuple[ID] % 50_000, tag: 0 };
        TimerWrite { key, timer, set: true }
    };
    let timers = keys.iter().zip(&tuples).map(timer).collect();
    let mut values = Column::new(Type::Bytes);
    tuples.iter().for_each(|tuple| values.push_cell(Some(&serde_json::to_vec(tuple).unwrap())));
    let sub_keys = Column::clone(&key::encode(&to_batch(&tuples), &[ID]));
    Writes {
        maps: vec![MapWrites { state: 0, cleared: Vec::new(), keys, sub_keys, values }],
        timers,
        ..Writes::default()
    }
}

fn totals(keys: &Keys) -> Effects {
    let mut totals = key::decode(&keys.distinct, &[Type::Int]);
    totals.columns.push(Arc::new(keys.values[0].clone()));
    let items = (0..keys.indices.len() as u32).collect();
    Effects {
        outputs: vec![Output::new(1, totals.take(&keys.indices), items)],
        ..Effects::consumed(keys.indices.len())
    }
}
