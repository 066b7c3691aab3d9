//! The classic examples: making up, sorting, splitting and counting words.

mod count;
mod judge;
mod random_words;
mod split;
mod tag;

arashi_sdk::export! {
    "random-words" => random_words::RandomWords,
    "judge" => judge::Judge,
    "tag" => tag::Tag,
    "split" => split::Split,
    "count" => count::Count,
}

#[derive(arashi_sdk::Tuple)]
pub struct Word<'a> {
    word: &'a str,
}
