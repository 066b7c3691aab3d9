//! Errors, each of a kind that tells the host what to do next.

use std::fmt;

use crate::wit::types;

/// `Result` alone is the result of a method that returns nothing.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why something could not be done. `?` turns any standard error into an [invalid](Self::invalid) one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<(ErrorKind, String)>);

/// What the host does about an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// See [`Error::invalid`].
    Invalid,
    /// See [`Error::retry`].
    Retry,
    /// See [`Error::unavailable`].
    Unavailable,
    /// See [`Error::fatal`].
    Fatal,
}

impl Error {
    /// This tuple can never succeed. It becomes a dead letter at once.
    pub fn invalid(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// It may succeed next time. Spends one of the topology's `max-attempts`.
    pub fn retry(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Retry, message)
    }

    /// Something outside is down. The host waits and tries again, spending no attempt.
    pub fn unavailable(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    /// Nothing can succeed. The topology halts.
    pub fn fatal(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Fatal, message)
    }

    #[cold]
    fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Box::new((kind, message.to_string())))
    }

    /// What the host will do about it.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }

    /// What people will read about it.
    pub fn message(&self) -> &str {
        &self.0.1
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.message())
    }
}

impl<E: std::error::Error> From<E> for Error {
    #[cold]
    fn from(error: E) -> Self {
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        Self::invalid(causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }
}

impl Error {
    pub(crate) fn from_wit(types::Error { kind, message }: types::Error) -> Self {
        let kind = match kind {
            types::ErrorKind::Invalid => ErrorKind::Invalid,
            types::ErrorKind::Retry => ErrorKind::Retry,
            types::ErrorKind::Unavailable => ErrorKind::Unavailable,
            types::ErrorKind::Fatal => ErrorKind::Fatal,
        };
        Self::new(kind, message)
    }

    pub(crate) fn into_wit(self) -> types::Error {
        let (kind, message) = *self.0;
        let kind = match kind {
            ErrorKind::Invalid => types::ErrorKind::Invalid,
            ErrorKind::Retry => types::ErrorKind::Retry,
            ErrorKind::Unavailable => types::ErrorKind::Unavailable,
            ErrorKind::Fatal => types::ErrorKind::Fatal,
        };
        types::Error { kind, message }
    }
}
