//! Builds a Rust plugin: cargo makes a module, which is wrapped as a component.

mod compile;
mod toolchain;

use std::{ffi::OsString, fs::File, path::Path, process::ExitStatus};

use anyhow::{Context, Result};

use self::toolchain::Toolchain;
use super::Job;

pub const RECIPE: &str = toolchain::FLAGS;

pub fn build(job: &mut Job) -> Result<Vec<u8>> {
    let _lock = lock(job.cache)?;
    let toolchain = Toolchain::find(job.folder, job.cache)?;
    // Cargo lists the files of a build only if it succeeds.
    let module = compile::compile(&toolchain, job.folder, &mut job.inputs)
        .inspect_err(|_| job.inputs.tree(job.folder, &["rs", "toml"]))?;
    toolchain.name_version(&mut job.inputs);
    arashi_sandbox::componentize(&module)
        .with_context(|| format!("{} is not a plugin that Arashi can run", job.folder.display()))
}

/// Runs the cargo that builds plugins, with its settings, in the working directory.
pub fn cargo(arguments: &[OsString], cache: &Path) -> Result<ExitStatus> {
    let _lock = lock(cache)?;
    Toolchain::find(Path::new("."), cache)?.cargo().args(arguments).status().context("cannot start cargo")
}

fn lock(cache: &Path) -> Result<File> {
    super::lock::lock(&cache.join("build.lock"), "building a plugin")
}
