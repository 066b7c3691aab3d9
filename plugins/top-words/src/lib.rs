//! Trending words: a rolling count of each word, and a ranking of the counts.

mod ranking;
mod rolling_count;

arashi_sdk::export! {
    "rolling-count" => rolling_count::RollingCount,
    "ranking" => ranking::Ranking,
}
