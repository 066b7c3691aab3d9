//! A stateless bolt with `concurrency`: several instances in one task, each taking a row at a time.
//!
//! A call's effects end at its first row that has to be tried again. The results of the rows after it are
//! kept until the engine offers those once more, so that their requests are not sent twice.

mod join;
mod lanes;

use std::{collections::VecDeque, sync::Arc};

use arashi_model::{Batch, Call, Charge, Effects, Event, Fault, FaultKind, Operator, OperatorFactory, Task, Tuples};
use async_trait::async_trait;

use self::lanes::{Instances, Member};

/// Enough for the instances to stay busy while one of them has a slow row.
const ROWS_PER_INSTANCE: usize = 4;

pub struct Pool {
    instances: Instances,
    /// In the order that their rows will come in.
    kept: VecDeque<(usize, Row)>,
    /// For the results that wait their turn.
    charge: Charge,
    /// How many instances have had the tick or the finish that is under way.
    told: usize,
}

struct Row {
    batch: Batch,
    time: Option<i64>,
    result: Option<Answer>,
}

struct Answer {
    /// The id that the instance knew the tuple by.
    id: u64,
    effects: Effects,
}

impl Answer {
    /// The fault that would end a call at this row.
    fn stop(&self) -> Option<FaultKind> {
        self.effects.failures.first().map(|(_, fault)| fault.kind).filter(|&kind| kind != FaultKind::Invalid)
    }

    fn bytes(&self) -> usize {
        self.effects.outputs.iter().map(|output| output.batch.bytes() + size_of_val(&output.parents[..])).sum()
    }
}

impl Pool {
    /// `factory` opens one instance. The first is opened now, so that a bolt that cannot start says so at once.
    pub async fn open(factory: Arc<dyn OperatorFactory>, most: usize, task: &Task) -> Result<Self, Fault> {
        let idle = vec![Member::new(factory.open(task, None).await?)];
        let instances = Instances { factory, task: task.clone(), most, idle, restarts: Default::default() };
        Ok(Self { instances, kept: VecDeque::new(), charge: Charge::new(task.memory.clone()), told: 0 })
    }

    async fn execute(&mut self, call: Call<'_>, tuples: Tuples<'_>) -> Result<Effects, Fault> {
        let mut rows: Vec<_> = (0..tuples.batch.rows.min(self.least_items())).map(|it| self.row(&tuples, it)).collect();
        self.instances.run(call, tuples, &mut rows, &mut self.charge).await?;

        let answered = rows.iter().take_while(|row| row.result.is_some()).count();
        let stop = rows[..answered].iter().position(|row| row.result.as_ref().and_then(Answer::stop).is_some());
        let later = rows.split_off(stop.map_or(answered, |stop| stop + 1));
        // An outage is old news by the time that its row comes again, and a query's rows never come again.
        let is_worth_keeping = |row: &Row| {
            call.committed.is_none() && row.result.as_ref().is_some_and(|it| it.stop() != Some(FaultKind::Unavailable))
        };
        later.into_iter().filter(is_worth_keeping).rev().for_each(|row| self.kept.push_front((tuples.input, row)));
        self.kept.truncate(self.least_items());
        let bytes = |(_, row): &(usize, Row)| row.batch.bytes() + row.result.as_ref().map_or(0, Answer::bytes);
        self.charge.set(self.kept.iter().map(bytes).sum());
        Ok(join::join(rows.into_iter().filter_map(|row| row.result), tuples.first_id))
    }

    /// The bolt has no state, so the result of an equal row is as good as the row's own.
    fn row(&mut self, tuples: &Tuples<'_>, row: usize) -> Row {
        let (batch, time) = (tuples.batch.slice(row..row + 1), tuples.times.get(row).copied());
        let is_equal =
            |(input, kept): &mut (usize, Row)| *input == tuples.input && kept.time == time && kept.batch == batch;
        let result = self.kept.pop_front_if(is_equal).and_then(|(_, kept)| kept.result);
        Row { batch, time, result }
    }

    /// Each instance may have something of its own to say, so each is told in turn.
    async fn tell_next(&mut self, call: Call<'_>) -> Result<Effects, Fault> {
        let Some(member) = self.instances.idle.get_mut(self.told) else {
            self.told = 0;
            return Ok(Effects::consumed(1));
        };
        let mut effects = member.operator.call(call).await?;
        self.told += usize::from(!effects.again && effects.failures.is_empty());
        effects.again = effects.failures.is_empty() && self.told < self.instances.idle.len();
        if !effects.again && effects.failures.iter().all(|(_, fault)| fault.kind == FaultKind::Invalid) {
            self.told = 0;
        }
        Ok(effects)
    }
}

#[async_trait]
impl Operator for Pool {
    async fn call(&mut self, call: Call<'_>) -> Result<Effects, Fault> {
        match call.event {
            Event::Tuples(tuples) => self.execute(call, tuples).await,
            _ => self.tell_next(call).await,
        }
    }

    fn least_items(&self) -> usize {
        ROWS_PER_INSTANCE * self.instances.most
    }

    fn take_restarts(&mut self) -> Vec<String> {
        std::mem::take(self.instances.restarts.get_mut())
    }
}
