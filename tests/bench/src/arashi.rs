//! Runs the binary as a user does, and watches its time and memory from outside.

use std::{
    fmt::Display,
    fs::{self, File},
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, ChildStdin, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use crate::{http::Client, repository};

const DATA_FOLDER: &str = "data";
const LOOK_EVERY: Duration = Duration::from_millis(5);
/// A run that lasts this long has hung.
const DEADLINE: Duration = Duration::from_secs(30 * 60);

pub struct Arashi {
    pub binary: PathBuf,
    folder: PathBuf,
}

impl Arashi {
    pub fn new(binary: PathBuf, folder: PathBuf) -> Self {
        Self { binary, folder }
    }

    /// On the inputs' disk, because the system's temporary folder may be in memory, where a sync is free.
    pub fn scratch(&self) -> Result<TempDir> {
        Ok(tempfile::tempdir_in(&self.folder)?)
    }

    /// A run of `tests/topologies/NAME.yaml`.
    pub fn topology(&self, name: &str) -> Result<Run> {
        let run = self.run(&repository(&format!("tests/topologies/{name}.yaml")))?;
        Ok(run.set("plugins", repository("plugins").display()))
    }

    /// `arashi serve`, on a new data folder.
    pub fn server(&self) -> Result<Run> {
        let mut command = Command::new(&self.binary);
        command.arg("serve");
        Ok(Run { command, scratch: self.scratch()? }.with_new_data_folder())
    }

    pub fn run(&self, topology: &Path) -> Result<Run> {
        let mut command = Command::new(&self.binary);
        command.arg("run").arg(topology);
        Ok(Run { command, scratch: self.scratch()? })
    }
}

pub struct Run {
    command: Command,
    scratch: TempDir,
}

impl Run {
    pub fn option(mut self, name: &str, value: impl Display) -> Self {
        self.command.arg(name).arg(value.to_string());
        self
    }

    pub fn flag(mut self, name: &str) -> Self {
        self.command.arg(name);
        self
    }

    pub fn set(self, name: &str, value: impl Display) -> Self {
        self.option("--set", format!("{name}={value}"))
    }

    /// Confines it to these cores, which is how many it then sees.
    pub fn on_cores(mut self, cores: &[usize]) -> Self {
        let mut taskset = Command::new("taskset");
        taskset.arg("--cpu-list").arg(cores.iter().map(usize::to_string).collect::<Vec<_>>().join(","));
        taskset.arg(self.command.get_program()).args(self.command.get_args());
        self.command = taskset;
        self
    }

    pub fn with_new_data_folder(self) -> Self {
        let folder = self.scratch.path().join(DATA_FOLDER);
        self.option("--data-dir", folder.display())
    }

    pub fn start(mut self) -> Result<Process> {
        let file = |name| File::create(self.scratch.path().join(name));
        self.command.stdin(Stdio::piped()).stdout(file("stdout")?).stderr(file("stderr")?);
        let started = Instant::now();
        let child = self.command.spawn().context("cannot start arashi")?;
        Ok(Process { child, scratch: self.scratch, started, seconds: 0.0, peak_bytes: None })
    }

    /// Starts it, and gives the URL that it listens on.
    pub fn serve(self) -> Result<(Process, String)> {
        let mut process = self.option("--listen", "127.0.0.1:0").start()?;
        loop {
            let ended = process.has_ended()?;
            let log = process.log();
            let address = log.split_once("http://127.0.0.1:").map(|(_, rest)| rest);
            if let Some((port, _)) = address.and_then(|rest| rest.split_once(|next: char| !next.is_ascii_digit())) {
                return Ok((process, format!("http://127.0.0.1:{port}")));
            }
            ensure!(!ended, "arashi ended without saying where it listens:\n{log}");
            thread::sleep(LOOK_EVERY);
        }
    }

    pub fn finish(self) -> Result<Process> {
        self.start()?.finish()
    }
}

/// Dropping it is a SIGKILL.
pub struct Process {
    child: Child,
    scratch: TempDir,
    started: Instant,
    /// From its start to the last look at it.
    pub seconds: f64,
    peak_bytes: Option<u64>,
}

impl Process {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn stdin(&mut self) -> ChildStdin {
        self.child.stdin.take().expect("it is piped, and taken once")
    }

    /// Any exit but a clean one is an error.
    pub fn has_ended(&mut self) -> Result<bool> {
        let exit = self.child.try_wait()?;
        self.seconds = self.started.elapsed().as_secs_f64();
        match exit {
            Some(exit) if exit.success() => return Ok(true),
            Some(exit) => bail!("arashi failed ({exit}):\n{}", self.log()),
            None => ensure!(self.started.elapsed() < DEADLINE, "arashi has hung:\n{}", self.log()),
        }
        self.peak_bytes = self.peak_bytes.max(resident_high_water_mark(self.child.id()));
        Ok(false)
    }

    pub fn finish(mut self) -> Result<Self> {
        while !self.has_ended()? {
            thread::sleep(LOOK_EVERY);
        }
        Ok(self)
    }

    /// Waits until `component` has executed this many tuples, or the run has ended.
    pub fn wait_for_executed(&mut self, url: &str, component: &str, tuples: u64) -> Result<()> {
        let client = Client::new(url);
        loop {
            let reached = match client.counter(component, "executed") {
                // It stops listening as it ends.
                Err(error) if error.is::<ureq::Error>() => false,
                executed => executed? >= tuples,
            };
            if self.has_ended()? || reached {
                return Ok(());
            }
            thread::sleep(LOOK_EVERY * 4);
        }
    }

    pub fn peak_megabytes(&self) -> Result<f64> {
        Ok(self.peak_bytes.context("peak memory is read from /proc, so it needs Linux")? as f64 / 1e6)
    }

    /// User and system time so far, which the kernel counts in hundredths of a second.
    pub fn cpu_seconds(&self) -> Result<f64> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.child.id()))?;
        let fields = stat.rsplit_once(") ").context("CPU time is read from /proc, so it needs Linux")?.1.split(' ');
        fields.skip(11).take(2).map(|ticks| Ok(ticks.parse::<f64>()? / 100.0)).sum()
    }

    pub fn data_folder(&self) -> PathBuf {
        self.scratch.path().join(DATA_FOLDER)
    }

    /// The lines of its output, as JSON.
    pub fn rows<T: DeserializeOwned>(&self) -> Result<impl Iterator<Item = Result<T>>> {
        rows_of(&self.scratch.path().join("stdout"))
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.scratch.path().join("stderr")).unwrap_or_else(|error| error.to_string())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

/// The lines of a file, as JSON.
pub fn rows_of<T: DeserializeOwned>(path: &Path) -> Result<impl Iterator<Item = Result<T>> + use<T>> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(BufReader::new(file).lines().map(|line| {
        let line = line?;
        serde_json::from_str(&line).with_context(|| format!("arashi wrote the unexpected row {line}"))
    }))
}

/// The kernel keeps the peak, so a spike between two looks is not missed.
pub fn resident_high_water_mark(pid: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))?;
    Some(kibibytes.trim().parse::<u64>().ok()? * 1024)
}
