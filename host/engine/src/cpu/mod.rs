//! Shares cores fairly between tenants, however many tasks each has.
//!
//! Tokio's own queue is fair between tasks, so a tenant could take the machine by having many. Here
//! each tenant has a queue, and a free thread serves the tenant that has had the least CPU time.
//! Plugins yield every few milliseconds, which bounds how long a turn lasts. Tokio keeps the timers,
//! but for the shortest.

mod account;
mod alarms;

use std::{
    collections::VecDeque,
    io,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use async_task::{ScheduleInfo, WithInfo};
use parking_lot::{Condvar, Mutex, MutexGuard};
use rustix::time::{ClockId, clock_gettime};
use tokio::runtime::Handle;

pub use self::account::CpuAccount;
use self::alarms::Alarms;
use crate::counters::Counter;

/// With where to count its nanoseconds, beside its tenant's account.
type Runnable = async_task::Runnable<Option<Arc<Counter>>>;

/// How far behind the others a tenant can get by being idle. It may catch up that much at once.
const MAX_CREDIT: Duration = Duration::from_millis(50);

/// Some threads. They end once this and all its shares are dropped.
#[derive(Clone)]
pub struct Cores(Arc<Owner>);

struct Owner(Arc<Pool>);

/// One tenant's place on some cores.
#[derive(Clone)]
pub struct CpuShare {
    cores: Cores,
    tenant: Arc<Tenant>,
}

struct Tenant {
    account: Arc<CpuAccount>,
    /// Its CPU time on these cores, plus whatever credit it has forfeited.
    served: Mutex<Duration>,
}

#[derive(Default)]
struct Pool {
    queues: Mutex<Queues>,
    has_work: Condvar,
}

#[derive(Default)]
struct Queues {
    /// The tenants that have something to run.
    ready: Vec<(Arc<Tenant>, VecDeque<Runnable>)>,
    /// How much the tenants that keep the cores busy have been served.
    level: Duration,
    alarms: Alarms,
    is_closed: bool,
}

impl Cores {
    /// What runs on them uses the timers, sockets and blocking threads of `runtime`.
    pub fn new(threads: usize, name: &str, runtime: &Handle) -> io::Result<Self> {
        let cores = Self(Arc::new(Owner(Arc::default())));
        for _ in 0..threads {
            let (pool, runtime) = (cores.0.0.clone(), runtime.clone());
            thread::Builder::new().name(name.to_owned()).spawn(move || {
                let _inside = runtime.enter();
                pool.serve();
            })?;
        }
        Ok(cores)
    }

    pub fn share(&self, account: Arc<CpuAccount>) -> CpuShare {
        CpuShare { cores: self.clone(), tenant: Arc::new(Tenant { account, served: Mutex::default() }) }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.queues.lock().is_closed = true;
        self.0.has_work.notify_all();
    }
}

impl CpuShare {
    /// Runs it on the cores. If the caller stops waiting, it is dropped at its next turn.
    pub async fn run<F>(&self, work: F) -> F::Output
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        self.run_counted(work, None).await
    }

    pub(crate) async fn run_counted<F>(&self, work: F, nanoseconds: Option<Arc<Counter>>) -> F::Output
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        let share = self.clone();
        let schedule = WithInfo(move |runnable, info| share.cores.0.0.push(&share.tenant, runnable, info));
        let (runnable, task) =
            async_task::Builder::new().metadata(nanoseconds).propagate_panic(true).spawn(|_| work, schedule);
        runnable.schedule();
        task.await
    }
}

impl Pool {
    fn push(&self, tenant: &Arc<Tenant>, runnable: Runnable, info: ScheduleInfo) {
        let queues = &mut *self.queues.lock();
        match queues.ready.iter_mut().find(|(ready, _)| Arc::ptr_eq(ready, tenant)) {
            Some((_, queue)) => queue.push_back(runnable),
            None => {
                let served = &mut *tenant.served.lock();
                *served = queues.level.saturating_sub(MAX_CREDIT).max(*served);
                queues.ready.push((tenant.clone(), VecDeque::from([runnable])));
            }
        }
        // One that has only yielded is put back by its own thread, which is about to look for work.
        if !info.woken_while_running {
            self.has_work.notify_one();
        }
    }

    fn serve(&self) {
        let mut counted = thread_time();
        while let Some((tenant, runnable)) = self.next() {
            let nanoseconds = runnable.metadata().clone();
            runnable.run();
            let before = std::mem::replace(&mut counted, thread_time());
            let took = counted.saturating_sub(before);
            *tenant.served.lock() += took;
            tenant.account.charge(took);
            nanoseconds.inspect(|counter| counter.add(took.as_nanos() as usize));
        }
    }

    fn next(&self) -> Option<(Arc<Tenant>, Runnable)> {
        let mut queues = self.queues.lock();
        while !queues.is_closed {
            if let Some(waker) = queues.alarms.take_due() {
                MutexGuard::unlocked(&mut queues, || waker.wake());
                continue;
            }
            let mut first_release: Option<Instant> = None;
            let allowed = queues.ready.iter().enumerate().filter(|(_, (tenant, _))| {
                let held_until = tenant.account.held_until();
                first_release = held_until.into_iter().chain(first_release).min();
                held_until.is_none()
            });
            let least_served = allowed.map(|(index, (tenant, _))| (*tenant.served.lock(), index)).min();
            if let Some((served, index)) = least_served {
                if queues.alarms.unwatched().is_some() {
                    self.has_work.notify_one();
                }
                return queues.pop(index, served);
            }
            let alarm = queues.alarms.watch();
            match alarm.into_iter().chain(first_release).min() {
                Some(until) => drop(self.has_work.wait_until(&mut queues, until)),
                None => self.has_work.wait(&mut queues),
            }
            queues.alarms.stop_watching(alarm);
        }
        None
    }
}

impl Queues {
    fn pop(&mut self, index: usize, served: Duration) -> Option<(Arc<Tenant>, Runnable)> {
        self.level = self.level.max(served);
        let (tenant, queue) = &mut self.ready[index];
        let next = (tenant.clone(), queue.pop_front()?);
        if queue.is_empty() {
            self.ready.swap_remove(index);
        }
        Some(next)
    }
}

fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use tokio::task::{JoinSet, yield_now};

    use super::*;

    async fn burn(turns: usize) {
        for _ in 0..turns {
            let until = thread_time() + Duration::from_millis(1);
            while thread_time() < until {}
            yield_now().await;
        }
    }

    #[tokio::test]
    async fn one_task_gets_as_much_as_another_tenants_fifty() {
        let cores = Cores::new(1, "test", &Handle::current()).unwrap();
        let [modest, greedy] = [(); 2].map(|()| Arc::new(CpuAccount::default()));
        let (share, mut spinners) = (cores.share(greedy.clone()), JoinSet::new());
        for share in vec![share; 50] {
            spinners.spawn(async move { share.run(burn(usize::MAX)).await });
        }
        cores.share(modest.clone()).run(burn(200)).await;
        assert!(modest.used() >= Duration::from_millis(199));
        // Unshared, it would have had fifty times as much.
        assert!(greedy.used() < 2 * modest.used(), "{:?}", greedy.used());
    }

    #[tokio::test]
    async fn a_quota_stretches_work_over_the_clock() {
        let (account, started) = (Arc::new(CpuAccount::default()), Instant::now());
        account.set_limit(Some(0.1));
        Cores::new(2, "test", &Handle::current()).unwrap().share(account).run(burn(40)).await;
        assert!(started.elapsed() >= Duration::from_millis(280));
    }
}
