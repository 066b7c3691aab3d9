//! Built components, each with a stamp that tells whether its sources have changed since.

use std::{
    collections::BTreeSet,
    fs,
    io::{self, Write},
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const STAMP: &str = "stamp.json";

pub struct Shelf {
    root: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Stamp {
    source: PathBuf,
    inputs: BTreeSet<PathBuf>,
    /// Of the inputs' contents and the component's. Dates would miss a file that is moved into place.
    digest: String,
}

impl Shelf {
    pub fn new(root: PathBuf) -> Self {
        Self { root }
    }

    /// The component that was built from `source`, unless that has changed.
    pub fn fresh(&self, source: &Path) -> Option<PathBuf> {
        let component = self.component(source);
        let stamp = read_stamp(&component.with_file_name(STAMP))?;
        (stamp.digest == digest(&component, &stamp.inputs)).then_some(component)
    }

    /// The caller holds the build lock, and began to compile at `started`.
    pub fn keep(
        &self,
        source: &Path,
        bytes: &[u8],
        inputs: BTreeSet<PathBuf>,
        started: SystemTime,
    ) -> io::Result<PathBuf> {
        self.drop_orphans();
        let component = self.component(source);
        replace(&component, bytes)?;
        let mut digest = digest(&component, &inputs);
        // The compiler may have missed an edit made while it ran. The lock file is cargo's own to write.
        if inputs.iter().any(|input| !input.ends_with("Cargo.lock") && changed_since(input, started)) {
            digest.clear();
        }
        let stamp = Stamp { source: source.to_owned(), inputs, digest };
        replace(&component.with_file_name(STAMP), &serde_json::to_vec(&stamp)?)?;
        Ok(component)
    }

    fn component(&self, source: &Path) -> PathBuf {
        let place = hex(&Sha256::digest(source.as_os_str().as_bytes())[..8]);
        self.root.join(place).join(source.file_name().unwrap_or("plugin".as_ref())).with_added_extension("wasm")
    }

    /// Removes what was built from folders that are gone.
    fn drop_orphans(&self) {
        for place in fs::read_dir(&self.root).into_iter().flatten().flatten().map(|entry| entry.path()) {
            if !read_stamp(&place.join(STAMP)).is_some_and(|stamp| stamp.source.exists()) {
                fs::remove_dir_all(place).ok();
            }
        }
    }
}

fn read_stamp(path: &Path) -> Option<Stamp> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

/// Those who read without the lock see the old file or the new one, whole.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

fn digest(component: &Path, inputs: &BTreeSet<PathBuf>) -> String {
    let mut hasher = Sha256::new_with_prefix(env!("CARGO_PKG_VERSION"));
    add(&mut hasher, component);
    inputs.iter().for_each(|input| add(&mut hasher, input));
    hex(&hasher.finalize())
}

/// A build script can name a whole folder as its input.
fn add(hasher: &mut Sha256, path: &Path) {
    hasher.update(path.as_os_str().as_bytes());
    if let Ok(bytes) = fs::read(path) {
        hasher.update(bytes.len().to_le_bytes());
        hasher.update(bytes);
    } else if let Ok(entries) = fs::read_dir(path) {
        // A link to a folder could lead round in a circle.
        let inside = entries.flatten().map(|entry| entry.path()).filter(|path| !(path.is_symlink() && path.is_dir()));
        inside.collect::<BTreeSet<_>>().iter().for_each(|path| add(hasher, path));
    }
}

/// Goes by the time of the last change of status, which no copy or archive can set.
fn changed_since(path: &Path, time: SystemTime) -> bool {
    let changed = |file: fs::Metadata| Duration::new(file.ctime() as u64, file.ctime_nsec() as u32);
    fs::metadata(path).is_ok_and(|file| SystemTime::UNIX_EPOCH + changed(file) > time)
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    fn source() -> TempDir {
        let source = tempfile::tempdir().unwrap();
        fs::write(source.path().join("lib.rs"), "one").unwrap();
        fs::create_dir(source.path().join("data")).unwrap();
        source
    }

    fn keep(shelf: &Shelf, source: &Path, started: SystemTime) -> PathBuf {
        let inputs = ["lib.rs", "build.rs", "data"].map(|name| source.join(name));
        shelf.keep(source, b"component", inputs.into(), started).unwrap()
    }

    #[test]
    fn only_a_change_of_content_calls_for_a_build() {
        let (root, source) = (tempfile::tempdir().unwrap(), source());
        let (shelf, source) = (Shelf::new(root.path().to_owned()), source.path());
        assert_eq!(shelf.fresh(source), None);
        for changed in
            [source.join("lib.rs"), source.join("build.rs"), source.join("data/new"), shelf.component(source)]
        {
            fs::write(source.join("lib.rs"), "one").unwrap();
            let component = keep(&shelf, source, SystemTime::now());
            fs::write(source.join("lib.rs"), "one").unwrap();
            fs::write(source.join("notes.txt"), "no input").unwrap();
            assert_eq!(shelf.fresh(source), Some(component));
            fs::write(&changed, "two").unwrap();
            assert_eq!(shelf.fresh(source), None, "{}", changed.display());
        }
    }

    #[test]
    fn an_edit_during_the_build_is_built_next_time() {
        let (root, source) = (tempfile::tempdir().unwrap(), source());
        let shelf = Shelf::new(root.path().to_owned());
        assert!(keep(&shelf, source.path(), SystemTime::UNIX_EPOCH).exists());
        assert_eq!(shelf.fresh(source.path()), None);
    }

    #[test]
    fn components_go_when_their_sources_do() {
        let (root, [gone, staying, new]) = (tempfile::tempdir().unwrap(), [source(), source(), source()]);
        let shelf = Shelf::new(root.path().to_owned());
        let components = [&gone, &staying].map(|source| keep(&shelf, source.path(), SystemTime::now()));
        drop(gone);
        keep(&shelf, new.path(), SystemTime::now());
        assert_eq!(components.map(|component| component.exists()), [false, true]);
    }
}
