//! The files that the binary carries. `build.rs` lists them.

use std::{fs, io, path::Path};

use super::Language;

static FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/carried.rs"));

/// A path inside some folder, and the file's contents.
pub type File = (String, &'static [u8]);

/// The SDK, with the WIT in its folder `wit`.
pub fn sdk(language: Language) -> Vec<File> {
    let wit = under("wit").into_iter().map(|(name, bytes)| (format!("wit/{name}"), bytes));
    under(&format!("sdk/{}", language.name())).into_iter().chain(wit).collect()
}

pub fn under(folder: &str) -> Vec<File> {
    let inside = |name: &str| Some(name.strip_prefix(folder)?.strip_prefix('/')?.to_owned());
    FILES.iter().filter_map(|(name, bytes)| Some((inside(name)?, *bytes))).collect()
}

pub fn write(folder: &Path, files: &[(String, impl AsRef<[u8]>)]) -> io::Result<()> {
    for (name, bytes) in files {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, bytes)?;
    }
    Ok(())
}
