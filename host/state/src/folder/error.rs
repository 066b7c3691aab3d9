//! What can go wrong in a data folder, and whether waiting may help.

use std::{
    io::{self, ErrorKind},
    path::Path,
};

use arashi_model::Fault;
use fjall::LsmError;
use rustix::io::Errno;

#[derive(Debug)]
pub enum Error {
    Io(io::Error),
    /// The rest of a sentence that starts with the folder.
    Refused(String),
    Damaged(String),
    /// A write in the background failed. fjall does not say why, and takes no more.
    Poisoned,
    /// It has its message already.
    Fault(Fault),
}

impl Error {
    pub fn into_fault(self, folder: &Path) -> Fault {
        let folder = format!("the data folder {}", folder.display());
        match self {
            Self::Io(error) if is_full(&error) => {
                Fault::unavailable(format!("the disk is full, so {folder} cannot be written: {error}; make room on it"))
            }
            Self::Io(error) if matches!(Errno::from_io_error(&error), Some(Errno::MFILE | Errno::NFILE)) => {
                Fault::unavailable(format!("cannot use {folder}: {error}; raise the limit on open files"))
            }
            Self::Io(error) => Fault::fatal(format!("cannot use {folder}: {error}")),
            Self::Refused(reason) => Fault::fatal(format!("{folder} {reason}")),
            Self::Damaged(cause) => Fault::fatal(format!(
                "{folder} is damaged: {cause}; restore it from a copy, or start afresh in another folder"
            )),
            Self::Fault(fault) => fault,
            Self::Poisoned => {
                Fault::unavailable(format!("{folder} could not write a table; if the disk is full, make room on it"))
            }
        }
    }
}

fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge)
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<fjall::Error> for Error {
    fn from(error: fjall::Error) -> Self {
        match error {
            fjall::Error::Io(error) => LsmError::Io(error).into(),
            fjall::Error::Storage(error) => error.into(),
            fjall::Error::Poisoned => Self::Poisoned,
            fjall::Error::Locked => Self::Refused("has this topology open already; stop it first".into()),
            fjall::Error::JournalRecovery(cause) => Self::Damaged(format!("a journal is corrupt ({cause:?})")),
            fjall::Error::InvalidVersion(_) => Self::Damaged("a database's file `version` is corrupt".into()),
            other => Self::Damaged(format!("a database is corrupt ({other:?})")),
        }
    }
}

impl From<LsmError> for Error {
    fn from(error: LsmError) -> Self {
        Self::Damaged(match error {
            LsmError::Io(error) => match error.kind() {
                ErrorKind::NotFound => "a database lacks one of its files".into(),
                // Seeking to a trailer before the start of a file is invalid input.
                ErrorKind::UnexpectedEof | ErrorKind::InvalidData | ErrorKind::InvalidInput => {
                    format!("a database's file is cut short or corrupt ({error})")
                }
                _ => return Self::Io(error),
            },
            LsmError::ChecksumMismatch { .. } => "a table does not match its checksum".into(),
            LsmError::Unrecoverable => "a table is missing, cut short or out of place".into(),
            other => format!("a table is corrupt ({other:?})"),
        })
    }
}
