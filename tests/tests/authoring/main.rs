//! The author's loop, through the binary: `new`, `inspect`, `run --watch` and the tutorial.

mod inspecting;
mod languages;
mod projects;
mod tutorial;
mod watching;

use std::fs;

use arashi_tests::Scratch;

/// Replaces the one `old` in a file, and saves it as many editors do: by renaming a new file into place.
#[track_caller]
fn edit(dir: &Scratch, file: &str, old: &str, new: &str) {
    let text = dir.read(file);
    assert_eq!(text.matches(old).count(), 1, "{old:?} should occur once in {file}:\n{text}");
    fs::rename(dir.write("edited", text.replace(old, new)), dir.path(file)).unwrap();
}
