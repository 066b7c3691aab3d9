//! The `host` interface: logs, clocks and randomness.

use std::{sync::LazyLock, time::Instant};

use arashi_model::Level;
use wasmtime::Result;

use super::{Context, MAX_RANDOM_BYTES};
use crate::{
    check::{self, MAX_MESSAGE_BYTES},
    crash::Panic,
    wit::{cut, host},
};

static START: LazyLock<Instant> = LazyLock::new(Instant::now);

impl host::Host for Context {
    fn log(&mut self, level: host::Level, message: String) -> Result<()> {
        let level = match level {
            host::Level::Debug => Level::Debug,
            host::Level::Info => Level::Info,
            host::Level::Warn => Level::Warn,
            host::Level::Error => Level::Error,
        };
        self.surroundings.log.write(level, self.surroundings.task, &message);
        Ok(())
    }

    fn report_panic(&mut self, message: String, location: String) -> Result<()> {
        // Half each, so that neither can crowd the other out of the report.
        let [message, location] = [message, location].map(|text| cut(text, MAX_MESSAGE_BYTES / 2));
        self.panic = Some(Panic { message, location });
        Ok(())
    }

    fn now(&mut self) -> Result<i64> {
        Ok(self.surroundings.clock.now())
    }

    fn monotonic_ns(&mut self) -> Result<u64> {
        let Some(origin) = self.surroundings.reach.as_ref().and_then(|reach| reach.virtual_origin.as_ref()) else {
            return Ok(START.elapsed().as_nanos() as u64);
        };
        let now = self.surroundings.clock.now();
        Ok(now.abs_diff(*origin.get_or_init(|| now)).saturating_mul(1000))
    }

    fn random(&mut self, length: u32) -> Result<Vec<u8>> {
        check::at_most("random bytes", length as usize, MAX_RANDOM_BYTES as usize)?;
        let mut bytes = vec![0; length as usize];
        wasmtime_wasi::thread_rng().fill_bytes(&mut bytes);
        Ok(bytes)
    }
}
