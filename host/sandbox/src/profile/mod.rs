//! Sampled profiles of running plugins.
//!
//! A profile names tasks, and their instances find it. So it covers those of a pool, those that replace
//! one that crashed, and one that is already deep in a long call.

mod probe;
mod samples;

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use arashi_model::MemoryBudget;
use parking_lot::Mutex;

pub(crate) use self::probe::Probe;
use self::samples::Samples;
pub use self::samples::{HotFunction, Profile};
use crate::ticker::Awake;

/// The innermost frames that a sample or a trap keeps.
pub(crate) const MAX_FRAMES: usize = 128;
const MAX_PROFILES: usize = 2;

static RECORDINGS: Mutex<Vec<Arc<Recording>>> = Mutex::new(Vec::new());
/// Counts the changes to `RECORDINGS`. A call reads only this, unless it has changed.
static CHANGES: AtomicU64 = AtomicU64::new(0);

/// Some of a component's tasks.
pub struct Tasks {
    /// Its tenant's, which tells apart topologies of one name, and pays for the samples.
    pub memory: Arc<MemoryBudget>,
    pub topology: String,
    pub component: String,
    /// None is all of them.
    pub index: Option<usize>,
}

impl Tasks {
    fn includes(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.memory, &other.memory)
            && (&self.topology, &self.component) == (&other.topology, &other.component)
            && (self.index.is_none() || self.index == other.index)
    }
}

struct Recording {
    tasks: Tasks,
    samples: Mutex<Samples>,
    /// A ticker that wakes with each call ticks at the same point of each, and never within a short one.
    ticking: OnceLock<Awake>,
}

#[derive(Debug, thiserror::Error)]
#[error("the tenant has {MAX_PROFILES} profiles under way; try again when one ends")]
pub struct TooManyProfiles;

/// Takes samples until it is dropped.
pub struct Profiler(Arc<Recording>);

impl Profiler {
    pub fn start(tasks: Tasks) -> Result<Self, TooManyProfiles> {
        let mut recordings = RECORDINGS.lock();
        if recordings.iter().filter(|it| Arc::ptr_eq(&it.tasks.memory, &tasks.memory)).count() >= MAX_PROFILES {
            return Err(TooManyProfiles);
        }
        let samples = Mutex::new(Samples::new(&tasks));
        let recording = Arc::new(Recording { tasks, samples, ticking: OnceLock::new() });
        recordings.push(recording.clone());
        CHANGES.fetch_add(1, Relaxed);
        Ok(Self(recording))
    }

    /// Blocks. The result stays charged for until the profiler is dropped.
    pub fn finish(&self) -> serde_json::Result<Profile> {
        let taken = self.0.samples.lock().take();
        taken.into_profile()
    }
}

impl Drop for Profiler {
    fn drop(&mut self) {
        let mut recordings = RECORDINGS.lock();
        recordings.retain(|it| !Arc::ptr_eq(it, &self.0));
        CHANGES.fetch_add(1, Relaxed);
    }
}
