//! A component's log, which no plugin or input can flood.
//!
//! Lines that differ only in their numbers share a small allowance, and each level has a larger
//! one. So a repeated line uses up its own allowance, and a different line still gets through.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub const MAX_LOG_LINE_BYTES: usize = 4096;
const SHAPE_BYTES: usize = 96;
const MAX_SHAPES: usize = 1024;
const PER_SHAPE: Rate = Rate { burst: 100.0, per_second: 1.0 };
const PER_LEVEL: Rate = Rate { burst: 1000.0, per_second: 20.0 };
const NOTICE_EVERY: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

struct Rate {
    burst: f64,
    per_second: f64,
}

#[derive(Clone, Copy)]
struct Allowance {
    spent: f64,
    at: Instant,
}

impl Allowance {
    fn spend(&mut self, rate: &Rate, now: Instant) -> bool {
        self.spent = (self.spent - (now - self.at).as_secs_f64() * rate.per_second).max(0.0);
        self.at = now;
        let allowed = self.spent + 1.0 <= rate.burst;
        self.spent += f64::from(allowed);
        allowed
    }
}

struct Allowances {
    shapes: HashMap<u64, Allowance>,
    levels: [Allowance; 4],
    left_out: u64,
    noticed: (u64, Instant),
}

/// Takes the lines that a log lets through.
pub trait LogOutlet: Send + Sync {
    fn write(&self, level: Level, component: &str, task: usize, message: &str);
}

/// Passes lines to `tracing`, with the fields `component` and `task`.
pub struct Tracing;

impl LogOutlet for Tracing {
    fn write(&self, level: Level, component: &str, task: usize, message: &str) {
        match level {
            Level::Debug => tracing::debug!(component, task, "{message}"),
            Level::Info => tracing::info!(component, task, "{message}"),
            Level::Warn => tracing::warn!(component, task, "{message}"),
            Level::Error => tracing::error!(component, task, "{message}"),
        }
    }
}

/// With no outlet, lines go to [`Tracing`].
pub struct Log {
    outlet: Option<Arc<dyn LogOutlet>>,
    component: String,
    allowances: Mutex<Allowances>,
}

impl Log {
    pub fn new(component: impl Into<String>) -> Self {
        let now = Instant::now();
        let levels = [Allowance { spent: 0.0, at: now }; 4];
        let allowances = Allowances { shapes: HashMap::new(), levels, left_out: 0, noticed: (0, now) };
        Self { outlet: None, component: component.into(), allowances: Mutex::new(allowances) }
    }

    pub fn to(self, outlet: Option<Arc<dyn LogOutlet>>) -> Self {
        Self { outlet, ..self }
    }

    pub fn write(&self, level: Level, task: usize, message: &str) {
        self.write_about(level, task, message, || message.to_owned());
    }

    /// As `write`, where lines are alike if their `topic`s are, and building one is costly.
    pub fn write_about(&self, level: Level, task: usize, topic: &str, message: impl FnOnce() -> String) {
        if self.admit(level, task, topic) {
            self.emit(level, task, &shorten(message(), MAX_LOG_LINE_BYTES));
        }
    }

    fn emit(&self, level: Level, task: usize, message: &str) {
        self.outlet.as_deref().unwrap_or(&Tracing).write(level, &self.component, task, message);
    }

    /// How many lines have been left out so far.
    pub fn left_out(&self) -> u64 {
        self.allowances.lock().left_out
    }

    fn admit(&self, level: Level, task: usize, topic: &str) -> bool {
        let now = Instant::now();
        let letters = topic.bytes().take(SHAPE_BYTES * 2).filter(|byte| !byte.is_ascii_digit()).take(SHAPE_BYTES);
        let shape = letters.fold(level as u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3));
        let allowances = &mut *self.allowances.lock();
        if allowances.shapes.len() >= MAX_SHAPES {
            allowances.shapes.clear();
        }
        let own = allowances.shapes.entry(shape).or_insert(Allowance { spent: 0.0, at: now });
        if own.spend(&PER_SHAPE, now) && allowances.levels[level as usize].spend(&PER_LEVEL, now) {
            return true;
        }
        allowances.left_out += 1;
        let (noticed, at) = allowances.noticed;
        if now - at >= NOTICE_EVERY {
            let lines = allowances.left_out - noticed;
            self.emit(Level::Warn, task, &format!("{lines} log lines were left out"));
            allowances.noticed = (allowances.left_out, now);
        }
        false
    }
}

/// Cuts text to about `max_bytes`, and marks the cut.
pub fn shorten(mut text: String, max_bytes: usize) -> String {
    if text.len() > max_bytes {
        text.truncate(text.floor_char_boundary(max_bytes));
        text.push('…');
    }
    text
}
