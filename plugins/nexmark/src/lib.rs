//! The logic of four Nexmark queries over an auction site's people, auctions and bids.

mod count;
mod hottest;
mod new_sellers;
mod select;

arashi_sdk::export! {
    "select" => select::Select,
    "count" => count::Count,
    "hottest" => hottest::Hottest,
    "deeds" => new_sellers::Deeds,
    "new-sellers" => new_sellers::NewSellers,
}
