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
    files.into_iter().collect()
}

fn real_path(path: &str) -> String {
    let real = |part: &str| match part.strip_prefix("dot-") {
        Some(rest) => format!(".{rest}"),
        None if part == "gitignore" => format!(".{part}"),
        None => part.to_owned(),
    };
    Vec::from_iter(path.trim_end_matches(".in").split('/').map(real)).join("/")
}
