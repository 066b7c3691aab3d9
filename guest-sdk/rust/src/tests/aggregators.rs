use super::*;
use crate::{ErrorKind, kinds::DriveAggregator, prelude::*};

struct Product;

impl Combiner for Product {
    type Input<'a> = i64;
    type Value = i64;

    fn new(_: &mut Setup) -> Result<Self> {
        Ok(Self)
    }

    fn init(&self, factor: i64) -> Result<i64> {
        Ok(factor)
    }

    fn combine(&self, left: i64, right: i64) -> Result<i64> {
        left.checked_mul(right).ok_or_else(|| Error::invalid("the product overflows"))
    }

    fn zero(&self) -> i64 {
        -1
    }
}

/// Nests each text inside a list, which only a format that describes itself could store.
struct Nest;

impl Reducer for Nest {
    type Input<'a> = &'a str;
    type Value = Json;

    fn new(_: &mut Setup) -> Result<Self> {
        Ok(Self)
    }

    fn init(&self) -> Json {
        Json::default()
    }

    fn reduce(&self, nest: Json, text: &str) -> Result<Json> {
        Ok(Json(serde_json::json!([nest, text])))
    }
}

fn open_aggregator<T: Export<Trait>, Trait>() -> (Box<dyn DriveAggregator>, crate::kinds::Runtime) {
    let (Driver::Aggregator(aggregator), runtime) = open::<T, Trait>(task(&[])) else { panic!() };
    (aggregator, runtime)
}

fn empty(groups: usize) -> types::Column {
    column(vec![None::<Vec<u8>>; groups])
}

#[test]
fn a_combiner_adds_and_merges_and_gives_zero_only_for_no_tuples() {
    assert_eq!(describe::<Product, _>("{}").unwrap().features, ["combines"]);
    let (product, runtime) = open_aggregator::<Product, _>();
    let parts = product.add(&runtime, &empty(3), &[0, 2, 0], &batch([2, 5, 3])).unwrap();
    let merged = product.merge(&runtime, &parts, &[2, 2, 2], &parts).unwrap();
    let results = product.results(&runtime, &merged).unwrap();
    assert_eq!((rows::<i64>(&results.rows), results.groups), (vec![6, -1, 150], vec![0, 1, 2]));
    let overflow = product.add(&runtime, &merged, &[0], &batch([i64::MAX]));
    assert_eq!(overflow.unwrap_err(), Error::invalid("the product overflows"));
}

#[test]
fn a_reducer_keeps_order_across_calls() {
    assert!(describe::<Nest, _>("{}").unwrap().features.is_empty());
    let (nest, runtime) = open_aggregator::<Nest, _>();
    let first = nest.add(&runtime, &empty(2), &[0], &batch(["a"])).unwrap();
    let second = nest.add(&runtime, &first, &[0], &batch(["b"])).unwrap();
    assert_eq!(rows::<&str>(&nest.results(&runtime, &second).unwrap().rows), [r#"[[null,"a"],"b"]"#, "null"]);
}

#[test]
fn an_accumulator_of_another_type_is_fatal() {
    let (nest, runtime) = open_aggregator::<Nest, _>();
    let foreign = nest.add(&runtime, &empty(1), &[0], &batch(["a"])).unwrap();
    let (product, runtime) = open_aggregator::<Product, _>();
    assert_eq!(product.results(&runtime, &foreign).unwrap_err().kind(), ErrorKind::Fatal);
}
