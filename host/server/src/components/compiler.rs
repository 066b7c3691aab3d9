//! Has a component compiled by a child process, since a compiler can be neither bounded nor stopped in ours.

use std::{
    env, io,
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    process::{Output, Stdio},
    thread,
    time::{Duration, Instant},
};

use arashi_engine::CpuAccount;
use arashi_model::Fault;
use bytesize::ByteSize;
use rustix::process::Signal;
use tokio::{process::Command, time::timeout};

use super::child::{FAILED, REFUSED};

const PANICKED: i32 = 101;
const MAX_THREADS: usize = 4;
/// Beyond its limit, for the time that the child waits for a core.
const PATIENCE: Duration = Duration::from_secs(240);

/// For each component.
#[derive(Clone, Copy, Debug)]
pub struct CompileLimits {
    /// On all cores together, rounded up to whole seconds.
    pub time: Duration,
    pub memory_bytes: u64,
}

impl Default for CompileLimits {
    fn default() -> Self {
        Self { time: Duration::from_secs(60), memory_bytes: 2 << 30 }
    }
}

pub enum Unusable {
    /// The component's fault. The reason follows words that name it.
    Refused(String),
    Unavailable(Fault),
}

impl From<Fault> for Unusable {
    fn from(fault: Fault) -> Self {
        Self::Unavailable(fault)
    }
}

pub struct Compiler {
    program: PathBuf,
    code_folder: PathBuf,
    limits: CompileLimits,
}

impl Compiler {
    pub fn new(code_folder: PathBuf, limits: CompileLimits) -> io::Result<Self> {
        // Linux keeps this name good after an upgrade has replaced the file.
        let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { env::current_exe()? };
        Ok(Self { program, code_folder, limits })
    }

    /// Dropping the future kills the child.
    pub async fn compile(&self, component: &Path, account: &CpuAccount) -> Result<(), Unusable> {
        let cannot = |reason: String| Fault::unavailable(format!("the server cannot compile just now: {reason}"));
        let started = Instant::now();
        let mut child = self.command(component).spawn().map_err(|error| cannot(error.to_string()))?;
        // The child ends when this closes, as it does if we are killed.
        let _lifeline = child.stdin.take();
        let ended = timeout(self.limits.time.saturating_add(PATIENCE), child.wait_with_output()).await;
        let Output { status, stdout, stderr } =
            ended.map_err(|_| cannot("it is too busy".to_owned()))?.map_err(|error| cannot(error.to_string()))?;

        let reported = String::from_utf8_lossy(&stdout).trim().parse().map(Duration::from_micros);
        account.charge(reported.unwrap_or_else(|_| started.elapsed().min(self.limits.time)));
        let said = String::from_utf8_lossy(&stderr).trim().to_owned();
        let advice = "build it optimised, or split it into smaller plugins";
        Err(match (status.code(), status.signal().and_then(Signal::from_named_raw)) {
            (Some(0), _) => return Ok(()),
            (Some(REFUSED), _) => Unusable::Refused(said),
            (Some(FAILED), _) => cannot(said).into(),
            (_, Some(Signal::XCPU)) => {
                let limit = self.seconds();
                Unusable::Refused(format!("it takes more than the server's limit of {limit}s to compile; {advice}"))
            }
            // A failed allocation aborts or panics, wherever it happens.
            (Some(PANICKED), _) | (_, Some(Signal::ABORT | Signal::SEGV)) => Unusable::Refused(format!(
                "the compiler gave up on it, most likely at the server's limit of {} of memory; {advice}",
                ByteSize(self.limits.memory_bytes)
            )),
            _ => cannot(format!("the compiler ended with {status}")).into(),
        })
    }

    fn command(&self, component: &Path) -> Command {
        let threads = thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
        let mut command = Command::new(&self.program);
        command.arg0("arashi").arg("compile");
        command.args([self.seconds(), self.limits.memory_bytes].map(|limit| limit.to_string()));
        command.arg("--").args([component, &self.code_folder]);
        // The allocator's first reserve comes before the limit is set, and would otherwise be a gigabyte.
        command.env_clear().env("RAYON_NUM_THREADS", threads.to_string()).env("MIMALLOC_ARENA_RESERVE", "32MiB");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        command
    }

    fn seconds(&self) -> u64 {
        (self.limits.time.as_secs_f64().ceil() as u64).max(1)
    }
}
