//! One build of one source folder, and what every language needs for it.

use std::{
    env, fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use super::{Inputs, Language, SDK_FOLDER, carried, lock::lock, shelf::hex};

pub struct Job<'a> {
    /// Absolute, with links resolved.
    pub folder: &'a Path,
    pub cache: &'a Path,
    /// A folder for this build alone, which keeps what the last build of the same source left there.
    pub work: PathBuf,
    /// Name them before the step that may fail, so that a watcher knows what to wait for.
    pub inputs: Inputs,
    pub(super) language: Language,
}

impl Job<'_> {
    /// The project's own copy of the SDK, or else the one that the binary carries. Either has the WIT in `wit`.
    pub fn sdk(&mut self) -> Result<PathBuf> {
        let own = self.folder.join(SDK_FOLDER);
        self.inputs.tree(&own, &["py", "js", "mjs", "ts", "json", "toml", "txt", "wit"]);
        if own.is_dir() {
            return Ok(own);
        }
        let files = carried::sdk(self.language);
        let name = format!("sdk-{}", self.language.name());
        self.tools(&name, &carried_sdk_digest(self.language), |folder| Ok(carried::write(folder, &files)?))
    }

    /// A folder in the cache that `install` has filled, once for all plugins and for each value of `pins`.
    ///
    /// It is filled in place, since many tools write down where they are, and counts only when `install` has returned.
    pub fn tools(&self, name: &str, pins: &str, install: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let place = format!("{name}-{}", hex(&Sha256::digest(pins)[..6]));
        let folder = self.cache.join("tools").join(&place);
        let complete = folder.join(".complete");
        if complete.exists() {
            return Ok(folder);
        }
        let _lock = lock(&folder.with_added_extension("lock"), &format!("installing {name}"))?;
        if !complete.exists() {
            if folder.exists() {
                fs::remove_dir_all(&folder).with_context(|| format!("cannot remove {}", folder.display()))?;
            }
            fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
            install(&folder).with_context(|| format!("cannot install {name} in {}", folder.display()))?;
            fs::write(&complete, pins).with_context(|| format!("cannot write {}", complete.display()))?;
        }
        Ok(folder)
    }

    /// Finds a program on `PATH`, and counts a new version of it as a change. `remedy` says how to get it.
    pub fn program(&mut self, name: &str, remedy: &str) -> Result<PathBuf> {
        let can_run =
            |file: &PathBuf| file.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
        let path = env::var_os("PATH").unwrap_or_default();
        let found = env::split_paths(&path).map(|folder| folder.join(name)).find(can_run).with_context(|| {
            format!("building {} needs `{name}`, which is not on PATH; {remedy}", self.folder.display())
        })?;
        let found = std::path::absolute(found)?;
        self.inputs.program(&found);
        Ok(found)
    }
}

pub fn carried_sdk_digest(language: Language) -> String {
    let mut hasher = Sha256::new();
    for (name, bytes) in carried::sdk(language) {
        hasher.update(format!("{name} {}\n", bytes.len()));
        hasher.update(bytes);
    }
    hex(&hasher.finalize())
}
