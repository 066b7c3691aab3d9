//! A source folder's place in the cache: its component, and a stamp that tells whether its sources have changed since.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::{ffi::OsStrExt, fs::symlink},
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Inputs, lock::lock};

const STAMP: &str = "stamp.json";
/// A link to the source folder.
const SOURCE: &str = "source";

pub struct Shelf<'a> {
    cache: &'a Path,
    source: &'a Path,
    place: PathBuf,
    recipe: String,
}

#[derive(Serialize, Deserialize)]
struct Stamp {
    inputs: Inputs,
    /// Of the recipe, the inputs and the component.
    digest: String,
}

impl<'a> Shelf<'a> {
    pub fn new(cache: &'a Path, source: &'a Path, recipe: String) -> Self {
        let place = cache.join("plugins").join(hex(&Sha256::digest(source.as_os_str().as_bytes())[..8]));
        Self { cache, source, place, recipe }
    }

    /// The component, unless its inputs have changed. Either way, `inputs` gains those of the last build.
    pub fn fresh(&self, inputs: &mut Inputs) -> Option<PathBuf> {
        let stamp: Stamp = serde_json::from_slice(&fs::read(self.place.join(STAMP)).ok()?).ok()?;
        let is_fresh = stamp.digest == self.digest(&stamp.inputs);
        inputs.extend(stamp.inputs);
        is_fresh.then(|| self.component())
    }

    /// Builds of other folders do not wait for it.
    pub fn lock(&self) -> Result<File> {
        let lock = lock(&self.place.join("lock"), "building this plugin")?;
        // It is there already, after the first build.
        symlink(self.source, self.place.join(SOURCE)).ok();
        Ok(lock)
    }

    pub fn work(&self) -> Result<PathBuf> {
        let work = self.place.join("work");
        fs::create_dir_all(&work).with_context(|| format!("cannot make {}", work.display()))?;
        Ok(work)
    }

    /// The caller holds the lock, and began to compile at `started`.
    pub fn keep(&self, bytes: &[u8], inputs: Inputs, started: SystemTime) -> io::Result<PathBuf> {
        self.drop_orphans();
        replace(&self.component(), bytes)?;
        let mut digest = self.digest(&inputs);
        if inputs.edited_since(started, self.cache) {
            digest.clear();
        }
        replace(&self.place.join(STAMP), &serde_json::to_vec(&Stamp { inputs, digest })?)?;
        Ok(self.component())
    }

    fn component(&self) -> PathBuf {
        self.place.join(self.source.file_name().unwrap_or("plugin".as_ref())).with_added_extension("wasm")
    }

    fn digest(&self, inputs: &Inputs) -> String {
        let mut hasher = Sha256::new_with_prefix(&self.recipe);
        let mut all = inputs.clone();
        all.path(self.component());
        all.digest(&mut hasher);
        hex(&hasher.finalize())
    }

    /// Removes what was built from folders that are gone.
    fn drop_orphans(&self) {
        let places = self.place.parent().and_then(|root| fs::read_dir(root).ok());
        for place in places.into_iter().flatten().flatten().map(|entry| entry.path()) {
            if place.join(SOURCE).is_symlink() && !place.join(SOURCE).exists() {
                fs::remove_dir_all(place).ok();
            }
        }
    }
}

/// Those who read without the lock see the old file or the new one, whole.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

pub fn hex(bytes: &[u8]) -> String {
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

    fn shelf<'a>(cache: &'a TempDir, source: &'a TempDir) -> Shelf<'a> {
        Shelf::new(cache.path(), source.path(), "tool 1".into())
    }

    fn keep(shelf: &Shelf, started: SystemTime) -> PathBuf {
        let _lock = shelf.lock().unwrap();
        let mut inputs = Inputs::default();
        ["lib.rs", "build.rs", "data"].iter().for_each(|name| inputs.path(shelf.source.join(name)));
        shelf.keep(b"component", inputs, started).unwrap()
    }

    fn fresh(shelf: &Shelf) -> Option<PathBuf> {
        shelf.fresh(&mut Inputs::default())
    }

    #[test]
    fn only_a_change_of_content_or_recipe_calls_for_a_build() {
        let (cache, source) = (tempfile::tempdir().unwrap(), source());
        let (shelf, source) = (shelf(&cache, &source), source.path());
        assert_eq!(fresh(&shelf), None);
        for changed in [source.join("lib.rs"), source.join("build.rs"), source.join("data/new"), shelf.component()] {
            fs::write(source.join("lib.rs"), "one").unwrap();
            let component = keep(&shelf, SystemTime::now());
            fs::write(source.join("lib.rs"), "one").unwrap();
            fs::write(source.join("notes.txt"), "no input").unwrap();
            assert_eq!(fresh(&shelf), Some(component));
            assert_eq!(fresh(&Shelf::new(cache.path(), source, "tool 2".into())), None);
            fs::write(&changed, "two").unwrap();
            assert_eq!(fresh(&shelf), None, "{}", changed.display());
        }
    }

    #[test]
    fn an_edit_during_the_build_is_built_next_time() {
        let (cache, source) = (tempfile::tempdir().unwrap(), source());
        let shelf = shelf(&cache, &source);
        assert!(keep(&shelf, SystemTime::UNIX_EPOCH).exists());
        assert_eq!(fresh(&shelf), None);
    }

    #[test]
    fn components_go_when_their_sources_do() {
        let (cache, [gone, staying, new]) = (tempfile::tempdir().unwrap(), [source(), source(), source()]);
        let components = [&gone, &staying].map(|source| keep(&shelf(&cache, source), SystemTime::now()));
        drop(gone);
        keep(&shelf(&cache, &new), SystemTime::now());
        assert_eq!(components.map(|component| component.exists()), [false, true]);
    }
}
