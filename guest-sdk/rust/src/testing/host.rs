//! All that lies outside a plugin, under a test's control.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
    time::Duration,
};

use super::{
    TestTask,
    table::{Record, record},
};
use crate::{
    Result, Stored, Timestamp, Tuple, Type,
    http::{Request, Response},
    state::type_of,
};

/// 2030-01-01T00:00:00Z.
const START: Timestamp = Timestamp::from_secs(1_893_456_000);

type Server = Box<dyn FnMut(&Request) -> Result<Response>>;

/// The clock, log, metrics, servers, files and other components' state that exports meet in a test.
///
/// The clock starts at 2030-01-01T00:00:00Z, and moves only when told to. Randomness is the same in every run.
#[derive(Clone)]
pub struct Host(pub(super) Rc<World>);

#[derive(Default)]
pub(super) struct World {
    pub elapsed: Cell<Duration>,
    pub random_draws: Cell<u64>,
    pub logs: RefCell<Vec<(log::Level, String)>>,
    pub counters: RefCell<BTreeMap<String, f64>>,
    pub gauges: RefCell<BTreeMap<String, f64>>,
    pub histograms: RefCell<BTreeMap<String, Vec<f64>>>,
    pub server: RefCell<Option<Server>>,
    pub requests: RefCell<Vec<Request>>,
    pub files: RefCell<BTreeMap<String, Vec<u8>>>,
    /// By state and key: a record of the one value, and its type.
    pub lookups: RefCell<BTreeMap<(String, Record), (Record, Type)>>,
}

thread_local! {
    /// The host that was last made or called into on this thread.
    static CURRENT: RefCell<Host> = RefCell::new(Host(Rc::default()));
}

impl Default for Host {
    fn default() -> Self {
        Self::new()
    }
}

impl Host {
    /// It also serves functions that the test calls itself, such as [`now`](crate::now) or a request.
    pub fn new() -> Self {
        crate::host::connect_log();
        let host = Self(Rc::default());
        host.enter();
        host
    }

    /// Begins a task, which ends by naming the export to run.
    pub fn task(&self) -> TestTask {
        TestTask::new(self.clone())
    }

    /// The time of day.
    pub fn now(&self) -> Timestamp {
        START + self.0.elapsed.get()
    }

    /// Moves the clock. [`TestBolt::advance`](super::TestBolt::advance) fires timers too.
    pub fn advance(&self, duration: Duration) {
        self.0.elapsed.set(self.0.elapsed.get() + duration);
    }

    /// Answers every request from now on. Nothing reaches a network, and with no answer a request panics.
    pub fn answer_http(&self, answer: impl FnMut(&Request) -> Result<Response> + 'static) {
        self.0.server.replace(Some(Box::new(answer)));
    }

    /// Every request so far.
    pub fn requests(&self) -> Vec<Request> {
        self.0.requests.borrow().clone()
    }

    /// Adds a file for [`fs`](crate::fs) to find, under the plugin's path for it.
    pub fn add_file(&self, path: &str, content: impl Into<Vec<u8>>) {
        self.0.files.borrow_mut().insert(path.to_owned(), content.into());
    }

    /// Stores a value for a [`Lookup`](crate::Lookup) to find.
    pub fn add_lookup<'a, V: Stored>(&self, state: &str, key: impl Tuple<'a>, value: V) {
        self.0.lookups.borrow_mut().insert((state.to_owned(), record(&key)), (record(&value), type_of::<V>()));
    }

    /// Every line logged so far, as `LEVEL message`, such as `WARN no such card`.
    pub fn logs(&self) -> Vec<String> {
        self.0.logs.borrow().iter().map(|(level, message)| format!("{level} {message}")).collect()
    }

    /// A counter's total.
    pub fn counter(&self, name: &str) -> f64 {
        self.0.counters.borrow().get(name).copied().unwrap_or(0.0)
    }

    /// The value that a gauge was last given.
    pub fn gauge(&self, name: &str) -> Option<f64> {
        self.0.gauges.borrow().get(name).copied()
    }

    /// Every value that a histogram was given.
    pub fn histogram(&self, name: &str) -> Vec<f64> {
        self.0.histograms.borrow().get(name).cloned().unwrap_or_default()
    }

    pub(super) fn enter(&self) {
        CURRENT.set(self.clone());
    }

    pub(crate) fn current() -> Self {
        CURRENT.with_borrow(Self::clone)
    }
}
