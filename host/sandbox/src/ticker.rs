//! Advances wasmtime's epoch, which is what interrupts running plugins.
//!
//! It has a thread of its own, since the plugins that it must stop could starve a tokio timer.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread::{self, Thread},
    time::Duration,
};

use wasmtime::Engine;

pub const TICK: Duration = Duration::from_millis(5);

pub struct Ticker {
    shared: Arc<Shared>,
    thread: Thread,
}

#[derive(Default)]
struct Shared {
    calls: AtomicUsize,
    stopped: AtomicBool,
}

/// Keeps the ticks coming until it is dropped.
pub struct Ticking<'a>(&'a Shared);

/// As [`Ticking`], for longer than a call.
pub struct Awake(Arc<Shared>);

impl Ticker {
    pub fn start(engine: Engine) -> std::io::Result<Self> {
        let shared = Arc::new(Shared::default());
        let seen = shared.clone();
        let handle = thread::Builder::new().name("arashi-ticker".to_owned()).spawn(move || {
            while !seen.stopped.load(SeqCst) {
                if seen.calls.load(SeqCst) == 0 {
                    thread::park();
                }
                // Sleeping after every wake-up means that short calls pay for one a tick at most.
                thread::sleep(TICK);
                engine.increment_epoch();
            }
        })?;
        Ok(Self { shared, thread: handle.thread().clone() })
    }

    pub fn ticking(&self) -> Ticking<'_> {
        self.wake();
        Ticking(&self.shared)
    }

    pub fn keep_awake(&self) -> Awake {
        self.wake();
        Awake(self.shared.clone())
    }

    fn wake(&self) {
        if self.shared.calls.fetch_add(1, SeqCst) == 0 {
            self.thread.unpark();
        }
    }
}

impl Drop for Ticking<'_> {
    fn drop(&mut self) {
        self.0.calls.fetch_sub(1, SeqCst);
    }
}

impl Drop for Awake {
    fn drop(&mut self) {
        self.0.calls.fetch_sub(1, SeqCst);
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.shared.stopped.store(true, SeqCst);
        self.thread.unpark();
    }
}
