//! The process that compiles one component for a server.
//!
//! Its exit code is the verdict. It writes the reason to stderr, and its microseconds of CPU to stdout.

use std::{fs, io, path::Path, process, thread, time::Duration};

use anyhow::Context;
use arashi_sandbox::{LoadError, Sandbox};
use rustix::{
    process::{Resource, Rlimit, getrlimit, nice, setrlimit},
    time::{ClockId, clock_gettime},
};

/// Through no fault of the component's.
pub const FAILED: i32 = 1;
pub const REFUSED: i32 = 3;

/// About a third of the share of a running topology's thread, so that a busy server can still deploy.
const NICENESS: i32 = 5;

/// Limits this process, compiles `component` into `code_folder`, and exits.
pub fn compile_as_child(seconds: u64, memory_bytes: u64, component: &Path, code_folder: &Path) -> ! {
    let compiled = confine(seconds, memory_bytes).and_then(|()| {
        let bytes = match fs::read(component) {
            // As any other allocation would.
            Err(error) if error.kind() == io::ErrorKind::OutOfMemory => process::abort(),
            bytes => bytes.context("cannot read the component")?,
        };
        Ok(Sandbox::new(Some(code_folder.to_owned()))?.precompile(&bytes))
    });
    let (code, reason) = match compiled {
        Ok(Ok(())) => (0, String::new()),
        Ok(Err(LoadError::Unavailable(fault))) => (FAILED, fault.message),
        Ok(Err(refusal)) => (REFUSED, refusal.to_string()),
        Err(error) => (FAILED, format!("{error:#}")),
    };
    println!("{}", Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default().as_micros());
    eprintln!("{reason}");
    process::exit(code)
}

fn confine(seconds: u64, memory_bytes: u64) -> anyhow::Result<()> {
    nice(NICENESS).context("cannot lower the compiler's priority")?;
    for (resource, limit) in [(Resource::Core, 0), (Resource::Cpu, seconds), (Resource::Data, memory_bytes)] {
        let Rlimit { maximum, .. } = getrlimit(resource);
        let current = Some(limit.min(maximum.unwrap_or(u64::MAX)));
        setrlimit(resource, Rlimit { current, maximum }).context("cannot limit the compiler")?;
    }
    // The server writes nothing, so this ends when the server does.
    thread::Builder::new().spawn(|| {
        io::copy(&mut io::stdin(), &mut io::sink()).ok();
        process::exit(FAILED)
    })?;
    Ok(())
}
