//! Clocks, randomness, logs and panics. The standard library has none of them on this target.

use std::{panic, sync::Once, time::Duration};

use crate::{Timestamp, wit::host};

const MAX_RANDOM_BYTES_PER_CALL: usize = 64 << 10;
/// The standard library's panic.
const NO_CLOCK: &str = "time not implemented on this platform";
const NO_CLOCK_EXPLAINED: &str = "`SystemTime::now` and `Instant::now` do not work in a plugin; \
                                  use `arashi_sdk::now` or `arashi_sdk::monotonic`";

/// The time of day. In a bolt, [`Context::now`](crate::Context::now) is cheaper.
pub fn now() -> Timestamp {
    Timestamp::from_micros(host::now())
}

/// The time on a clock that never goes back, since some moment in the past.
pub fn monotonic() -> Duration {
    Duration::from_nanos(host::monotonic_ns())
}

/// An unpredictable number. Each is a call to the host, so for many, seed a generator with one.
pub fn random() -> u64 {
    let mut bytes = [0; 8];
    fill_random(&mut bytes);
    u64::from_le_bytes(bytes)
}

/// Fills `bytes` unpredictably.
pub fn fill_random(bytes: &mut [u8]) {
    for chunk in bytes.chunks_mut(MAX_RANDOM_BYTES_PER_CALL) {
        chunk.copy_from_slice(&host::random(chunk.len() as u32));
    }
}

/// Sends panics, and the `log` crate's lines, to the host.
pub(crate) fn connect() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        panic::set_hook(Box::new(|panic| {
            let location = panic.location().map(ToString::to_string).unwrap_or_default();
            match panic.payload_as_str().unwrap_or("a value that is not text") {
                NO_CLOCK => host::report_panic(NO_CLOCK_EXPLAINED, &location),
                message => host::report_panic(message, &location),
            }
        }));
        connect_log();
    });
}

pub(crate) fn connect_log() {
    if log::set_logger(&HostLog).is_ok() {
        log::set_max_level(log::LevelFilter::Debug);
    }
}

struct HostLog;

impl log::Log for HostLog {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        let level = match record.level() {
            log::Level::Trace | log::Level::Debug => host::Level::Debug,
            log::Level::Info => host::Level::Info,
            log::Level::Warn => host::Level::Warn,
            log::Level::Error => host::Level::Error,
        };
        host::log(level, &record.args().to_string());
    }

    fn flush(&self) {}
}
