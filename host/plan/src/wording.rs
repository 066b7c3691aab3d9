//! The phrases that messages share: lists, counts and "did you mean".

use std::fmt::Display;

const MAX_LISTED: usize = 30;
/// Comparing two words costs the product of their lengths, and no one mistypes a longer one.
const MAX_COMPARED_BYTES: usize = 64;

/// The known word that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    if word.len() > MAX_COMPARED_BYTES {
        return None;
    }
    let folded = |word: &str| word.to_lowercase().replace(['-', '_', ' '], "");
    let word = folded(word);
    let tolerance = (word.chars().count() + 1) / 4;
    let comparable = known.iter().filter(|known| known.len() <= MAX_COMPARED_BYTES);
    let scored = comparable.map(|known| (strsim::osa_distance(&word, &folded(known)), *known));
    scored.filter(|(distance, _)| *distance <= tolerance).min_by_key(|(distance, _)| *distance).map(|(_, known)| known)
}

/// What to write in place of `word`. `plural` names the known words, as in "its fields".
pub fn suggestion(word: &str, plural: &str, known: &[&str]) -> String {
    match nearest(word, known) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None if known.is_empty() => "there are none".to_owned(),
        None => format!("{plural}: {}", listed(known)),
    }
}

/// "`a`, `b`, `c`"
pub fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let list = items.by_ref().take(MAX_LISTED).map(|item| format!("`{item}`")).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 if list.is_empty() => "nothing".to_owned(),
        0 => list,
        more => format!("{list} and {more} more"),
    }
}

/// "[a, b, c]", as the file would have it.
pub fn bracketed(items: impl IntoIterator<Item = impl Display>) -> String {
    format!("[{}]", items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", "))
}

/// "1 field", "2 fields"
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Spells out the characters that a terminal would obey.
pub fn printable(text: &str) -> String {
    let mut printable = String::new();
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            printable.extend(c.escape_default());
        } else {
            printable.push(c);
        }
    }
    printable
}
