//! When a service that has failed may be asked again. The engine would ask at least every second.

use std::time::Duration;

use arashi_model::Fault;
use tokio::time::Instant;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct Patience {
    failures: u32,
    /// Until when, and why.
    pause: Option<(Instant, Fault)>,
}

impl Patience {
    pub fn check(&self) -> Result<(), Fault> {
        self.pause.as_ref().filter(|(until, _)| Instant::now() < *until).map_or(Ok(()), |(_, why)| Err(why.clone()))
    }

    pub fn on_failure(&mut self, reason: String, retry_after: Option<Duration>) -> Fault {
        let own = FIRST_PAUSE.saturating_mul(2u32.saturating_pow(self.failures)).min(LONGEST_PAUSE);
        let pause = own.max(retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER));
        self.failures = self.failures.saturating_add(1);
        self.pause.insert((Instant::now() + pause, Fault::unavailable(reason))).1.clone()
    }

    pub fn on_answer(&mut self) {
        *self = Self::default();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn pauses_double_up_to_a_limit_and_are_never_shorter_than_the_service_asks() {
        let mut patience = Patience::default();
        let asked = [0, 0, 5, 0, 0, 0, 0, 0, 0, u64::MAX];
        for (asked, millis) in asked.into_iter().zip([100, 200, 5000, 800, 1600, 3200, 6400, 10_000, 10_000, 3_600_000])
        {
            let fault = patience.on_failure("down".to_owned(), Some(Duration::from_secs(asked)));
            tokio::time::advance(Duration::from_millis(millis - 1)).await;
            assert_eq!(patience.check(), Err(fault));
            tokio::time::advance(Duration::from_millis(1)).await;
            assert_eq!(patience.check(), Ok(()));
        }
    }
}
