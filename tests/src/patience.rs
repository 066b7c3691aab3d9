//! How long a test waits for a condition, and how often it looks.

use std::{
    env, thread,
    time::{Duration, Instant},
};

/// Only a failing test waits this long. It allows for a plugin's first build on a busy machine.
/// `ARASHI_TEST_DEADLINE` gives another number.
const DEADLINE_SECONDS: u64 = 240;
const LONGEST_PAUSE: Duration = Duration::from_millis(40);

/// Looks until it finds something, or the deadline has passed.
pub(crate) fn keep_looking<T>(mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    let seconds = env::var("ARASHI_TEST_DEADLINE").map_or(Ok(DEADLINE_SECONDS), |seconds| seconds.parse());
    let deadline = Duration::from_secs(seconds.expect("ARASHI_TEST_DEADLINE is a number of seconds"));
    loop {
        let found = look();
        if found.is_some() || start.elapsed() > deadline {
            return found;
        }
        thread::sleep((start.elapsed() / 10).clamp(Duration::from_millis(1), LONGEST_PAUSE));
    }
}

/// Waits for what no single process answers for. `what` completes "waiting for ...".
#[track_caller]
pub fn wait_for<T>(what: &str, look: impl FnMut() -> Option<T>) -> T {
    let Some(found) = keep_looking(look) else { panic!("gave up waiting for {what}") };
    found
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}
