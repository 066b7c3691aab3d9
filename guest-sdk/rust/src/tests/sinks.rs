use std::cell::RefCell;

use super::*;
use crate::{prelude::*, wit::sink};

thread_local! {
    static SENT: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

fn send(records: Vec<String>) -> Result {
    SENT.with_borrow_mut(|sent| sent.extend(records));
    Ok(())
}

struct Archive {
    records: Vec<String>,
}

impl Sink for Archive {
    type Input<'a> = &'a str;

    fn new(_: &mut Setup) -> Result<Self> {
        Ok(Self { records: Vec::new() })
    }

    fn write(&mut self, text: &str, delivery: &Delivery) -> Result {
        if text.is_empty() {
            return Err(Error::invalid("the text is empty"));
        }
        self.records.push(format!("{}/{} {text}", delivery.series(), delivery.number()));
        Ok(())
    }

    fn flush(&mut self) -> Result {
        send(std::mem::take(&mut self.records))
    }
}

#[test]
fn tuples_are_numbered_and_flushed() {
    let (Driver::Sink(mut sink), runtime) = open::<Archive, _>(task(&[])) else { panic!() };
    let id = sink::DeliveryId { series: "s".into(), first: 7 };
    let delivered = sink.deliver(&runtime, 0, &batch(["a", "", "c"]), &id).unwrap();
    assert_eq!((delivered.consumed, delivered.failures.len(), delivered.failures[0].row), (3, 1, 1));
    assert_eq!(SENT.take(), ["s/7 a", "s/9 c"]);
}
