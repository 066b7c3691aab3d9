//! Says in words why a call did not return.

use arashi_model::{Fault, shorten};
use wasmtime::{Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use crate::{
    check::{MAX_MESSAGE_BYTES, Violation},
    deadline::Overdue,
    memory::OutOfMemory,
    wit::MAX_TRANSFER_BYTES,
};

const FRAMES_SHOWN: usize = 3;

/// What a plugin reported just before it trapped.
pub struct Panic {
    pub message: String,
    pub location: String,
}

pub fn explain(who: &str, error: &wasmtime::Error, panic: Option<Panic>) -> Fault {
    // The store failed under one of the plugin's reads, or a quota is full. Neither is the plugin's doing.
    if let Some(fault) = error.downcast_ref::<Fault>() {
        return fault.clone();
    }
    Fault::crashed(shorten(format!("{who} {}", cause(error, panic)), MAX_MESSAGE_BYTES))
}

/// As `explain`, where the system may also have had no mapping or descriptor to give.
pub fn explain_start(who: &str, error: &wasmtime::Error, panic: Option<Panic>) -> Fault {
    match error.root_cause() {
        cause if cause.is::<rustix::io::Errno>() || cause.is::<std::io::Error>() => {
            Fault::unavailable(format!("the system has no room to start {who}: {cause}"))
        }
        _ => explain(who, error, panic),
    }
}

fn cause(error: &wasmtime::Error, panic: Option<Panic>) -> String {
    let root = error.root_cause().to_string();
    if error.is::<Overdue>() || error.is::<OutOfMemory>() {
        return root;
    }
    if let Some(Panic { message, location }) = panic {
        return format!("panicked at {location}: {message}");
    }
    if let Some(I32Exit(status)) = error.downcast_ref() {
        return format!("exited with status {status}; a plugin should return an error instead");
    }
    match error.downcast_ref() {
        Some(Trap::StackOverflow) => format!("had a stack overflow{}; look for endless recursion", place(error)),
        Some(_) => format!("trapped{}: {}", place(error), root.trim_start_matches("wasm trap: ")),
        None if error.is::<Violation>() => format!("made a wrong call to the host: {root}"),
        // Wasmtime keeps the type of this error to itself.
        None if root.contains("fuel allocated for hostcalls") => {
            let most = MAX_TRANSFER_BYTES >> 20;
            format!("handed over more than {most} MiB at once, or more than twice its memory; emit less for each call")
        }
        None => format!("trapped{}: {root}", place(error)),
    }
}

/// The innermost functions, if the plugin has kept their names.
fn place(error: &wasmtime::Error) -> String {
    let frames = error.downcast_ref().map(WasmBacktrace::frames).unwrap_or_default();
    let mut names: Vec<_> = frames.iter().filter_map(|frame| frame.func_name()).collect();
    names.dedup();
    let show = |name: &&str| format!("`{}`", shorten(format!("{:#}", rustc_demangle::demangle(name)), 200));
    match names.iter().take(FRAMES_SHOWN).map(show).collect::<Vec<_>>().join(", called by ") {
        names if names.is_empty() => names,
        names => format!(" in {names}"),
    }
}
