//! The login that `arashi login` keeps, in a file that only its user can read.

use std::{
    fs::{self, DirBuilder},
    io::{self, ErrorKind, Write},
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
};

use anyhow::Context;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::{client::Address, variable};

const FILE: &str = "login.json";

#[derive(Serialize, Deserialize)]
pub struct SavedLogin {
    pub url: Address,
    pub token: String,
    pub tenant: Option<String>,
    pub ca_file: Option<PathBuf>,
}

impl SavedLogin {
    pub fn load() -> anyhow::Result<Option<Self>> {
        let Ok(path) = folder().map(|folder| folder.join(FILE)) else { return Ok(None) };
        let parse = |text: String| Ok(serde_json::from_str(text.trim_start_matches('\u{feff}'))?);
        match fs::read_to_string(&path).and_then(parse) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => read.with_context(|| format!("run `arashi login` again: cannot read {}", path.display())),
        }
    }

    /// Returns the file's path.
    pub fn save(&self) -> anyhow::Result<PathBuf> {
        let folder = folder()?;
        let path = folder.join(FILE);
        let write = || -> io::Result<()> {
            DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            // It has mode 0600 from the start.
            let mut file = NamedTempFile::new_in(&folder)?;
            writeln!(file, "{}", serde_json::to_string_pretty(self)?)?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
            Ok(())
        };
        write().with_context(|| format!("cannot save the login in {}", path.display()))?;
        Ok(path)
    }

    /// Says whether there was one.
    pub fn remove() -> anyhow::Result<bool> {
        let path = folder()?.join(FILE);
        match fs::remove_file(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true).with_context(|| format!("cannot remove {}", path.display())),
        }
    }
}

fn folder() -> anyhow::Result<PathBuf> {
    match variable("ARASHI_CONFIG_DIR") {
        Some(folder) => Ok(folder.into()),
        None => Ok(dirs::config_dir().context("there is no home folder; set ARASHI_CONFIG_DIR")?.join("arashi")),
    }
}
