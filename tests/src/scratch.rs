//! A test's own folder, which is the working directory of what it runs.

use std::{
    ffi::OsStr,
    fs,
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;

use crate::{Invocation, Rows, repository};

/// Placeholders that are filled for any topology that has them.
const PLUGIN_FOLDERS: [(&str, &str); 2] = [("plugins", "plugins"), ("fixtures", "tests/plugins")];

/// Removed when dropped.
pub struct Scratch(TempDir);

impl Default for Scratch {
    fn default() -> Self {
        Self::new()
    }
}

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::with_prefix("arashi-test-").expect("a temporary folder can be made"))
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().expect("it is in the folder")).expect("the folder is writable");
        fs::write(&path, content).expect("the folder is writable");
        path
    }

    pub fn append(&self, name: &str, content: impl AsRef<[u8]>) {
        let file = fs::File::options().create(true).append(true).open(self.path(name));
        file.and_then(|mut file| file.write_all(content.as_ref())).expect("the folder is writable");
    }

    /// Makes a named pipe, and returns its writing end.
    pub fn pipe(&self, name: &str) -> fs::File {
        let made = Command::new("mkfifo").arg(self.path(name)).status();
        assert!(made.is_ok_and(|exit| exit.success()), "`mkfifo` failed");
        // Opened for reading too, so as not to wait for a reader.
        fs::File::options().read(true).write(true).open(self.path(name)).expect("a pipe can be opened")
    }

    /// A file that does not exist yet reads as empty.
    pub fn read(&self, name: &str) -> String {
        match fs::read(self.path(name)) {
            Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            Err(error) => panic!("cannot read {name}: {error}"),
        }
    }

    /// The whole lines of a JSON Lines file.
    pub fn rows(&self, name: &str) -> Rows {
        Rows::parse(&self.read(name))
    }

    /// What runs with [`Invocation::dead_letters`] have set aside.
    pub fn dead_letters(&self) -> Rows {
        self.rows(Invocation::DEAD_LETTERS)
    }

    pub fn arashi(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Invocation {
        Invocation::new(self.0.path()).args(args)
    }

    /// `arashi COMMAND FILE`, with `${plugins}` and `${fixtures}` set to the example and test plugins.
    pub fn on_file(&self, command: &str, file: impl AsRef<Path>) -> Invocation {
        let text = fs::read_to_string(self.path(&file)).unwrap_or_default();
        let used = PLUGIN_FOLDERS.into_iter().filter(|(name, _)| text.contains(&format!("${{{name}}}")));
        let invocation = self.arashi([command.as_ref(), file.as_ref().as_os_str()]);
        used.fold(invocation, |invocation, (name, folder)| invocation.set(name, repository(folder).display()))
    }

    /// As [`Self::on_file`], after saving `yaml` as `topology.yaml`.
    pub fn on_yaml(&self, command: &str, yaml: &str) -> Invocation {
        self.write("topology.yaml", yaml);
        self.on_file(command, "topology.yaml")
    }

    /// `arashi run FILE --json`.
    pub fn run_file(&self, file: impl AsRef<Path>) -> Invocation {
        self.on_file("run", file).args(["--json"])
    }

    /// `arashi run topology.yaml --json`.
    pub fn run(&self, yaml: &str) -> Invocation {
        self.on_yaml("run", yaml).args(["--json"])
    }
}
