//! Live samples of a component's output, which never slow it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arashi_model::{Batch, Fault, Stream, Task, json, shorten};
use parking_lot::Mutex;
use serde_json::json;
use tokio::{sync::mpsc, time::Instant};

const MAX_TAPS: usize = 16;
pub const MAX_RATE: u32 = 1000;
const MAX_VALUES_BYTES: usize = 16 << 10;
pub const BACKLOG: usize = 64;

#[derive(Default)]
pub struct Taps {
    is_any: AtomicBool,
    taps: Mutex<Vec<Tap>>,
}

struct Tap {
    stream: Option<usize>,
    lines: mpsc::Sender<String>,
    rate: f64,
    /// The rows that it may take, as of `at`: one second's worth at most.
    allowance: f64,
    at: Instant,
}

impl Taps {
    /// With no stream, it samples them all.
    pub fn open(&self, stream: Option<usize>, rows_per_second: u32, lines: mpsc::Sender<String>) -> Result<(), Fault> {
        let taps = &mut *self.taps.lock();
        taps.retain(|tap| !tap.lines.is_closed());
        if taps.len() >= MAX_TAPS {
            return Err(Fault::unavailable(format!("it has {MAX_TAPS} taps already; close one")));
        }
        let rate = rows_per_second.clamp(1, MAX_RATE).into();
        taps.push(Tap { stream, lines, rate, allowance: rate, at: Instant::now() });
        self.is_any.store(true, Relaxed);
        Ok(())
    }

    pub fn offer(&self, task: &Task, index: usize, stream: &Stream, batch: &Batch) {
        if !self.is_any.load(Relaxed) {
            return;
        }
        let taps = &mut *self.taps.lock();
        taps.retain(|tap| !tap.lines.is_closed());
        self.is_any.store(!taps.is_empty(), Relaxed);
        for tap in taps.iter_mut().filter(|tap| tap.stream.is_none_or(|wanted| wanted == index)) {
            let idle = std::mem::replace(&mut tap.at, Instant::now()).elapsed();
            tap.allowance = tap.rate.min(tap.allowance + idle.as_secs_f64() * tap.rate);
            let count = batch.rows.min(tap.allowance as usize).min(tap.lines.capacity());
            tap.allowance -= count as f64;
            for row in (0..count).map(|nth| nth * batch.rows / count) {
                tap.lines.try_send(line(task, stream, batch, row)).ok();
            }
        }
    }
}

fn line(task: &Task, stream: &Stream, batch: &Batch, row: usize) -> String {
    let mut values = json::object(&stream.fields, batch, row);
    if values.len() > MAX_VALUES_BYTES {
        values = json!(shorten(values, MAX_VALUES_BYTES)).to_string();
    }
    let (component, stream) = (json!(task.component), json!(stream.name));
    format!(r#"{{"component":{component},"task":{},"stream":{stream},"values":{values}}}"#, task.index)
}
