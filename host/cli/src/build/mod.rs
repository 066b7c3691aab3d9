//! Compiles a plugin's source folder to a component.
//!
//! | In the cache folder | What |
//! | --- | --- |
//! | `plugins/` | each source folder's component, a stamp of what it was made from, and its build's work |
//! | `tools/` | build tools, a folder for each pinned version |
//! | `cargo-target/` | cargo's work for all plugins, so that the SDK's dependencies compile once |
//! | `rust-VERSION/` | a toolchain, if one had to be fetched |
//! | `build.lock` | held by the one process that may change those two |

pub mod carried;
mod inputs;
mod javascript;
mod job;
mod language;
mod lock;
mod python;
mod rust;
mod shelf;
mod step;

use std::{
    path::{Path, PathBuf},
    time::{Instant, SystemTime},
};

use anyhow::{Context, Result};
use clap::ValueEnum;

pub use self::{
    inputs::{Glance, Inputs},
    language::Language,
    rust::cargo,
    step::showing_if_slow,
};
use self::{
    job::Job,
    shelf::Shelf,
    step::{showing, step},
};
use crate::terminal;

/// Where a project keeps its copy of the SDK.
pub const SDK_FOLDER: &str = "arashi-sdk";

/// Returns the component's path. When its sources are unchanged, nothing is started or locked.
///
/// `inputs` gains the files that went into it, or those that a failed build had come to.
pub fn build(folder: &Path, cache: &Path, inputs: &mut Inputs) -> Result<PathBuf> {
    Language::value_variants().iter().for_each(|language| inputs.path(folder.join(language.manifest())));
    let language = Language::of(folder)?;
    let folder = folder.canonicalize().with_context(|| format!("cannot read {}", folder.display()))?;
    let shelf = Shelf::new(cache, &folder, recipe(language, &folder));
    if let Some(component) = shelf.fresh(inputs) {
        return Ok(component);
    }
    let _lock = shelf.lock()?;
    // Whoever held the lock may have been building the same.
    if let Some(component) = shelf.fresh(inputs) {
        return Ok(component);
    }
    let _turn = terminal::Turn::take();
    tracing::info!("building the plugin in {}", folder.display());
    let (started, clock) = (SystemTime::now(), Instant::now());
    let mut job = Job { folder: &folder, cache, work: shelf.work()?, inputs: Inputs::default(), language };
    job.inputs.path(folder.join(language.manifest()));
    let component = language.build(&mut job);
    inputs.extend(job.inputs.clone());
    let component = (shelf.keep(&component?, job.inputs, started))
        .with_context(|| format!("cannot keep the built plugin in {}", cache.display()))?;
    tracing::info!("built it in {:.1} s", clock.elapsed().as_secs_f64());
    Ok(component)
}

/// All that decides the result and is no file.
fn recipe(language: Language, folder: &Path) -> String {
    let uses_carried_sdk = language != Language::Rust && !folder.join(SDK_FOLDER).is_dir();
    let sdk = if uses_carried_sdk { job::carried_sdk_digest(language) } else { String::new() };
    format!("{} {} {} {sdk}", env!("CARGO_PKG_VERSION"), language.name(), language.recipe())
}
