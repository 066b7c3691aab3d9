//! Spreads a call's rows over instances, which are opened as rows are found waiting.

use std::{
    collections::VecDeque,
    future::poll_fn,
    sync::Arc,
    task::Poll,
    time::{Duration, Instant},
};

use arashi_model::{Call, Charge, Effects, Event, Fault, FaultKind, Level, Operator, OperatorFactory, Task, Tuples};
use futures_util::{StreamExt, stream::FuturesUnordered};
use parking_lot::Mutex;

use super::{Answer, Row};
use crate::ticker::TICK;

/// No row is begun after this, since a commit waits for the call.
const LONG_CALL: Duration = Duration::from_secs(2);

pub struct Instances {
    pub factory: Arc<dyn OperatorFactory>,
    pub task: Task,
    pub most: usize,
    /// Between calls, all of them.
    pub idle: Vec<Member>,
    /// The reason for each crash of the last call.
    pub restarts: Mutex<Vec<String>>,
}

pub struct Member {
    pub operator: Box<dyn Operator>,
    /// It has had no call since it was opened, or since it crashed and will be opened again.
    is_fresh: bool,
}

/// What the lanes of one call share.
struct Work<'a> {
    waiting: VecDeque<(usize, &'a mut Row)>,
    idle: Vec<Member>,
    /// Idle, busy or opening.
    instances: usize,
    charge: &'a mut Charge,
    emitted_bytes: usize,
    /// When the task last got its thread.
    turn_began: Instant,
    failure_to_open: Option<Fault>,
}

impl Instances {
    /// Answers the first row at least.
    pub(super) async fn run(
        &mut self,
        call: Call<'_>,
        tuples: Tuples<'_>,
        rows: &mut [Row],
        charge: &mut Charge,
    ) -> Result<(), Fault> {
        let waiting: VecDeque<_> = rows.iter_mut().enumerate().filter(|(_, row)| row.result.is_none()).collect();
        let (lanes, began, idle) = (waiting.len().min(self.most), Instant::now(), std::mem::take(&mut self.idle));
        let (instances, failure_to_open) = (idle.len(), None);
        let work = Work { waiting, idle, instances, charge, emitted_bytes: 0, turn_began: began, failure_to_open };
        self.restarts.get_mut().clear();
        let (work, factory, task, restarts) = (Mutex::new(work), &*self.factory, &self.task, &self.restarts);
        let lane = |_| in_turns(&work, Lane { factory, task, restarts, call, tuples, began }.run(&work));
        let mut running: FuturesUnordered<_> = (0..lanes).map(lane).collect();
        let mut next = |context: &mut std::task::Context<'_>| running.poll_next_unpin(context);
        poll_fn(|context| {
            work.lock().turn_began = Instant::now();
            while std::task::ready!(next(context)).is_some() {}
            Poll::Ready(())
        })
        .await;
        drop(running);

        let Work { idle, failure_to_open, .. } = work.into_inner();
        self.idle = idle;
        if self.task.memory.is_tight() {
            self.idle.truncate(self.idle.len().div_ceil(2));
        }
        match failure_to_open {
            Some(fault) if rows[0].result.is_none() => return Err(fault),
            Some(fault) => {
                let line = format!("going on with {} of its {} instances: {fault}", self.idle.len(), self.most);
                self.task.log.write(Level::Warn, self.task.index, &line);
            }
            None => {}
        }
        Ok(())
    }
}

/// Each instance gives up its thread after a tick or two, and so must all of them together.
async fn in_turns(work: &Mutex<Work<'_>>, lane: impl Future<Output = ()>) {
    let mut lane = std::pin::pin!(lane);
    poll_fn(|context| {
        if work.lock().turn_began.elapsed() > TICK {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        lane.as_mut().poll(context)
    })
    .await;
}

struct Lane<'a> {
    factory: &'a dyn OperatorFactory,
    task: &'a Task,
    restarts: &'a Mutex<Vec<String>>,
    call: Call<'a>,
    tuples: Tuples<'a>,
    began: Instant,
}

impl Lane<'_> {
    async fn run(self, work: &Mutex<Work<'_>>) {
        let Some(mut member) = self.member(work).await else { return };
        while let Some((index, row)) = { work.lock().waiting.pop_front() } {
            let answer = self.answer(&mut member, index, row).await;
            let has_to_yield = {
                let work = &mut *work.lock();
                work.emitted_bytes += answer.bytes();
                work.charge.set(work.charge.bytes() + answer.bytes());
                let is_stuck = answer.stop().is_some_and(|kind| kind != FaultKind::Retry);
                if is_stuck || work.emitted_bytes > self.call.output_budget || self.began.elapsed() > LONG_CALL {
                    work.waiting.clear();
                }
                work.turn_began.elapsed() > TICK
            };
            row.result = Some(answer);
            if has_to_yield {
                tokio::task::yield_now().await;
            }
        }
        work.lock().idle.push(member);
    }

    async fn member(&self, work: &Mutex<Work<'_>>) -> Option<Member> {
        {
            let work = &mut *work.lock();
            work.waiting.front()?;
            if let Some(member) = work.idle.pop() {
                return Some(member);
            }
            // Idle instances give nothing back, so they must stay well clear of where spouts pause.
            let memory = &self.task.memory;
            if work.instances > 0 && memory.limit().is_some_and(|limit| memory.used() > limit / 2) {
                work.failure_to_open = Some(Fault::unavailable("half of the memory quota is in use"));
                return None;
            }
            work.instances += 1;
        }
        let opened = self.factory.open(self.task, None).await;
        opened.map(Member::new).map_err(|fault| work.lock().failure_to_open = Some(fault)).ok()
    }

    async fn answer(&self, member: &mut Member, index: usize, row: &Row) -> Answer {
        let Tuples { input, times, late, epochs, first_id, .. } = self.tuples;
        let (own, id) = (index..index + 1, first_id + index as u64);
        let tuples = Tuples {
            input,
            batch: &row.batch,
            times: times.get(own.clone()).unwrap_or_default(),
            late: late.get(own.clone()).unwrap_or_default(),
            epochs: epochs.get(own).unwrap_or_default(),
            first_id: id,
        };
        let call = Call { event: Event::Tuples(tuples), ..self.call };
        loop {
            let result = member.operator.call(call).await;
            let has_crashed = result.as_ref().is_err_and(|fault| fault.kind == FaultKind::Crashed);
            self.restarts.lock().extend(result.as_ref().err().filter(|_| has_crashed).map(|it| it.message.clone()));
            let was_fresh = std::mem::replace(&mut member.is_fresh, has_crashed);
            let fault = match result {
                Ok(effects) => return Answer { id, effects },
                // Only a tuple that fails on a fresh instance is to blame.
                Err(fault) if has_crashed && !was_fresh => {
                    self.task.log.write(Level::Warn, self.task.index, &format!("replacing an instance: {fault}"));
                    continue;
                }
                // For a crash the engine would throw all the instances away.
                Err(fault) if has_crashed => Fault::retry(fault.message),
                Err(fault) => fault,
            };
            return Answer { id, effects: Effects { failures: vec![(0, fault)], ..Effects::consumed(1) } };
        }
    }
}

impl Member {
    /// After a crash, `operator` must replace its instance by itself.
    pub fn new(operator: Box<dyn Operator>) -> Self {
        Self { operator, is_fresh: true }
    }
}
