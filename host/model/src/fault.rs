//! Why a call failed, and so what the engine does next.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FaultKind {
    /// The tuple can never succeed: a dead letter at once.
    Invalid,
    /// It may succeed next time: spends an attempt.
    Retry,
    /// A trap, a deadline or the memory limit. As `Retry`, and the instance must be replaced.
    Crashed,
    /// Something outside is down: wait, spending no attempt.
    Unavailable,
    /// Nothing can succeed: halt.
    Fatal,
    /// Whoever read the output has gone, as `head` does: stop quietly.
    Closed,
}

/// The message says what happened. The engine adds the component and the task.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
}

impl Fault {
    pub fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(FaultKind::Invalid, message)
    }

    pub fn retry(message: impl Into<String>) -> Self {
        Self::new(FaultKind::Retry, message)
    }

    pub fn crashed(message: impl Into<String>) -> Self {
        Self::new(FaultKind::Crashed, message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(FaultKind::Unavailable, message)
    }

    pub fn fatal(message: impl Into<String>) -> Self {
        Self::new(FaultKind::Fatal, message)
    }
}
