//! Keeping a tuple open after `execute` returns.

use std::{cell::RefCell, rc::Rc};

use crate::{
    Error,
    transaction::{Changes, Cursor, Journal, NONE},
    wit::bolt::{self, HoldAction},
};

/// Lets a bolt hold tuples, from [`Setup::holder`](crate::Setup::holder).
pub struct Holder(pub(crate) Rc<Holds>);

impl Holder {
    /// Keeps the tuple being executed from being acked when `execute` returns.
    ///
    /// # Panics
    /// Outside [`Bolt::execute`](crate::Bolt::execute).
    #[track_caller]
    pub fn hold(&self) -> Held {
        let Cursor { first_id, item, .. } = &*self.0.cursor;
        let first_id = first_id.get().filter(|_| item.get() != NONE).expect("only `Bolt::execute` has a tuple to hold");
        let held = Held { id: first_id + u64::from(item.get()), holds: self.0.clone() };
        held.change(HoldAction::Hold);
        held
    }
}

/// A tuple whose tree stays open. Unless it is acked or failed within the topology's `timeout`, it is replayed.
///
/// Once it has timed out, whatever is done with it is ignored.
#[must_use = "a held tuple that is dropped will time out"]
pub struct Held {
    id: u64,
    holds: Rc<Holds>,
}

impl Held {
    /// Says that this bolt is done with it.
    pub fn ack(self) {
        self.change(HoldAction::Ack);
    }

    /// Fails it, as if `execute` had returned `error`.
    pub fn fail(self, error: Error) {
        self.change(HoldAction::Fail(error.into_wit()));
    }

    /// Starts its timeout again.
    pub fn extend(&self) {
        self.change(HoldAction::Extend);
    }

    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    fn change(&self, action: HoldAction) {
        let Holds { cursor, changes } = &*self.holds;
        changes.borrow_mut().push(cursor.item.get(), bolt::HoldChange { tuple: self.id, action });
    }
}

pub(crate) struct Holds {
    pub cursor: Rc<Cursor>,
    pub changes: RefCell<Changes<bolt::HoldChange>>,
}

impl Journal for Holds {
    fn undo(&self, item: u32) {
        self.changes.borrow_mut().undo(item);
    }

    fn end(&self, effects: &mut bolt::Effects) {
        effects.holds.extend(self.changes.borrow_mut().drain());
    }
}
