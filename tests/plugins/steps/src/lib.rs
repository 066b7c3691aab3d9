//! Functions, aggregators and window bolts for the tests of pipelines. Each panics at the number 13.

mod aggregators;
mod bolts;
mod feeds;

use arashi_sdk::prelude::*;

#[derive(Tuple)]
pub struct Number {
    n: i64,
}

impl Number {
    fn get(&self) -> i64 {
        assert!(self.n != 13, "unlucky");
        self.n
    }
}

export! {
    "each-once" => aggregators::EachOnce,
    "product" => aggregators::Product,
    "same-product" => aggregators::Product,
    "trail" => aggregators::Trail,
    "count-to" => bolts::CountTo,
    "keys" => bolts::Keys,
    "list" => bolts::List,
    "senders" => bolts::Senders,
    "feeds" => feeds::Feeds,
}
