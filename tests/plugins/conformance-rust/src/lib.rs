//! The exports that `../conformance.md` specifies.

pub mod aggregators;
pub mod flow;
pub mod obey;
pub mod outside;
pub mod spouts;
pub mod values;
pub mod words;

use arashi_sdk::prelude::*;

#[derive(Tuple)]
pub struct Line<'a> {
    line: &'a str,
}

#[derive(Tuple)]
pub struct Word<'a> {
    #[tuple(key)]
    word: &'a str,
}

#[derive(Tuple)]
pub struct Number {
    n: i64,
}

export! {
    "identity" => words::Identity,
    "split" => words::Split,
    "count" => words::Count,
    "look" => words::Look,
    "ticker" => words::Ticker,
    "echo" => values::Echo,
    "store" => values::Store,
    "keyed" => values::Keyed,
    "sorted" => values::Sorted,
    "settings" => values::Settings,
    "whoami" => flow::WhoAmI,
    "route" => flow::Route,
    "windowed" => flow::Windowed,
    "bundle" => flow::Bundle,
    "loose" => flow::Loose,
    "obey" => obey::Obey,
    "talk" => outside::Talk,
    "dice" => outside::Dice,
    "fetch" => outside::Fetch,
    "read" => outside::Read,
    "post" => outside::Post,
    "numbers" => spouts::Numbers,
    "tracked" => spouts::Tracked,
    "total" => aggregators::Total,
    "joined" => aggregators::Joined,
    "largest" => aggregators::Largest,
}
