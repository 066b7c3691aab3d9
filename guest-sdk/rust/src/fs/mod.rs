//! Reading the folders that the topology lists for the plugin. `std::fs` does not work on this target.
//!
//! Paths are the plugin's own, such as `/data/prices.csv` under `folders: { /data: ./data }`. Read in `open` or
//! later: `new` also runs when a topology is checked, with no folders. Every error is [invalid](Error::invalid).

#[cfg(target_arch = "wasm32")]
mod wasi;

#[cfg(target_arch = "wasm32")]
use self::wasi as folders;
#[cfg(not(target_arch = "wasm32"))]
use crate::testing::imports::folders;
use crate::{Error, Result};

/// A whole file.
pub fn read(path: &str) -> Result<Vec<u8>> {
    folders::read(path).map_err(|reason| unreadable(path, &reason))
}

/// A whole UTF-8 file, without its byte order mark if it has one.
pub fn read_to_string(path: &str) -> Result<String> {
    let text = String::from_utf8(read(path)?).map_err(|_| unreadable(path, "it is not UTF-8"))?;
    Ok(text.strip_prefix('\u{FEFF}').map(str::to_owned).unwrap_or(text))
}

/// The names of what is in a folder, sorted.
pub fn list(path: &str) -> Result<Vec<String>> {
    let mut names = folders::list(path).map_err(|reason| unreadable(path, &reason))?;
    names.sort();
    Ok(names)
}

fn unreadable(path: &str, reason: &str) -> Error {
    Error::invalid(format_args!("cannot read {path}: {reason}"))
}
