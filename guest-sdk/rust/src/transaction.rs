//! What makes each item of a call (a tuple, window, timer or key) a transaction of its own.
//!
//! Handles buffer what is done through them, marked with the item that did it. Nothing is saved
//! before an item: if it fails, each handle takes back the newest entries that bear its mark.

use std::{cell::Cell, rc::Rc};

use crate::{
    Error, ErrorKind, Result,
    metrics::Meter,
    stream::Outlet,
    wit::{bolt, types},
};

/// In place of an item or a key, when there is none.
pub const NONE: u32 = u32::MAX;

/// Where the running call has got to. Every handle shares it.
pub struct Cursor {
    pub item: Cell<u32>,
    /// The item's row among the call's distinct keys.
    pub key: Cell<u32>,
    /// The id of item 0, if the items are tuples.
    pub first_id: Cell<Option<u64>>,
    /// How many more bytes the call should emit. Below zero, it has emitted too many.
    pub budget: Cell<i64>,
    /// Trouble in a method that cannot return it. It fails the whole call.
    pub trouble: Cell<Option<Error>>,
}

impl Default for Cursor {
    fn default() -> Self {
        let (item, key) = (Cell::new(NONE), Cell::new(NONE));
        Self { item, key, first_id: Cell::new(None), budget: Cell::new(0), trouble: Cell::new(None) }
    }
}

impl Cursor {
    /// The current item's key.
    #[inline]
    #[track_caller]
    pub fn key(&self) -> u32 {
        let key = self.key.get();
        assert!(
            key != NONE,
            "state and timers belong to a key, and there is none here; \
             use them in `execute`, `timer`, `tick_key` or `finish_key`"
        );
        key
    }

    #[inline]
    pub fn spend(&self, bytes: usize) {
        self.budget.set(self.budget.get() - bytes as i64);
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.budget.get() <= 0
    }
}

/// The buffer behind a handle.
pub trait Journal {
    fn begin(&self, _keys: Option<&bolt::Keys>) -> Result {
        Ok(())
    }

    /// Takes back what the newest item did.
    fn undo(&self, item: u32);

    /// Moves all that is buffered into `effects`.
    fn end(&self, effects: &mut bolt::Effects);
}

/// The other end of every handle that an export was given.
#[derive(Default)]
pub struct Wiring {
    pub cursor: Rc<Cursor>,
    pub outlets: Vec<Rc<Outlet>>,
    pub journals: Vec<Rc<dyn Journal>>,
    pub(crate) meters: Vec<Rc<dyn Meter>>,
}

/// How far a call got through its items.
pub struct Progress {
    pub consumed: u32,
    pub failures: Vec<types::RowError>,
}

impl Wiring {
    /// Refuses tuples that were emitted with no item to be their parent.
    pub fn check_quiet(&self, method: &str) -> Result {
        match self.outlets.iter().all(|outlet| outlet.is_empty()) {
            true => Ok(()),
            false => Err(Error::fatal(format_args!("the plugin emitted a tuple in {method}, where it cannot"))),
        }
    }

    /// Ends every call, whatever came of it: measurements are not part of the transaction.
    pub fn report_metrics(&self) {
        self.meters.iter().for_each(|meter| meter.report());
    }

    /// Runs one call of a bolt.
    pub fn transact(&self, call: &bolt::Call, run: impl FnOnce() -> Result<Progress>) -> Result<bolt::Effects> {
        let first_id = match &call.event {
            bolt::Event::Tuples(tuples) => Some(tuples.first_id),
            _ => None,
        };
        self.cursor.first_id.set(first_id);
        self.cursor.budget.set(call.output_budget.into());
        let ran = self.journals.iter().try_for_each(|journal| journal.begin(call.keys.as_ref())).and_then(|()| run());

        let mut effects = bolt::Effects {
            consumed: 0,
            failures: Vec::new(),
            outputs: Vec::new(),
            values: Vec::new(),
            maps: Vec::new(),
            timers: Vec::new(),
            holds: Vec::new(),
            again: false,
        };
        // Even after an error, so that the next call starts clean.
        self.journals.iter().for_each(|journal| journal.end(&mut effects));
        Progress { consumed: effects.consumed, failures: effects.failures } =
            self.cursor.trouble.take().map_or(ran, Err)?;
        if let Some(first_id) = first_id.filter(|_| !effects.failures.is_empty()) {
            forget_failed_tuples(&mut effects, first_id);
        }
        Ok(effects)
    }

    /// Handles items in order, until they or the budget run out, or a failure ends the call.
    #[inline]
    pub fn each_item(&self, items: usize, keys: &[u32], mut handle: impl FnMut(usize) -> Result) -> Progress {
        let cursor = &*self.cursor;
        let (mut consumed, mut failures) = (0, Vec::new());
        while consumed < items {
            let item = consumed;
            consumed += 1;
            cursor.item.set(item as u32);
            cursor.key.set(keys.get(item).copied().unwrap_or(NONE));
            let goes_on = handle(item).map_or_else(|error| self.fail(item as u32, error, &mut failures), |()| true);
            if !goes_on || cursor.is_full() {
                break;
            }
        }
        cursor.item.set(NONE);
        cursor.key.set(NONE);
        Progress { consumed: consumed as u32, failures }
    }

    /// Returns whether the call may go on.
    #[cold]
    fn fail(&self, item: u32, error: Error, failures: &mut Vec<types::RowError>) -> bool {
        self.journals.iter().for_each(|journal| journal.undo(item));
        self.cursor.spend(error.message().len() + size_of::<types::RowError>());
        let goes_on = error.kind() == ErrorKind::Invalid;
        failures.push(types::RowError { row: item, error: error.into_wit() });
        goes_on
    }
}

/// A bolt that held a tuple and then failed it may still have its `Held`, and use it later in the call.
fn forget_failed_tuples(effects: &mut bolt::Effects, first_id: u64) {
    let failures = &effects.failures;
    let is_alive = |id: &u64| failures.binary_search_by_key(id, |failure| first_id + u64::from(failure.row)).is_err();
    effects.holds.retain(|change| is_alive(&change.tuple));
    for anchors in effects.outputs.iter_mut().flat_map(|output| &mut output.anchors) {
        anchors.tuples.retain(is_alive);
    }
}

/// Changes in the order that they were made, each with the item that made it.
pub struct Changes<T>(Vec<(u32, T)>);

impl<T> Default for Changes<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Changes<T> {
    pub fn push(&mut self, item: u32, change: T) {
        self.0.push((item, change));
    }

    /// Removes the newest change, if `item` made it.
    pub fn pop(&mut self, item: u32) -> Option<T> {
        self.0.pop_if(|(by, _)| *by == item).map(|(_, change)| change)
    }

    pub fn undo(&mut self, item: u32) {
        while self.pop(item).is_some() {}
    }

    pub fn drain(&mut self) -> impl Iterator<Item = T> {
        self.0.drain(..).map(|(_, change)| change)
    }
}
