//! Which faults a step settles itself, by setting aside what caused them. The rest go to the engine.

use arashi_model::{Call, Fault, FaultKind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Blame {
    /// The engine can split the call, and knows how often to try.
    Invalid,
    /// For whole epochs, which may be too much for a plugin in one call although no tuple is at fault.
    Crashes,
    /// The engine would give up on a window's timer, and leave its state behind.
    LastAttempt,
}

impl Blame {
    pub fn of_timers(call: &Call<'_>) -> Self {
        if call.last_attempt { Self::LastAttempt } else { Self::Invalid }
    }

    pub fn settles(self, fault: &Fault) -> bool {
        match fault.kind {
            FaultKind::Invalid => true,
            FaultKind::Crashed => self != Self::Invalid,
            FaultKind::Retry => self == Self::LastAttempt,
            FaultKind::Unavailable | FaultKind::Fatal | FaultKind::Closed => false,
        }
    }
}
