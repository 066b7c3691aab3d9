//! The `file` sink when it rolls: all of its tasks write to one hidden file, which gets its name once it is complete.
//!
//! A file that has its name may be taken away at once, so it can never be cut back. Instead a ledger beside the files
//! says which rows they hold, and a row that is delivered again after a crash is left out.

mod ledger;
mod names;
mod roll;

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use arashi_model::{Call, Charge, Effects, Event, Fault, Operator, OperatorFactory, Task};
use async_trait::async_trait;
use parking_lot::Mutex;

use self::roll::{Records, Roll};
use super::{Common, Location, blocking};
use crate::{
    Config,
    format::{Encoder, OutputFormat},
    progress::Progress,
};

const MIN_ROLL_BYTES: usize = 1 << 10;
const MAX_ROLL_BYTES: usize = 1 << 40;

#[derive(Clone, Copy)]
pub struct Limits {
    bytes: Option<u64>,
    /// Counted from a file's first row.
    age: Option<Duration>,
}

impl Limits {
    pub fn configure(config: &mut Config<'_>) -> Option<Self> {
        let (bytes, age) = (config.size("roll-size", MAX_ROLL_BYTES), config.duration("roll-every"));
        if bytes.is_some_and(|bytes| bytes < MIN_ROLL_BYTES) {
            config.problem(&["roll-size"], "`roll-size` must be at least `1KiB`; give it a unit, as in `100MiB`");
        }
        (bytes.is_some() || age.is_some()).then(|| Self { bytes: bytes.map(|bytes| bytes as u64), age })
    }
}

pub struct RollingSink {
    location: Location,
    format: OutputFormat,
    limits: Limits,
    roll: Arc<Common<Mutex<Roll>>>,
}

impl RollingSink {
    pub fn new(location: Location, format: OutputFormat, limits: Limits) -> Self {
        Self { location, format, limits, roll: Common::new() }
    }
}

#[async_trait]
impl OperatorFactory for RollingSink {
    async fn open(&self, task: &Task, _: Option<&[u8]>) -> Result<Box<dyn Operator>, Fault> {
        let encoder = Encoder::new(self.format, task)?;
        let (common, location, limits) = (self.roll.clone(), self.location.clone(), self.limits);
        let (envelope, log) = (encoder.envelope(), task.log.clone());
        let open = move || Roll::open(&location, limits, envelope, log).map(Mutex::new);
        let roll = blocking(move || common.get_or_make(open)).await?;
        if let Some(age) = limits.age.filter(|_| task.index == 0) {
            tokio::spawn(roll_on_time(Arc::downgrade(&roll), age));
        }
        Ok(Box::new(Writer {
            encoder,
            roll,
            progress: Progress::default(),
            is_synced: true,
            charge: Charge::new(task.memory.clone()),
        }))
    }
}

/// A sink is not called while it has no rows.
async fn roll_on_time(roll: Weak<Mutex<Roll>>, age: Duration) {
    const LONGEST_SLEEP: Duration = Duration::from_secs(10);
    loop {
        let roll = roll.clone();
        let Ok(Some(left)) = blocking(move || Ok(roll.upgrade().map(|roll| roll.lock().roll_if_old()))).await else {
            return;
        };
        tokio::time::sleep(left.unwrap_or(age).min(LONGEST_SLEEP)).await;
    }
}

struct Writer {
    encoder: Encoder,
    roll: Arc<Mutex<Roll>>,
    progress: Progress,
    is_synced: bool,
    /// For the records that are being written.
    charge: Charge,
}

#[async_trait]
impl Operator for Writer {
    async fn call(&mut self, call: Call<'_>) -> Result<Effects, Fault> {
        let mut ends = Vec::new();
        let (bytes, mut effects) = self.encoder.encode_each(&call, |end| ends.push(end));
        // The ledger must not pass a streak of failures, whose rows come again once their cause is mended.
        if let Some(failed) = effects.failures.first().map(|&(row, _)| row as usize) {
            ends.truncate(failed);
            effects.failures.truncate(1);
            effects.consumed = failed + 1;
        }
        if let Event::Deliver { series, first, .. } = call.event {
            // Never refused: writing is what makes room.
            self.charge.set(bytes.capacity() + ends.capacity() * 8);
            self.is_synced = false;
            let settled = self.progress.on_offer(series, first);
            let (roll, records) =
                (self.roll.clone(), Records { series: series.to_owned(), first, settled, bytes, ends });
            let written = blocking(move || roll.lock().write(&records)).await;
            self.charge.set(0);
            written?;
            self.progress.on_delivered(series, effects.consumed);
        }
        Ok(effects)
    }

    async fn flush(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        if !self.is_synced {
            let roll = self.roll.clone();
            blocking(move || roll.lock().sync()).await?;
            self.is_synced = true;
        }
        self.progress.on_flush();
        Ok(None)
    }
}
