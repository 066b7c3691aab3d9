//! A command line for `arashi`, being put together.

use std::{
    ffi::{OsStr, OsString},
    fmt::Display,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{Ended, Running, binary};

const CONNECTION: [&str; 4] = ["ARASHI_URL", "ARASHI_TOKEN", "ARASHI_TENANT", "ARASHI_CA_FILE"];

#[derive(Clone)]
#[must_use = "nothing runs until `output`, `feed` or `spawn`"]
pub struct Invocation {
    folder: PathBuf,
    args: Vec<OsString>,
    environment: Vec<(String, OsString)>,
    shell: Option<String>,
}

impl Invocation {
    pub(crate) const DEAD_LETTERS: &str = "dead-letters.jsonl";

    pub(crate) fn new(folder: &Path) -> Self {
        let invocation = Self { folder: folder.to_owned(), args: Vec::new(), environment: Vec::new(), shell: None };
        // No test may reach a server that the developer has logged in to. An empty variable counts as unset.
        let invocation = CONNECTION.iter().fold(invocation, |invocation, name| invocation.env(name, ""));
        invocation.env("ARASHI_CONFIG_DIR", folder.join("config"))
    }

    pub(crate) fn in_folder(self, folder: PathBuf) -> Self {
        Self { folder, ..self }
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.environment.push((name.to_owned(), value.as_ref().to_owned()));
        self
    }

    pub fn set(self, name: &str, value: impl Display) -> Self {
        self.args(["--set", &format!("{name}={value}")])
    }

    /// Keeps state in `data`, in the scratch folder.
    pub fn durable(self) -> Self {
        self.args(["--data-dir", "data"])
    }

    /// Serves HTTP on a free loopback port, for [`Running::status`] and [`Running::get`].
    pub fn listen(self) -> Self {
        self.args(["--listen", "127.0.0.1:0"])
    }

    /// Writes dead letters where [`crate::Scratch::dead_letters`] reads them.
    pub fn dead_letters(self) -> Self {
        self.args(["--dead-letters", Self::DEAD_LETTERS])
    }

    /// Runs it inside a `bash` script, in which `"$@"` is the command.
    pub fn in_shell(self, script: &str) -> Self {
        Self { shell: Some(script.to_owned()), ..self }
    }

    /// Starts it, with its standard input open.
    pub fn spawn(&self) -> Running {
        let mut command = Command::new(if self.shell.is_some() { "bash".into() } else { binary() });
        if let Some(script) = &self.shell {
            command.args(["-c", script, "bash"]).arg(binary());
        }
        command.args(&self.args).envs(self.environment.iter().cloned()).current_dir(&self.folder);
        Running::start(command)
    }

    /// Runs it to its end, with nothing on standard input.
    #[track_caller]
    pub fn output(&self) -> Ended {
        self.spawn().finish()
    }

    /// Runs it to its end on this standard input.
    #[track_caller]
    pub fn feed(&self, input: impl AsRef<[u8]>) -> Ended {
        let running = self.spawn();
        running.send(input);
        running.finish()
    }
}
