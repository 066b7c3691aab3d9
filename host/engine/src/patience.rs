//! How long to wait before trying again.

use std::time::Duration;

use arashi_model::micros;

const MAX_SLACK_MICROS: i64 = 1 << 16;
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// The pause after this many failures in a row.
pub fn back_off(failures: u32) -> Duration {
    FIRST_PAUSE.saturating_mul(2u32.saturating_pow(failures.saturating_sub(1))).min(LONGEST_PAUSE)
}

/// Lengthens an idle pause by up to a sixteenth, so that it ends on a round time. Many idle spouts
/// then share one waking of the threads, which costs more than their polls do.
pub fn with_slack(pause: Duration, now: i64) -> Duration {
    let grid = 1 << (micros(pause) / 16).clamp(1, MAX_SLACK_MICROS).ilog2();
    pause + Duration::from_micros(now.wrapping_add(micros(pause)).wrapping_neg().rem_euclid(grid) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn idle_pauses_that_begin_close_together_end_together() {
        let second = Duration::from_secs(1);
        let end = |now| now + micros(with_slack(second, now));
        assert_eq!([end(16_000), end(30_000), end(48_576)], [1 << 20; 3]);
        assert_eq!(with_slack(Duration::ZERO, 7), Duration::ZERO);
    }
}
