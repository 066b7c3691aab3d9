//! Bolts, sinks and pipeline steps, as the engine sees them: `call(event) -> Result<Effects>`.

use std::sync::Arc;

use async_trait::async_trait;

use crate::{Batch, Committed, Effects, Fault, Keys, Task, TaskState, Timer};

#[async_trait]
pub trait OperatorFactory: Send + Sync {
    /// `position` is what [`Operator::flush`] last gave for the calls that will not be repeated.
    async fn open(&self, task: &Task, position: Option<&[u8]>) -> Result<Box<dyn Operator>, Fault>;
}

#[async_trait]
pub trait Operator: Send {
    /// A transaction: on an error nothing has happened, and the engine may call again with fewer
    /// items. So an operator keeps nothing in memory that it could not do without.
    async fn call(&mut self, call: Call<'_>) -> Result<Effects, Fault>;

    /// How many tuples to offer in a call, if there are as many, however long its calls take.
    fn least_items(&self) -> usize {
        1
    }

    /// Why it has replaced instances of its own accord, since it was last asked.
    fn take_restarts(&mut self) -> Vec<String> {
        Vec::new()
    }

    /// Called on a sink before each commit. Makes all that it has accepted durable, and may say
    /// how far that reaches, so that it can cut off what follows after a crash.
    async fn flush(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        Ok(None)
    }
}

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub event: Event<'a>,
    /// For a keyed node, except on `Tick` and `Finish`.
    pub keyed: Option<Keyed<'a>>,
    pub now: i64,
    pub watermark: Option<i64>,
    /// The newest epoch that the call has tuples of.
    pub epoch: u64,
    /// Stop early, after a whole item, once about this many bytes are emitted.
    pub output_budget: usize,
    /// The call's one item is given up on if it fails again. An operator that has to tidy its
    /// state for such an item reports it as invalid, along with the writes.
    pub last_attempt: bool,
    /// A delivery's rows are committed, so after a crash they come again under the same numbers.
    pub has_stable_numbers: bool,
    /// The commit that lookups read, if not the latest: a query sees one commit throughout.
    pub committed: Option<&'a Arc<dyn Committed>>,
}

#[derive(Clone, Copy)]
pub struct Keyed<'a> {
    pub keys: &'a Keys,
    /// For reading maps. Writes go in [`Effects`].
    pub state: &'a Arc<dyn TaskState>,
}

/// Why an operator is called. An event is made of *items*, which `parents`, `consumed`, `failures`
/// and [`Keys::indices`] count from 0.
#[derive(Clone, Copy)]
pub enum Event<'a> {
    /// Each row is an item.
    Tuples(Tuples<'a>),
    /// All that the task gets of one or more epochs: one entry for each input, sorted by epoch.
    /// Items count on through the entries. The operator consumes all of them, or whole epochs from
    /// the oldest if it has one input. Items that it reports as invalid are left out of the results.
    Epochs(&'a [Tuples<'a>]),
    /// Each window is an item. The engine never sends this; window operators do, to the bolts in them.
    Windows(Windows<'a>),
    /// Each timer is an item. They are of one domain, in order of time, and each is removed once
    /// consumed. A key is in a call at most once, so a timer that a call sets or cancels keeps its turn.
    Timers(&'a [Timer]),
    /// Each key is an item.
    TickKeys,
    Tick,
    /// Each key is an item.
    FinishKeys,
    Finish,
    /// For a sink, in place of `Tuples`. Row `n` is number `first + n` of `series`.
    Deliver {
        tuples: Tuples<'a>,
        series: &'a str,
        first: u64,
    },
}

#[derive(Clone, Copy)]
pub struct Tuples<'a> {
    pub input: usize,
    pub batch: &'a Batch,
    /// Each row's event time. Empty when the input has none.
    pub times: &'a [i64],
    /// Whether each row is older than the watermark that it met. As long as `times`.
    pub late: &'a [bool],
    /// Each row's epoch. Empty unless this node, or one after it, works by epochs.
    pub epochs: &'a [u64],
    /// Row `n` is the tuple `first_id + n`, for anchoring and holding.
    pub first_id: u64,
}

impl<'a> Tuples<'a> {
    /// Rows with no times or epochs.
    pub fn plain(input: usize, batch: &'a Batch) -> Self {
        Self { input, batch, times: &[], late: &[], epochs: &[], first_id: 0 }
    }
}

#[derive(Clone, Copy)]
pub struct Windows<'a> {
    pub windows: &'a [Window],
    pub batch: &'a Batch,
    /// Each row's input.
    pub inputs: &'a [u32],
    pub times: &'a [i64],
}

/// One window of one key. Its tuples are the next `rows` rows of the batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub start: i64,
    pub end: i64,
    pub rows: usize,
}

impl<'a> Call<'a> {
    /// A call with no state and no event time.
    pub fn plain(event: Event<'a>, now: i64) -> Self {
        Self {
            event,
            keyed: None,
            now,
            watermark: None,
            epoch: 0,
            output_budget: 1 << 20,
            last_attempt: false,
            has_stable_numbers: false,
            committed: None,
        }
    }

    pub fn items(&self) -> usize {
        match self.event {
            Event::Tuples(tuples) | Event::Deliver { tuples, .. } => tuples.batch.rows,
            Event::Epochs(inputs) => inputs.iter().map(|tuples| tuples.batch.rows).sum(),
            Event::Windows(windows) => windows.windows.len(),
            Event::Timers(timers) => timers.len(),
            Event::TickKeys | Event::FinishKeys => self.keyed.map_or(0, |keyed| keyed.keys.indices.len()),
            Event::Tick | Event::Finish => 1,
        }
    }
}
