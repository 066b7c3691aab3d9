//! Formats, and the `file` spout and sink, through the real binary.

mod copying;
mod crashes;
mod following;
mod granted;

use std::{fs, path::Path};

use arashi_tests::*;

/// One `file` spout into one sink. Both have `${tasks}` tasks if `is_parallel`.
fn topology_of(spout: &Value, sink: &str, config: &Value, is_parallel: bool) -> String {
    let tasks = if is_parallel { "parallelism: ${tasks}" } else { "" };
    format!(
        "name: files\nguarantee: exactly-once\nspouts:\n  in:\n    use: file\n    config: {spout}\n    {tasks}\n\
         bolts:\n  out:\n    use: {sink}\n    config: {config}\n    inputs: [{{ from: in }}]\n    {tasks}\n"
    )
}

fn to_file(spout: &Value, sink: &Value) -> String {
    topology_of(spout, "file", sink, false)
}

/// The name and text of each file that a rolling sink has completed in a folder.
fn rolled(folder: &Path) -> Vec<(String, String)> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names = sorted(names.filter(|name| !name.starts_with('.')));
    names.into_iter().map(|name| (name.clone(), fs::read_to_string(folder.join(name)).unwrap())).collect()
}
