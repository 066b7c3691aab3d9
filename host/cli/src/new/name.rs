//! A project's name, which cargo, pip, npm and a topology file must all accept.

use std::path::Path;

const MAX_LENGTH: usize = 48;

/// Rust's own crates, the template's dependencies, cargo's folders, and words that YAML gives a meaning.
const TAKEN: [&str; 19] = [
    "alloc",
    "core",
    "std",
    "test",
    "proc-macro",
    "self",
    "super",
    "crate",
    "serde",
    "arashi",
    "arashi-sdk",
    "arashi-sdk-macros",
    "build",
    "deps",
    "examples",
    "incremental",
    "true",
    "false",
    "null",
];

pub fn from(text: &str) -> String {
    let words = text.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut name = Vec::from_iter(words).join("-").to_ascii_lowercase();
    if !name.starts_with(|first: char| first.is_ascii_alphabetic()) || TAKEN.contains(&&*name) {
        name.insert_str(0, "plugin-");
    }
    name.truncate(MAX_LENGTH);
    name.trim_end_matches('-').to_owned()
}

/// As it can be pasted after a command.
pub fn for_shell(path: &Path) -> String {
    let path = path.to_string_lossy();
    let path = if path.starts_with('-') { format!("./{path}") } else { path.into_owned() };
    match path.chars().all(|character| character.is_alphanumeric() || "-_./".contains(character)) {
        true => path,
        false => format!("'{}'", path.replace('\'', r"'\''")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_gives_a_name_that_stays_as_it_is() {
        let long = "abc ".repeat(30);
        let cases = [
            ("My Plugin (2)", "my-plugin-2"),
            ("word_count.v1", "word-count-v1"),
            ("2024", "plugin-2024"),
            ("嵐", "plugin"),
            ("", "plugin"),
            ("Test", "plugin-test"),
            ("null", "plugin-null"),
            (&long, "abc-abc-abc-abc-abc-abc-abc-abc-abc-abc-abc-abc"),
        ];
        for (text, name) in cases {
            assert_eq!([from(text), from(name)], [name; 2]);
        }
    }
}
