//! Compiles a plugin's source folder to a component.
//!
//! | In the cache folder | What |
//! | --- | --- |
//! | `built/` | each source folder's component, and a stamp of what it was made from |
//! | `cargo-target/` | cargo's work for all plugins, so that the SDK compiles once |
//! | `rust-VERSION/` | a toolchain, if one had to be fetched |
//! | `build.lock` | held by the one process that may change any of these |

mod compile;
mod shelf;
mod toolchain;

use std::{
    ffi::OsString,
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
    process::ExitStatus,
    time::SystemTime,
};

use anyhow::{Context, Result, ensure};

use self::{shelf::Shelf, toolchain::Toolchain};

/// Returns the component's path. When its sources are unchanged, nothing is started or locked.
pub fn build(folder: &Path, cache: &Path) -> Result<PathBuf> {
    let shown = folder.display();
    let folder = folder.canonicalize().with_context(|| format!("cannot read {shown}"))?;
    ensure!(
        folder.join("Cargo.toml").is_file(),
        "{shown} has no Cargo.toml; give the folder of a Rust plugin, or a .wasm file"
    );
    let shelf = Shelf::new(cache.join("built"));
    if let Some(component) = shelf.fresh(&folder) {
        return Ok(component);
    }
    let _lock = lock(cache)?;
    // Whoever held the lock may have been building the same.
    if let Some(component) = shelf.fresh(&folder) {
        return Ok(component);
    }
    tracing::info!("building the plugin in {}", folder.display());
    let toolchain = Toolchain::find(&folder, cache)?;
    let started = SystemTime::now();
    let compiled = compile::compile(&toolchain, &folder)?;
    let component = arashi_sandbox::componentize(&compiled.module)
        .with_context(|| format!("{} is not a plugin that Arashi can run", folder.display()))?;
    (shelf.keep(&folder, &component, compiled.inputs, started))
        .with_context(|| format!("cannot keep the built plugin in {}", cache.display()))
}

/// Runs the cargo that builds plugins, with its settings, in the working directory.
pub fn cargo(arguments: &[OsString], cache: &Path) -> Result<ExitStatus> {
    let _lock = lock(cache)?;
    Toolchain::find(Path::new("."), cache)?.cargo().args(arguments).status().context("cannot start cargo")
}

/// The system releases it when the process ends, however that comes about.
fn lock(cache: &Path) -> Result<File> {
    let take = || -> std::io::Result<File> {
        fs::create_dir_all(cache)?;
        let file = File::create(cache.join("build.lock"))?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                tracing::info!("waiting for another process to finish building a plugin");
                file.lock()?;
            }
            Err(TryLockError::Error(error)) => return Err(error),
        }
        Ok(file)
    };
    take().with_context(|| format!("cannot build in {} (ARASHI_CACHE_DIR names another folder)", cache.display()))
}
