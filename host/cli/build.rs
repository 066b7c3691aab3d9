//! Lists the files that the binary carries: each SDK with the WIT inside it, and the templates of `arashi new`.

use std::{env, fmt::Write, fs, path::Path};

use anyhow::{Context, Result};

/// What tools leave in an SDK's folder, and what only its own development needs.
const LEFT_OUT: [&str; 5] = ["node_modules", "__pycache__", "target", "Cargo.lock", "wit"];

/// A new Rust project begins with these versions.
const TESTED_CRATES: &str = "../../plugins/Cargo.lock";

fn main() -> Result<()> {
    let crate_folder = env::current_dir()?;
    let mut files = Vec::new();
    for (folder, name) in [("../../guest-sdk", "sdk"), ("../../wit", "wit"), ("templates", "templates")] {
        println!("cargo::rerun-if-changed={folder}");
        list(&crate_folder.join(folder), name, &mut files)?;
    }
    println!("cargo::rerun-if-changed={TESTED_CRATES}");
    files.push(("crates/Cargo.lock".into(), crate_folder.join(TESTED_CRATES).to_string_lossy().into_owned()));
    files.sort();
    let mut code = String::from("&[\n");
    for (name, path) in files {
        let _ = writeln!(code, "({name:?}, include_bytes!({path:?})),");
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("carried.rs"), code + "]")?)
}

fn list(folder: &Path, name: &str, files: &mut Vec<(String, String)>) -> Result<()> {
    for entry in fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))? {
        let entry = entry?;
        let file_name = entry.file_name().to_string_lossy().into_owned();
        let is_sdk_test = file_name == "tests" && name.starts_with("sdk/") && name.matches('/').count() == 1;
        if file_name.starts_with('.') || file_name.ends_with('~') || LEFT_OUT.contains(&&*file_name) || is_sdk_test {
            continue;
        }
        let name = format!("{name}/{file_name}");
        match entry.path() {
            path if path.is_dir() => list(&path, &name, files)?,
            path => files.push((name, path.to_string_lossy().into_owned())),
        }
    }
    Ok(())
}
