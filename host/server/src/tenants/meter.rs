//! What a tenant has used since it was made. Every process adds its own part to one ledger.

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::saved::Saved;
use crate::ApiError;

/// The processes whose last addition a ledger remembers.
const MAX_RECENT: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Totals {
    pub cpu_seconds: f64,
    pub requests: u64,
    pub requests_refused: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Ledger {
    #[serde(flatten)]
    totals: Totals,
    /// How much of each process's use is in the totals, so that a save that is repeated adds nothing twice.
    #[serde(default)]
    recent: Vec<(u32, Totals)>,
}

/// One process's use since it started.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Tally {
    process: u32,
    used: Totals,
    /// As far as it knows.
    saved: Totals,
}

/// The latest that other nodes have said.
#[derive(Default)]
pub(super) struct Elsewhere {
    pub tallies: Vec<Tally>,
    pub is_throttled: bool,
}

pub(super) struct Meter {
    pub ledger: Saved<Ledger>,
    process: u32,
    saved: Mutex<Totals>,
    elsewhere: Mutex<Elsewhere>,
}

impl Meter {
    pub fn new(ledger: Saved<Ledger>) -> anyhow::Result<Self> {
        Ok(Self { ledger, process: getrandom::u32()?, saved: Mutex::default(), elsewhere: Mutex::default() })
    }

    /// `used` is this process's, here and below.
    pub fn totals(&self, used: Totals) -> Totals {
        let (own, ledger, elsewhere) = (self.tally(used), self.ledger.get(), self.elsewhere.lock());
        elsewhere.tallies.iter().chain([&own]).fold(ledger.totals, |sum, tally| sum.plus(ledger.lacks(tally)))
    }

    pub fn unsaved(&self, used: Totals) -> Option<Tally> {
        Some(self.tally(used)).filter(|tally| tally.used != tally.saved)
    }

    pub async fn save(&self, used: Totals) -> Result<(), ApiError> {
        if let Some(tally) = self.unsaved(used) {
            let add = |ledger: &mut Ledger| {
                ledger.add(&tally);
                Ok(())
            };
            self.ledger.change_quietly(add).await?;
            *self.saved.lock() = used;
        }
        Ok(())
    }

    pub fn set_elsewhere(&self, elsewhere: Elsewhere) {
        *self.elsewhere.lock() = elsewhere;
    }

    pub fn is_throttled_elsewhere(&self) -> bool {
        self.elsewhere.lock().is_throttled
    }

    fn tally(&self, used: Totals) -> Tally {
        Tally { process: self.process, used, saved: *self.saved.lock() }
    }
}

impl Ledger {
    fn add(&mut self, tally: &Tally) {
        let (counted, lacking) = (self.counted(tally), self.lacks(tally));
        self.totals = self.totals.plus(lacking);
        self.recent.retain(|(process, _)| *process != tally.process);
        self.recent.insert(0, (tally.process, counted.plus(lacking)));
        self.recent.truncate(MAX_RECENT);
    }

    fn lacks(&self, tally: &Tally) -> Totals {
        tally.used.beyond(self.counted(tally))
    }

    fn counted(&self, tally: &Tally) -> Totals {
        self.recent.iter().find(|(process, _)| *process == tally.process).map_or(tally.saved, |(_, counted)| *counted)
    }
}

impl Totals {
    pub fn beyond(self, earlier: Self) -> Self {
        Self {
            cpu_seconds: (self.cpu_seconds - earlier.cpu_seconds).max(0.0),
            requests: self.requests.saturating_sub(earlier.requests),
            requests_refused: self.requests_refused.saturating_sub(earlier.requests_refused),
        }
    }

    fn plus(self, more: Self) -> Self {
        Self {
            cpu_seconds: self.cpu_seconds + more.cpu_seconds,
            requests: self.requests + more.requests,
            requests_refused: self.requests_refused + more.requests_refused,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tally(process: u32, used: u64, saved: u64) -> Tally {
        let totals = |requests| Totals { requests, ..Totals::default() };
        Tally { process, used: totals(used), saved: totals(saved) }
    }

    #[test]
    fn nothing_is_added_twice_when_a_save_went_unheard_or_a_process_is_forgotten() {
        let mut ledger = Ledger::default();
        for unheard in [tally(0, 5, 0), tally(0, 5, 0), tally(0, 8, 0), tally(0, 7, 0)] {
            ledger.add(&unheard);
        }
        assert_eq!(ledger.totals.requests, 8);
        (1..=100).for_each(|process| ledger.add(&tally(process, 1, 0)));
        ledger.add(&tally(0, 10, 8));
        assert_eq!((ledger.totals.requests, ledger.recent.len()), (110, MAX_RECENT));
    }
}
