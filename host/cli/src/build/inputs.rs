//! What a build read, and how to tell that any of it has changed.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// Folders of tools' output hold no source. They are known by their names, or by a file in them.
const TOOLS_FOLDERS: [&str; 2] = ["node_modules", "__pycache__"];
const TOOLS_MARKS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];
/// A build may write these itself.
const WRITTEN: [&str; 3] = ["Cargo.lock", "package-lock.json", "node_modules"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Input {
    Path(PathBuf),
    Tree { root: PathBuf, extensions: Vec<String> },
    Program(PathBuf),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inputs(BTreeSet<Input>);

/// Each file's path, identity, size and time of change.
pub type Glance = Vec<(PathBuf, u64, u64, SystemTime)>;

impl Inputs {
    /// A file, or a folder with all that is in it. It need not exist: then its appearing is a change.
    pub fn path(&mut self, path: impl Into<PathBuf>) {
        self.0.insert(Input::Path(path.into()));
    }

    /// Every file below `root` with one of these extensions, now or later. Hidden files and tools' folders are left out.
    pub fn tree(&mut self, root: impl Into<PathBuf>, extensions: &[&str]) {
        self.0.insert(Input::Tree { root: root.into(), extensions: extensions.iter().map(|&it| it.into()).collect() });
    }

    /// A tool of the system's, which is too large to read each time. Its size and date stand for its version.
    pub fn program(&mut self, path: impl Into<PathBuf>) {
        self.0.insert(Input::Program(path.into()));
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// Goes by contents. Dates would miss a file that is moved into place.
    pub fn digest(&self, hasher: &mut Sha256) {
        for input in &self.0 {
            for file in input.files() {
                hasher.update(file.as_os_str().as_bytes());
                let contents = match input {
                    Input::Program(_) => {
                        fs::metadata(file).map(|it| format!("{} {}", it.size(), it.mtime()).into_bytes())
                    }
                    Input::Path(_) | Input::Tree { .. } => fs::read(file),
                };
                if let Ok(contents) = contents {
                    hasher.update(contents.len().to_le_bytes());
                    hasher.update(contents);
                }
            }
        }
    }

    /// It costs no reading, and differs after any save.
    pub fn glance(&self) -> Glance {
        let look = |file: PathBuf| fs::metadata(&file).ok().map(|it| (file, it.ino(), it.size(), changed(&it)));
        self.0.iter().flat_map(Input::files).filter_map(look).collect()
    }

    /// Whether a build that began at `time` may have missed an edit. What lies in `cache` is the build's own work.
    pub fn edited_since(&self, time: SystemTime, cache: &Path) -> bool {
        let is_own =
            |file: &Path| file.starts_with(cache) || file.iter().any(|part| WRITTEN.iter().any(|it| part == *it));
        self.glance().iter().any(|(file, .., changed)| *changed > time && !is_own(file))
    }
}

impl Input {
    fn files(&self) -> BTreeSet<PathBuf> {
        let mut files = BTreeSet::new();
        match self {
            Self::Path(path) | Self::Program(path) => walk(path, &|_| true, &mut BTreeSet::new(), &mut files),
            Self::Tree { root, extensions } => {
                let is_source = |path: &Path| {
                    let name = path.file_name().unwrap_or_default().to_string_lossy();
                    let is_wanted = match path.is_dir() {
                        true => {
                            !TOOLS_FOLDERS.contains(&&*name) && !TOOLS_MARKS.iter().any(|it| path.join(it).exists())
                        }
                        false => path.extension().is_some_and(|it| extensions.iter().any(|wanted| it == &**wanted)),
                    };
                    is_wanted && !name.starts_with('.')
                };
                walk(root, &is_source, &mut BTreeSet::new(), &mut files);
            }
        }
        files
    }
}

/// Links may lead round in a circle, so no folder is entered twice. A pipe is never listed, since reading it would wait.
fn walk(
    path: &Path,
    is_wanted: &dyn Fn(&Path) -> bool,
    seen: &mut BTreeSet<(u64, u64)>,
    files: &mut BTreeSet<PathBuf>,
) {
    let Ok(metadata) = fs::metadata(path) else { return };
    if metadata.is_file() {
        files.insert(path.to_owned());
    } else if metadata.is_dir() && seen.insert((metadata.dev(), metadata.ino())) {
        let inside: BTreeSet<_> = fs::read_dir(path).into_iter().flatten().flatten().map(|it| it.path()).collect();
        inside.iter().filter(|path| is_wanted(path)).for_each(|path| walk(path, is_wanted, seen, files));
    }
}

/// The last change of status, which no copy or archive can set.
fn changed(file: &fs::Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(file.ctime() as u64, file.ctime_nsec() as u32)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_tree_changes_with_its_sources_alone() {
        let root = tempfile::tempdir().unwrap();
        let write = |name: &str| {
            fs::create_dir_all(root.path().join(name).parent().unwrap()).unwrap();
            fs::write(root.path().join(name), name).unwrap();
        };
        let mut inputs = Inputs::default();
        inputs.tree(root.path(), &["py"]);
        let digest = || {
            let mut hasher = Sha256::new();
            inputs.digest(&mut hasher);
            hasher.finalize()
        };
        write("a.py");
        let first = digest();
        ["out.jsonl", ".#a.py", "a.py~", "__pycache__/a.py", "env/pyvenv.cfg", "env/b.py"].into_iter().for_each(write);
        symlink(root.path(), root.path().join("circle")).unwrap();
        assert_eq!(digest(), first);
        write("target/b.py");
        assert_ne!(digest(), first);
        fs::remove_file(root.path().join("target/b.py")).unwrap();
        assert_eq!(digest(), first);
        fs::rename(root.path().join("a.py"), root.path().join("c.py")).unwrap();
        assert_ne!(digest(), first);
    }
}
