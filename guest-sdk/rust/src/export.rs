//! From the host's calls to the export that an instance runs.

use std::{cell::RefCell, marker::PhantomData};

use crate::{
    Error, Result, Setup, Task,
    data::Buffers,
    host,
    kinds::{Driver, Export, Runtime},
    wit::{aggregator, bolt, catalog, sink, spout, types},
};

/// Names what a plugin offers. Use it once in a crate whose `crate-type` is `cdylib`.
///
/// In `export! { "split" => Split, "count" => Count }`, each type implements one of [`Bolt`](crate::Bolt),
/// [`WindowBolt`](crate::WindowBolt), [`Spout`](crate::Spout), [`Sink`](crate::Sink), [`Combiner`](crate::Combiner),
/// [`Reducer`](crate::Reducer) and [`Aggregator`](crate::Aggregator). Topologies use it as `PLUGIN/split`.
#[macro_export]
macro_rules! export {
    ($($name:literal => $export:ty),+ $(,)?) => {
        const _: () = {
            struct ArashiExports;

            impl $crate::__private::Exports for ArashiExports {
                const ENTRIES: &'static [$crate::__private::Entry] =
                    &[$($crate::__private::Entry::of::<$export, _>($name)),+];
            }

            // A native build, as for unit tests, exports nothing. This keeps its types from counting as unused.
            const _: &[$crate::__private::Entry] = <ArashiExports as $crate::__private::Exports>::ENTRIES;

            #[cfg(target_arch = "wasm32")]
            const _: () = {
                type ArashiPlugin = $crate::__private::Plugin<ArashiExports>;
                $crate::__private::bindings::export!(ArashiPlugin with_types_in $crate::__private::bindings);
            };
        };
    };
}

/// One line of [`export!`].
pub struct Entry {
    name: &'static str,
    kind: &'static str,
    start: fn(&mut Setup) -> Result<Driver>,
}

impl Entry {
    /// Infers the kind from the trait that `T` implements.
    pub const fn of<T: Export<Trait>, Trait>(name: &'static str) -> Self {
        Self { name, kind: T::KIND, start: T::start }
    }

    pub(crate) fn start(&self, config: &str) -> Result<(Driver, Setup)> {
        let mut setup = Setup::new(config);
        let driver = (self.start)(&mut setup)?;
        setup.refuse_unread_config()?;
        setup.wiring.check_quiet("`new`")?;
        Ok((driver, setup))
    }

    /// Returns a spout's partitions too.
    pub(crate) fn open(&self, task: types::Task, positions: &[spout::Position]) -> Result<(Instance, Vec<String>)> {
        let (mut driver, Setup { wiring, .. }) = self.start(&task.config)?;
        wiring.outlets.iter().for_each(|outlet| outlet.connect(&task.subscribers));
        let task = Task::from_wit(task);
        let mut partitions = Vec::new();
        match &mut driver {
            Driver::Bolt(bolt) => bolt.open(&task)?,
            Driver::Spout(spout) => partitions = spout.open(&task, positions)?,
            Driver::Sink(sink) => sink.open(&task)?,
            Driver::Aggregator(_) => {}
        }
        wiring.check_quiet("`open`")?;
        wiring.report_metrics();
        Ok(((driver, Runtime { task, wiring }), partitions))
    }
}

/// All the lines of [`export!`].
pub trait Exports {
    /// In the order that they were written.
    const ENTRIES: &'static [Entry];
}

/// Implements the WIT world.
pub struct Plugin<E>(PhantomData<E>);

pub(crate) type Instance = (Driver, Runtime);

thread_local! {
    static INSTANCE: RefCell<Option<Instance>> = const { RefCell::new(None) };
}

impl<E: Exports> Plugin<E> {
    fn entry(name: &str) -> Result<&'static Entry> {
        host::connect();
        let entry = E::ENTRIES.iter().find(|entry| entry.name == name);
        entry.ok_or_else(|| Error::fatal(format_args!("the plugin has no export called `{name}`")))
    }

    fn open(name: &str, task: types::Task, positions: &[spout::Position]) -> Result<Vec<String>, types::Error> {
        let opened = Self::entry(name).and_then(|entry| entry.open(task, positions));
        let (instance, partitions) = opened.map_err(Error::into_wit)?;
        INSTANCE.set(Some(instance));
        Ok(partitions)
    }
}

/// Calls the open instance, which the host has promised is of this kind.
macro_rules! drive {
    ($kind:ident.$method:ident($($argument:expr),*)) => {
        INSTANCE.with_borrow_mut(|instance| match instance {
            Some((Driver::$kind(driver), runtime)) => {
                let outcome = driver.$method(runtime, $($argument),*);
                runtime.wiring.report_metrics();
                outcome.map_err(Error::into_wit)
            }
            _ => Err(Error::fatal("the host called an export that it has not opened").into_wit()),
        })
    };
}

impl<E: Exports> catalog::Guest for Plugin<E> {
    fn entries() -> Vec<catalog::Entry> {
        E::ENTRIES.iter().map(|entry| catalog::Entry { name: entry.name.into(), kind: entry.kind.into() }).collect()
    }

    fn describe(name: String, config: String) -> Result<catalog::Description, String> {
        let started = Self::entry(&name).and_then(|entry| entry.start(&config));
        started.map(|(_, setup)| setup.description).map_err(|error| error.to_string())
    }
}

impl<E: Exports> bolt::Guest for Plugin<E> {
    fn open(name: String, task: types::Task) -> Result<(), types::Error> {
        Self::open(&name, task, &[]).map(drop)
    }

    fn execute(call: bolt::Call) -> Result<bolt::Effects, types::Error> {
        drive!(Bolt.execute(&call))
    }
}

impl<E: Exports> spout::Guest for Plugin<E> {
    fn open(name: String, task: types::Task, positions: Vec<spout::Position>) -> Result<Vec<String>, types::Error> {
        Self::open(&name, task, &positions)
    }

    fn next(max_rows: u32) -> Result<spout::Polled, types::Error> {
        drive!(Spout.next(max_rows as usize))
    }

    fn settle(verdicts: Vec<spout::Verdict>) -> Result<(), types::Error> {
        drive!(Spout.settle(&verdicts))
    }
}

impl<E: Exports> sink::Guest for Plugin<E> {
    fn open(name: String, task: types::Task) -> Result<(), types::Error> {
        Self::open(&name, task, &[]).map(drop)
    }

    fn deliver(input: u32, tuples: types::Batch, id: sink::DeliveryId) -> Result<sink::Delivered, types::Error> {
        drive!(Sink.deliver(input, &tuples, &id))
    }
}

impl<E: Exports> aggregator::Guest for Plugin<E> {
    fn open(name: String, task: types::Task) -> Result<(), types::Error> {
        Self::open(&name, task, &[]).map(drop)
    }

    fn add(accumulators: Buffers, groups: Vec<u32>, tuples: types::Batch) -> Result<Buffers, types::Error> {
        drive!(Aggregator.add(&accumulators, &groups, &tuples))
    }

    fn merge(accumulators: Buffers, groups: Vec<u32>, others: Buffers) -> Result<Buffers, types::Error> {
        drive!(Aggregator.merge(&accumulators, &groups, &others))
    }

    fn result(accumulators: Buffers) -> Result<aggregator::Results, types::Error> {
        drive!(Aggregator.results(&accumulators))
    }
}
