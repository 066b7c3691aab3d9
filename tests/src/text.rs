//! Inputs for counting, and the plain count that they are checked against.

use std::collections::BTreeMap;

use fastrand::Rng;

pub type Counts = BTreeMap<String, i64>;

/// Lines of made-up words, as in real text: a few are common and most are rare.
pub fn prose(seed: u64, lines: usize) -> String {
    let mut rng = Rng::with_seed(seed);
    let word = |rng: &mut Rng| (0..rng.usize(1..12)).map(|_| rng.alphanumeric()).collect::<String>();
    let vocabulary: Vec<String> = (0..4096).map(|_| word(&mut rng)).collect();
    let mut text = String::new();
    for _ in 0..lines {
        for _ in 0..rng.usize(0..20) {
            let commonest = vocabulary.len() >> rng.u32(0..12);
            text += &vocabulary[rng.usize(..commonest)];
            text += [" ", " ", " ", "  ", "\t"][rng.usize(..5)];
        }
        text.push('\n');
    }
    text
}

pub fn count_words(text: &str) -> Counts {
    let mut counts = Counts::new();
    for word in text.split_ascii_whitespace() {
        *counts.entry(word.to_owned()).or_default() += 1;
    }
    counts
}

/// Each item on a line of its own.
pub fn lines(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string() + "\n").collect()
}

/// As `assert_eq!` in any order, with a message that stays short however many items there are.
#[track_caller]
pub fn assert_same_items<T: Ord + std::fmt::Debug>(
    actual: impl IntoIterator<Item = T>,
    expected: impl IntoIterator<Item = T>,
    context: &str,
) {
    let mut surplus = BTreeMap::<T, i64>::new();
    actual.into_iter().for_each(|item| *surplus.entry(item).or_default() += 1);
    expected.into_iter().for_each(|item| *surplus.entry(item).or_default() -= 1);
    let differing = |sign| surplus.iter().filter(move |(_, count)| count.signum() == sign).map(|(item, _)| item);
    let sample = |sign| format!("{}, such as {:?}", differing(sign).count(), Vec::from_iter(differing(sign).take(8)));
    assert!(surplus.values().all(|count| *count == 0), "{context}\nextra: {}\nmissing: {}", sample(1), sample(-1));
}
