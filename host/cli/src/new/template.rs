//! A new project's own files, from `templates/`.
//!
//! A language's file is added to the common one of the same name. `dot-` stands for a leading dot, and `.in`
//! hides a file from the tools that would otherwise take it for a part of this repository.

use std::collections::BTreeMap;

use crate::build::{Language, carried};

pub fn files(language: Language, name: &str) -> Vec<(String, String)> {
    let mut files = BTreeMap::<_, String>::new();
    for (path, bytes) in ["common", language.name()].iter().flat_map(|it| carried::under(&format!("templates/{it}"))) {
        let text = files.entry(real_path(&path)).or_default();
        if !text.is_empty() && path.ends_with(".md") {
            text.push('\n');
        }
        *text += &String::from_utf8_lossy(bytes).replace("{{name}}", name);
    }
    if language == Language::Rust {
        files.extend(carried::under("crates").into_iter().map(|(path, lock)| (path, without_local_packages(lock))));
    }
    files.into_iter().collect()
}

/// The examples' lock file holds versions that the SDK is tested with. Cargo's first run drops those that are not used.
fn without_local_packages(lock: &[u8]) -> String {
    let lock = String::from_utf8_lossy(lock);
    let is_kept = |entry: &&str| !entry.starts_with("[[package]]") || entry.contains("\nsource = ");
    Vec::from_iter(lock.trim_end().split("\n\n").filter(is_kept)).join("\n\n") + "\n"
}

fn real_path(path: &str) -> String {
    let real = |part: &str| match part.strip_prefix("dot-") {
        Some(rest) => format!(".{rest}"),
        None if part == "gitignore" => format!(".{part}"),
        None => part.to_owned(),
    };
    Vec::from_iter(path.trim_end_matches(".in").split('/').map(real)).join("/")
}
