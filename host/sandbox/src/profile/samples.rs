//! The stacks of one profile, in the Firefox Profiler's processed format.
//!
//! Wasmtime's own `GuestProfiler` names every function of the component at the start, and has no bound
//! on what it keeps. This names only those that it meets.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    io::{Cursor, Write},
    mem,
    time::{Instant, SystemTime},
};

use arashi_model::Charge;
use fxprof_processed_profile::{
    self as firefox, CategoryHandle, CpuDelta, Frame, FrameFlags, FrameHandle, StackHandle, ThreadHandle, Timestamp,
};
use wasmtime::FrameInfo;
use xxhash_rust::xxh3::xxh3_64;

use super::Tasks;
use crate::ticker::TICK;

const MAX_BYTES: usize = 16 << 20;
/// Not charged, so that a tenant whose memory is full can still have a short profile.
const FREE_BYTES: usize = 1 << 20;
const MAX_NAME_BYTES: usize = 400;
const HOTTEST: usize = 10;

/// About what each takes in the tables and as JSON, together.
const SAMPLE_BYTES: usize = 100;
const STACK_BYTES: usize = 150;
const FUNCTION_BYTES: usize = 600;
const BYTES_PER_NAME_BYTE: usize = 8;

pub struct Profile {
    pub samples: u64,
    /// It ran out of room, so it lacks the later samples.
    pub is_cut_short: bool,
    /// By their own samples.
    pub hottest: Vec<HotFunction>,
    pub json: String,
}

#[derive(Clone)]
pub struct HotFunction {
    pub name: String,
    /// The samples taken in it.
    pub own: u64,
    /// Those taken in it or in what it called.
    pub total: u64,
}

pub(super) struct Samples {
    title: String,
    tables: Tables,
    is_taking: bool,
    charge: Charge,
}

pub(super) struct Tables {
    profile: firefox::Profile,
    thread: ThreadHandle,
    began: Instant,
    /// By the hashes of their mangled names.
    functions: HashMap<u64, Function>,
    stacks: HashSet<StackHandle>,
    samples: u64,
    bytes: usize,
    is_cut_short: bool,
}

struct Function {
    frame: FrameHandle,
    counts: HotFunction,
    /// Lets one that recurses count once in a sample.
    last_sample: u64,
}

impl Samples {
    pub fn new(Tasks { memory, topology, component, index }: &Tasks) -> Self {
        let title = format!("{topology} {component}{}", index.map(|index| format!("[{index}]")).unwrap_or_default());
        Self { tables: Tables::new(&title), title, is_taking: true, charge: Charge::new(memory.clone()) }
    }

    /// The innermost frame comes first.
    pub fn add(&mut self, frames: &[FrameInfo]) {
        if self.is_taking {
            self.tables.add(frames);
            let bytes = self.tables.bytes;
            self.is_taking = bytes < MAX_BYTES && self.charge.try_set(bytes.saturating_sub(FREE_BYTES)).is_ok();
            self.tables.is_cut_short = !self.is_taking;
        }
    }

    /// Lets them be written out while no plugin waits for the lock.
    pub fn take(&mut self) -> Tables {
        self.is_taking = false;
        mem::replace(&mut self.tables, Tables::new(&self.title))
    }
}

impl Tables {
    fn new(title: &str) -> Self {
        let zero = Timestamp::from_nanos_since_reference(0);
        let mut profile = firefox::Profile::new(title, SystemTime::now().into(), TICK.into());
        // Otherwise the viewer asks a symbol server for names.
        profile.set_symbolicated(true);
        let process = profile.add_process(title, 0, zero);
        let thread = profile.add_thread(process, 0, zero, true);
        Self {
            profile,
            thread,
            began: Instant::now(),
            functions: HashMap::new(),
            stacks: HashSet::new(),
            samples: 0,
            bytes: 0,
            is_cut_short: false,
        }
    }

    fn add(&mut self, frames: &[FrameInfo]) {
        self.samples += 1;
        let (sample, mut stack) = (self.samples, None);
        for (depth, frame) in frames.iter().enumerate().rev() {
            let function = self.function(frame);
            function.counts.own += u64::from(depth == 0);
            function.counts.total += u64::from(mem::replace(&mut function.last_sample, sample) != sample);
            let frame = function.frame;
            let deeper = self.profile.intern_stack(self.thread, stack, frame);
            self.bytes += if self.stacks.insert(deeper) { STACK_BYTES } else { 0 };
            stack = Some(deeper);
        }
        self.bytes += SAMPLE_BYTES;
        self.profile.add_sample(self.thread, self.now(), stack, CpuDelta::from(TICK), 1);
    }

    fn function(&mut self, frame: &FrameInfo) -> &mut Function {
        let key = frame.func_name().map_or(frame.func_index().into(), |name| xxh3_64(name.as_bytes()));
        self.functions.entry(key).or_insert_with(|| {
            let name = frame.func_name().map_or_else(|| format!("wasm function {}", frame.func_index()), demangle);
            self.bytes += FUNCTION_BYTES + BYTES_PER_NAME_BYTE * name.len();
            let label = firefox::FrameInfo {
                frame: Frame::Label(self.profile.intern_string(&name)),
                category_pair: CategoryHandle::OTHER.into(),
                flags: FrameFlags::empty(),
            };
            let frame = self.profile.intern_frame(self.thread, label);
            Function { frame, counts: HotFunction { name, own: 0, total: 0 }, last_sample: 0 }
        })
    }

    fn now(&self) -> Timestamp {
        Timestamp::from_nanos_since_reference(self.began.elapsed().as_nanos() as u64)
    }

    pub fn into_profile(mut self) -> serde_json::Result<Profile> {
        self.profile.set_thread_end_time(self.thread, self.now());
        let mut hottest = Vec::from_iter(self.functions.into_values().map(|it| it.counts).filter(|it| it.own > 0));
        hottest.sort_by_key(|it| Reverse((it.own, it.total)));
        hottest.truncate(HOTTEST);
        let json = serde_json::to_string(&self.profile)?;
        Ok(Profile { samples: self.samples, is_cut_short: self.is_cut_short, hottest, json })
    }
}

/// Stops when it has enough, since a short mangled name can stand for a huge one.
fn demangle(name: &str) -> String {
    let mut text = Cursor::new([0_u8; MAX_NAME_BYTES]);
    let ending = if write!(text, "{:#}", rustc_demangle::demangle(name)).is_ok() { "" } else { "..." };
    format!("{}{ending}", String::from_utf8_lossy(&text.get_ref()[..text.position() as usize]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_demangled_and_bounded() {
        assert_eq!(demangle("_ZN5words5split17h0123456789abcdefE"), "words::split");
        assert_eq!(demangle("_PyEval_EvalFrameDefault"), "_PyEval_EvalFrameDefault");
        assert_eq!(demangle(&format!("_ZN{}E", "3abc".repeat(10_000))).len(), MAX_NAME_BYTES + 3);
    }
}
