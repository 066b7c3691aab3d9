//! Bolts that take one tuple at a time.

use super::{DriveBolt, Driver, Export, Runtime, unimplemented};
use crate::{
    Batch, Context, Error, Input, Result, Setup, Task, Timer,
    wit::bolt::{Call, Effects, Event},
};

/// A step that turns tuples into tuples. In a pipeline it serves as a function or a filter.
///
/// When a method returns an error, what it emitted, wrote to state, set, held or acked is undone.
#[allow(unused_variables, reason = "the names document the parameters")]
pub trait Bolt: Sized + 'static {
    /// The fields that it reads.
    type Input<'a>: Input<'a>;

    /// Reads the config, and declares streams and state.
    fn new(setup: &mut Setup) -> Result<Self>;

    /// Called once, before any tuple.
    fn open(&mut self, task: &Task) -> Result {
        Ok(())
    }

    /// Handles a tuple. It is acked when this returns `Ok`, unless it was [held](crate::Holder::hold).
    fn execute(&mut self, input: Self::Input<'_>, cx: &Context<'_>) -> Result;

    /// Sees a whole batch before `execute` sees its first tuple, for work that is cheaper in bulk.
    /// [`Context::row`] then says which tuple is which.
    ///
    /// It cannot emit or use state. A call that has emitted enough stops early, and the rest of its
    /// tuples come again in another batch.
    fn before_batch<'a>(&mut self, batch: Batch<'a, Self::Input<'a>>, cx: &Context<'a>) -> Result {
        Ok(())
    }

    /// Handles a [timer](Setup::timers) that is due, with its key's state.
    fn timer(&mut self, timer: Timer, cx: &Context<'_>) -> Result {
        unimplemented("timer")
    }

    /// With [`Feature::TickKeys`](crate::Feature::TickKeys), called for each key that has state, before `tick`.
    fn tick_key(&mut self, cx: &Context<'_>) -> Result {
        unimplemented("tick_key")
    }

    /// Called as often as the component's `tick:` says.
    fn tick(&mut self, cx: &Context<'_>) -> Result {
        Ok(())
    }

    /// With [`Feature::FinishKeys`](crate::Feature::FinishKeys), called for each key that has state, before `finish`.
    fn finish_key(&mut self, cx: &Context<'_>) -> Result {
        unimplemented("finish_key")
    }

    /// Called when the input is over.
    fn finish(&mut self, cx: &Context<'_>) -> Result {
        Ok(())
    }
}

pub struct AsBolt<B>(B);

impl<B: Bolt> Export<AsBolt<B>> for B {
    const KIND: &'static str = "bolt";

    fn start(setup: &mut Setup) -> Result<Driver> {
        setup.reads::<B::Input<'static>>();
        Ok(Driver::Bolt(Box::new(AsBolt(B::new(setup)?))))
    }
}

impl<B: Bolt> DriveBolt for AsBolt<B> {
    fn open(&mut self, task: &Task) -> Result {
        self.0.open(task)
    }

    fn execute(&mut self, Runtime { task, wiring }: &Runtime, call: &Call) -> Result<Effects> {
        let (bolt, cx) = (&mut self.0, &Context::new(task, call, &wiring.cursor));
        let keys = call.keys.as_ref().map_or(&[][..], |keys| &keys.indices);
        let mut effects = wiring.transact(call, || {
            Ok(match &call.event {
                Event::Tuples(tuples) => {
                    let (fields, batch) = (task.fields_of(tuples.input), &tuples.batch);
                    bolt.before_batch(Batch::new(fields, batch), cx)?;
                    wiring.check_quiet("`before_batch`")?;
                    let columns = &batch.columns[..];
                    wiring.each_item(batch.rows as usize, keys, |row| {
                        bolt.execute(Input::read_row(fields, columns, row)?, cx)
                    })
                }
                Event::Timers(timers) => {
                    wiring.each_item(timers.len(), keys, |item| bolt.timer(Timer::from_wit(timers[item]), cx))
                }
                Event::TickKeys => wiring.each_item(keys.len(), keys, |_| bolt.tick_key(cx)),
                Event::Tick => wiring.each_item(1, &[], |_| bolt.tick(cx)),
                Event::FinishKeys => wiring.each_item(keys.len(), keys, |_| bolt.finish_key(cx)),
                Event::Finish => wiring.each_item(1, &[], |_| bolt.finish(cx)),
                Event::Windows(_) => return Err(Error::fatal("it was given windows, but is not a `WindowBolt`")),
            })
        })?;
        effects.again = cx.wants_another_call() && effects.failures.is_empty();
        Ok(effects)
    }
}
