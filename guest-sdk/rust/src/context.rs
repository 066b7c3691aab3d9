//! What a bolt can learn about the item that it is handling.

use std::cell::Cell;

use crate::{
    Error, Field, Result, Subscription, Task, Timestamp, Tuple,
    transaction::{Cursor, NONE},
    wit::bolt,
};

/// The circumstances of the tuple, window, timer or tick that a bolt is handling.
pub struct Context<'a> {
    task: &'a Task,
    call: &'a bolt::Call,
    cursor: &'a Cursor,
    again: Cell<bool>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(task: &'a Task, call: &'a bolt::Call, cursor: &'a Cursor) -> Self {
        Self { task, call, cursor, again: Cell::new(false) }
    }

    /// The task that is running.
    pub fn task(&self) -> &'a Task {
        self.task
    }

    /// The stream that the tuple came on.
    ///
    /// # Panics
    /// Outside a [`Bolt`](crate::Bolt)'s `execute` and `before_batch`.
    #[track_caller]
    pub fn input(&self) -> &'a Subscription {
        &self.task.inputs[self.tuples().expect("only a tuple has an input").input as usize]
    }

    /// The tuple's row in the [`Batch`](crate::Batch) that [`Bolt::before_batch`](crate::Bolt::before_batch) last got.
    #[inline]
    pub fn row(&self) -> usize {
        self.cursor.item.get() as usize
    }

    /// The current key, for a bolt that has state, timers or windows. Its fields are read in order.
    #[inline]
    pub fn key<K: Tuple<'a>>(&self) -> Result<K> {
        let (row, fields) = (self.cursor.key.get(), &self.task.key);
        let Some(keys) = self.call.keys.as_ref().filter(|_| row != NONE) else {
            return Err(Error::fatal(
                "the plugin asks for its key where it has none, or has no state, timers or windows",
            ));
        };
        if fields.len() != K::FIELDS.len() {
            let (given, wanted) = (Field::list(fields), Field::list(K::FIELDS));
            return Err(Error::fatal(format_args!("its key is {given}, but the plugin reads it as {wanted}")));
        }
        fields.iter().zip(K::FIELDS).try_for_each(|(field, wanted)| field.check_readable_as(wanted))?;
        K::read(|index| &keys.distinct.columns[index], row as usize)
    }

    /// The tuple's event time, if its stream has one.
    #[inline]
    pub fn event_time(&self) -> Option<Timestamp> {
        self.tuples()?.times.get(self.row()).copied().map(Timestamp::from_micros)
    }

    /// How far event time has got. A tuple that is older is late.
    pub fn watermark(&self) -> Option<Timestamp> {
        self.call.watermark.map(Timestamp::from_micros)
    }

    /// The time of day when the host began this call, which may have many tuples.
    pub fn now(&self) -> Timestamp {
        Timestamp::from_micros(self.call.now)
    }

    /// The newest epoch that this call has tuples of.
    pub fn epoch(&self) -> u64 {
        self.call.epoch
    }

    /// Whether as much has been emitted as the host wants from one call. See [`Self::call_again`].
    pub fn is_full(&self) -> bool {
        self.cursor.is_full()
    }

    /// In `tick` or `finish`, asks for another such call once what was emitted has been sent on.
    ///
    /// # Panics
    /// Anywhere else.
    #[track_caller]
    pub fn call_again(&self) {
        let may_repeat = matches!(self.call.event, bolt::Event::Tick | bolt::Event::Finish);
        assert!(may_repeat, "only `tick` and `finish` can be called again");
        self.again.set(true);
    }

    pub(crate) fn wants_another_call(&self) -> bool {
        self.again.get()
    }

    #[inline]
    fn tuples(&self) -> Option<&'a bolt::Tuples> {
        match &self.call.event {
            bolt::Event::Tuples(tuples) => Some(tuples),
            _ => None,
        }
    }
}
