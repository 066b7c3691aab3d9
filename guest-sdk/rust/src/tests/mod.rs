//! Drives exports natively, as the host would.

mod aggregators;
mod bolts;
mod columns;
mod config;
pub mod fake;
mod sinks;
mod spouts;
mod transactions;

use crate::{
    Field, Result, Tuple,
    data::BatchBuilder,
    export::{Entry, Instance},
    kinds::{Driver, Export},
    wit::{bolt, catalog, types},
};

const FIRST_ID: u64 = 100;

fn describe<T: Export<Trait>, Trait>(config: &str) -> Result<catalog::Description> {
    Entry::of::<T, Trait>("it").start(config).map(|(_, setup)| setup.description)
}

/// The only task of a component with one input.
fn task(fields: &[Field]) -> types::Task {
    types::Task {
        topology: "test".into(),
        component: "it".into(),
        index: 0,
        count: 1,
        config: "{}".into(),
        inputs: vec![input("source", fields)],
        subscribers: Vec::new(),
        key: Vec::new(),
    }
}

fn input(component: &str, fields: &[Field]) -> types::Input {
    types::Input { component: component.into(), stream: "default".into(), fields: Field::to_wit(fields) }
}

fn open<T: Export<Trait>, Trait>(task: types::Task) -> Instance {
    Entry::of::<T, Trait>("it").open(task, &[]).unwrap().0
}

fn execute((driver, runtime): &mut Instance, call: &bolt::Call) -> Result<bolt::Effects> {
    let Driver::Bolt(bolt) = driver else { panic!("it is not a bolt") };
    bolt.execute(runtime, call)
}

fn call(event: bolt::Event) -> bolt::Call {
    bolt::Call { event, keys: None, now: 0, watermark: None, epoch: 0, output_budget: 1 << 20 }
}

fn tuples(input: u32, batch: types::Batch) -> bolt::Event {
    bolt::Event::Tuples(bolt::Tuples { input, batch, times: Vec::new(), first_id: FIRST_ID })
}

fn batch<'a, T: Tuple<'a>>(tuples: impl IntoIterator<Item = T>) -> types::Batch {
    let mut builder = BatchBuilder::new(T::FIELDS);
    let rows = tuples.into_iter().map(|tuple| builder.push(&tuple)).fold(0, |rows, _| rows + 1);
    builder.take(rows)
}

fn column<'a, T: Tuple<'a>>(values: impl IntoIterator<Item = T>) -> types::Column {
    batch(values).columns.remove(0)
}

fn rows<'a, T: Tuple<'a>>(batch: &'a types::Batch) -> Vec<T> {
    (0..batch.rows as usize).map(|row| T::read(|index| &batch.columns[index], row).unwrap()).collect()
}

fn values<'a, T: Tuple<'a>>(column: &'a types::Column, rows: usize) -> Vec<T> {
    (0..rows).map(|row| T::read(|_| column, row).unwrap()).collect()
}
