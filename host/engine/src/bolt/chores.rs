//! Work that does not come from the mailbox: timers and ticks.

use std::{sync::Arc, time::Duration};

use arashi_model::{Column, Fault, TimeDomain, Timer};
use foldhash::HashSet;
use tokio::time::Instant;

use super::{
    Bolt,
    job::{Items, Job, Kind},
    walk::KeyWalk,
};
use crate::{acking::Root, flow::Tags, worker::earliest};

/// The wall clock can be set, so a long wait for it is made of shorter ones.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

pub struct Ticker {
    period: Duration,
    due: Instant,
    walk: Option<KeyWalk>,
}

impl Ticker {
    pub fn new(period: Duration) -> Self {
        Self { period, due: Instant::now() + period, walk: None }
    }

    /// Ticks that were missed are skipped.
    pub fn on_ticked(&mut self) {
        let (next, now) = (self.due + self.period, Instant::now());
        self.due = if next > now { next } else { now + self.period };
    }
}

impl Bolt {
    pub(super) fn next_chore(&mut self) -> Result<Option<Job>, Fault> {
        let now = self.clock_runs().then(|| self.worker.run.now());
        let event_time = self.inputs.watermark().max(self.early_end.and_then(|clock| clock.horizon));
        for (domain, through) in [(TimeDomain::Event, event_time), (TimeDomain::Processing, now)] {
            if let Some(job) = self.due_timers(domain, through)? {
                return Ok(Some(job));
            }
        }
        match self.next_of_tick()? {
            None => self.next_of_finish(),
            job => Ok(job),
        }
    }

    /// Once the input is over the clock would keep the topology from ever being quiet. So it runs
    /// only for a bolt that holds tuples, which may be waiting for it to let them go.
    fn clock_runs(&self) -> bool {
        !self.worker.run.input_is_over() || !self.holds.is_empty()
    }

    pub(super) fn next_timer(&self, domain: TimeDomain) -> Result<Option<i64>, Fault> {
        let state = self.state.as_ref().filter(|_| self.worker.spec().features.timers);
        Ok(state.map(|state| state.next_timer(domain)).transpose()?.flatten())
    }

    pub(super) fn next_chore_at(&self) -> Result<Option<Instant>, Fault> {
        if !self.clock_runs() {
            return Ok(None);
        }
        let until = |at: i64| Duration::from_micros(at.saturating_sub(self.worker.run.now()).max(0) as u64);
        let timer = self.next_timer(TimeDomain::Processing)?.map(|at| Instant::now() + until(at).min(LONGEST_SLEEP));
        Ok(earliest([timer, self.ticker.as_ref().map(|ticker| ticker.due)]))
    }

    /// The first timer of each key among the earliest, since a call may set or cancel a key's later ones.
    pub(super) fn due_timers(&mut self, domain: TimeDomain, through: Option<i64>) -> Result<Option<Job>, Fault> {
        let (Some(state), Some(through)) = (&self.state, through) else { return Ok(None) };
        if self.next_timer(domain)?.is_none_or(|at| at > through) {
            return Ok(None);
        }
        let (keys, timers) = state.due_timers(domain, through, self.chore_appetite.items().min(self.timer_page))?;
        let mut seen = HashSet::default();
        let firsts: Vec<u32> = (0..keys.len() as u32).filter(|&row| seen.insert(keys.raw(row as usize))).collect();
        self.timer_page = 2 * firsts.len().max(1);
        let timers: Vec<Timer> = firsts.iter().map(|&row| timers[row as usize]).collect();
        let mut job = self.chore(Kind::Timers, Some(keys.take(&firsts)));
        if domain == TimeDomain::Event && self.worker.wiring().reads_times {
            job.items.tags.times = timers.iter().map(|timer| timer.at).collect();
        }
        job.items.timers = timers;
        Ok((job.left() > 0).then_some(job))
    }

    fn next_of_tick(&mut self) -> Result<Option<Job>, Fault> {
        let (clock_runs, wants_keys) = (self.clock_runs(), self.worker.spec().features.tick_keys);
        let is_due = |ticker: &&mut Ticker| ticker.walk.is_some() || (clock_runs && ticker.due <= Instant::now());
        let Some(ticker) = self.ticker.as_mut().filter(is_due) else { return Ok(None) };
        if let Some(state) = self.state.as_deref().filter(|_| wants_keys) {
            let walk = ticker.walk.get_or_insert_with(|| KeyWalk::new(self.groups.clone(), Default::default()));
            if let Some(keys) = walk.next_page(state, self.chore_appetite.items())? {
                return Ok(Some(self.chore(Kind::TickKeys, Some(keys))));
            }
        }
        ticker.walk = None;
        Ok(Some(self.chore(Kind::Tick, None)))
    }

    /// A job of one item for each key, or of one alone. What it emits has no parent, so it starts new
    /// trees, in the next epoch, and on time.
    pub(super) fn chore(&self, kind: Kind, keys: Option<Column>) -> Job {
        let (items, wiring) = (keys.as_ref().map_or(1, Column::len), self.worker.wiring());
        let epoch = self.worker.outlet.announced().frontier.saturating_add(1);
        let mut tags = Tags { roots: vec![Root::NEW; items], newest_epoch: self.newest_epoch, ..Tags::default() };
        tags.epochs = vec![epoch; if wiring.reads_epochs { items } else { 0 }];
        if wiring.reads_times {
            tags.default_times(|| self.present());
        }
        Job::new(kind, Items { keys: keys.map(Arc::new), tags, ..Items::default() })
    }

    /// The event time of a row that has none of its own.
    pub(super) fn present(&self) -> i64 {
        self.inputs.watermark().unwrap_or_else(|| self.worker.run.now())
    }
}
